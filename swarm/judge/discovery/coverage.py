"""Which projects a test command covers, and whether a linter repeats another."""

import re
from collections.abc import Iterator

from hive.parsing import table
from swarm.judge.discovery.package_scripts import scripts_of
from swarm.judge.discovery.projects import FoundProject, Projects
from swarm.judge.discovery.steps import TaskStep
from swarm.judge.discovery.tree import Tree, join, strings, upwards
from swarm.listings import is_within

# A CI job that is given fewer of a project's test files than this is a special one.
MIN_SHARE = 0.8

_SLOW_TESTS = re.compile(r"integration|e2e|acceptance|functional|bench|perf")


def covered_by(test: TaskStep, projects: Projects) -> Iterator[FoundProject]:
    # A script in one language may well test a project in another.
    here = {each.ecosystem for each in projects.by_folder.get(test.folder, [])}
    ecosystem = test.ecosystem if test.tool or test.ecosystem in here else ""
    if not ecosystem and len(here) > 1:
        return  # It is not known which of them it tests, so each gets its usual command too.

    def fitting(folder: str) -> list[FoundProject]:
        return [each for each in projects.by_folder.get(folder, []) if ecosystem in ("", each.ecosystem)]

    for path in test.operands or [test.folder]:
        yield from next(filter(None, map(fitting, upwards(path))), [])
        if test.tool:
            for inner in projects.inside(path):
                if inner.ecosystem == ecosystem and _reaches(projects.tree, test, inner):
                    yield inner


def _reaches(tree: Tree, test: TaskStep, inner: FoundProject) -> bool:
    """Whether a runner that is started above this project also runs its tests."""
    if inner.ecosystem == "python":
        options = table(tree.toml(join(test.folder, "pyproject.toml")), "tool", "pytest")
        paths = strings((table(options, "ini_options") or options).get("testpaths"))
        return bool(test.operands) or any(is_within(join(test.folder, each), inner.folder) for each in paths)
    if inner.workspace is None:
        return False
    if inner.ecosystem == "node" and "test" in scripts_of(tree, inner.folder):
        names = (name for name in tree.folders[test.folder] if re.match(r"(vite|vitest|jest)\.", name))
        texts = (name + tree.text(join(test.folder, name)) for name in names)
        return any(re.search(r"\b(projects:|workspace[:.])", text) for text in texts)
    return True


def with_workspaces(covered: set[FoundProject], projects: Projects) -> set[FoundProject]:
    """A workspace's top is tested by its members, and a Python member without tests by the top's."""
    found = set(covered)
    for member in projects.all:
        if member.workspace is not None:
            for top in projects.by_folder[member.workspace]:
                if top.ecosystem != member.ecosystem:
                    continue
                if member in covered:
                    found.add(top)
                elif (
                    top in covered and top.ecosystem == "python" and not projects.python_tests(member.folder)
                ):
                    found.add(member)
    return found


def is_sample(test: TaskStep, projects: Projects) -> bool:
    """Whether it runs only a few of its project's tests."""
    if test.is_partial or any(_SLOW_TESTS.search(path.removeprefix(test.folder)) for path in test.operands):
        return True
    if test.ecosystem != "python" or not test.operands:
        return False
    files = [path for each in covered_by(test, projects) for path in projects.python_tests(each.folder)]
    files = [path for path in files if not _SLOW_TESTS.search(path)]
    given = sum(any(is_within(path, operand) for operand in test.operands) for path in files)
    return given < MIN_SHARE * len(files)


def repeats(step: TaskStep, other: TaskStep) -> bool:
    """Whether `other` has done this step's job, if perhaps with other options."""
    if step.role == "test":
        return other.role == "test" and other.folder == step.folder
    if (other.tool or other.command) != (step.tool or step.command):
        return False
    if other.folder == step.folder and not (step.operands and other.operands):
        return True
    stays_in_project = not step.tool or step.ecosystem == "go" or "tsc" in step.tool
    if other.folder != step.folder and stays_in_project:
        return False
    wanted, done = step.operands or [step.folder], other.operands or [other.folder]
    return all(any(is_within(path, each) or path == other.folder for each in done) for path in wanted)
