"""The projects in a repository, and the workspaces that they belong to."""

import fnmatch
import re
from dataclasses import dataclass

from swarm.judge.discovery.tree import Tree, is_within, join, string, strings, table, upwards

_MANIFESTS = {
    "python": r"pyproject\.toml|setup\.py|setup\.cfg|Pipfile|requirements\.txt|manage\.py",
    "node": r"package\.json",
    "cargo": r"Cargo\.toml",
    "go": r"go\.mod",
    "maven": r"pom\.xml",
    "gradle": r"(build|settings)\.gradle(\.kts)?",
    "cmake": r"CMakeLists\.txt",
    "dotnet": r".*\.(slnx?|[cf]sproj)",
    "ruby": r"Gemfile",
}
_MANIFEST = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _MANIFESTS.items()))
# In these ecosystems the topmost build takes in all the manifests below it.
_NESTING = ("maven", "gradle", "cmake", "dotnet")
_FOREIGN = re.compile(
    r"(^|/)(\.[^/]+|_*(test[_-]?)?(fixtures?|data|examples?|samples?|demos?|templates?|mocks)_*|vendor(ed)?|_vendor"
    r"|third[_-]?party|3rdparty|extern(al)?|deps|node_modules|site-packages|playgrounds?|sandbox(es)?|fuzz"
    r"|bench(es|marks?)?|starters?|[^/]*\{\{[^/]*)(/|$)",
    re.IGNORECASE,
)
_TEST_FOLDER = re.compile(r"(^|/)_*(tests?|specs?|e2e|integration([_-]tests?)?|docs?)_*(/|$)", re.IGNORECASE)
_PYTHON_TEST = re.compile(r"(test_.*|.*_test|tests)\.py")


@dataclass(frozen=True)
class Project:
    folder: str
    ecosystem: str
    workspace: str | None = None  # the folder of the workspace that names it as a member


def find_projects(tree: Tree) -> list[Project]:
    """Each project, with those above it first."""
    found: dict[tuple[str, str], Project] = {}
    for folder in sorted(tree.folders, key=lambda each: (each.count("/"), each)):
        matches = filter(None, map(_MANIFEST.fullmatch, tree.folders[folder]))
        for ecosystem in sorted({str(match.lastgroup) for match in matches}):
            above = [each for each in upwards(folder)[1:] if (each, ecosystem) in found]
            workspace = next((each for each in above if _is_member(tree, each, folder, ecosystem)), None)
            if is_foreign(folder) and (workspace is None or _is_example(folder)):
                continue
            is_in_tests = workspace is None and ecosystem != "dotnet" and _TEST_FOLDER.search(folder)
            if not is_in_tests and not (above and ecosystem in _NESTING):
                found[folder, ecosystem] = Project(folder, ecosystem, workspace)
    projects = list(found.values())
    # Python needs no manifest.
    loose = python_tests(tree, Project("", "python"), projects) if ("", "python") not in found else []
    is_compiled = any(project.folder == "" and project.ecosystem != "node" for project in projects)
    return [Project("", "python"), *projects] if loose and not is_compiled else projects


def is_foreign(folder: str) -> bool:
    """Whether it holds fixtures, examples or vendored code."""
    return bool(_FOREIGN.search(folder))


def _is_example(folder: str) -> bool:
    """A workspace's own member may be called `data` or `sandbox`, but one below such a folder is foreign."""
    return is_foreign(folder.rpartition("/")[0]) or bool(re.search(r"example|bench|playground|fuzz", folder))


def python_tests(tree: Tree, project: Project, projects: list[Project]) -> list[str]:
    """The test files that are this project's, and not those of a project inside it."""
    inner = {each.folder for each in projects if each.folder != project.folder}
    inner = {folder for folder in inner if is_within(folder, project.folder)}
    return [
        join(folder, name)
        for folder, names in tree.folders.items()
        if is_within(folder, project.folder)
        for name in names
        if "test" in name and _PYTHON_TEST.fullmatch(name)
        if not is_foreign(folder.removeprefix(project.folder)) and inner.isdisjoint(upwards(folder))
    ]


def node_members(tree: Tree, root: str) -> list[str]:
    with_manifest = (folder for folder, names in tree.folders.items() if "package.json" in names)
    return [folder for folder in with_manifest if folder != root and _is_member(tree, root, folder, "node")]


def _is_member(tree: Tree, root: str, folder: str, ecosystem: str) -> bool:
    if ecosystem == "cargo":
        return _is_cargo_member(tree, root, folder)
    if ecosystem == "python":
        workspace = table(tree.toml(join(root, "pyproject.toml")), "tool", "uv", "workspace")
        return _matches(root, folder, workspace.get("members")) and not _matches(
            root, folder, workspace.get("exclude")
        )
    if ecosystem == "node":
        declared = tree.json(join(root, "package.json")).get("workspaces")
        patterns = strings(table(declared).get("packages") or declared)
        patterns += strings(tree.yaml(join(root, "pnpm-workspace.yaml")).get("packages"))
        excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
        return _matches(root, folder, patterns) and not _matches(root, folder, excluded)
    return False


def _is_cargo_member(tree: Tree, root: str, folder: str) -> bool:
    manifest = tree.toml(join(root, "Cargo.toml"))
    workspace = table(manifest, "workspace")
    if "workspace" not in manifest or _matches(root, folder, workspace.get("exclude")):
        return False
    # A dependency by path is a member without being listed.
    dependencies = table(manifest, "dependencies") | table(workspace, "dependencies")
    paths = [string(table(each).get("path")) for each in dependencies.values()]
    return _matches(root, folder, strings(workspace.get("members")) + paths)


def _matches(root: str, folder: str, patterns: object) -> bool:
    for pattern in (join(root, each) for each in strings(patterns)):
        is_deep_enough = "**" in pattern or pattern.count("/") == folder.count("/")
        if is_deep_enough and fnmatch.fnmatchcase(folder, pattern):
            return True
    return False
