"""The projects in a repository, and the workspaces that they belong to."""

import re
from dataclasses import dataclass
from functools import cached_property

from hive.parsing import table
from swarm.judge.discovery.tree import Tree, join, string, strings, upwards
from swarm.monorepos import is_member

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
    r"|bench(es|marks?)?|starters?|tutorials?|[^/]*[_-](examples?|fixtures?)|[^/]*\{\{[^/]*)(/|$)",
    re.IGNORECASE,
)
_TEST_FOLDER = re.compile(r"(^|/)_*(tests?|specs?|e2e|integration([_-]tests?)?|docs?)_*(/|$)", re.IGNORECASE)
_PYTHON_TEST = re.compile(r"(test_.*|.*_test|tests)\.py")


@dataclass(frozen=True)
class FoundProject:
    folder: str
    ecosystem: str
    workspace: str | None = None  # the folder of the workspace that names it as a member


class Projects:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.by_folder: dict[str, list[FoundProject]] = {}
        for folder in sorted(tree.folders, key=lambda each: (each.count("/"), each)):
            matches = filter(None, map(_MANIFEST.fullmatch, tree.folders[folder]))
            for ecosystem in sorted({str(match.lastgroup) for match in matches}):
                if project := self._project(folder, ecosystem):
                    self.by_folder.setdefault(folder, []).append(project)
        # Python needs no manifest. In a compiled project, though, loose test files are those of its tooling.
        if self.python_tests("") and all(each.ecosystem == "node" for each in self.by_folder.get("", [])):
            self.by_folder = {"": [FoundProject("", "python"), *self.by_folder.pop("", [])], **self.by_folder}
        self.all = [
            project for projects in self.by_folder.values() for project in projects
        ]  # outer ones first

    def is_own(self, folder: str) -> bool:
        return folder in self.by_folder or not _is_foreign(folder)

    def inside(self, folder: str) -> list[FoundProject]:
        return self._inner.get(folder, [])

    def python_tests(self, folder: str) -> list[str]:
        """The test files of the project in this folder, without those of projects inside it."""
        return self._python_tests.get(folder, [])

    @cached_property
    def _inner(self) -> dict[str, list[FoundProject]]:
        found: dict[str, list[FoundProject]] = {}
        for project in self.all:
            for folder in upwards(project.folder)[1:]:
                found.setdefault(folder, []).append(project)
        return found

    @cached_property
    def _python_tests(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.tree.files:
            if path.endswith(".py") and _PYTHON_TEST.fullmatch(path.rpartition("/")[2]):
                owner = next((each for each in upwards(path) if each in self.by_folder), "")
                if not _is_foreign(path.rpartition("/")[0].removeprefix(owner)):
                    found.setdefault(owner, []).append(path)
        return found

    def _project(self, folder: str, ecosystem: str) -> FoundProject | None:
        outer = (project for each in upwards(folder)[1:] for project in self.by_folder.get(each, []))
        above = [project.folder for project in outer if project.ecosystem == ecosystem]
        workspace = next(
            (each for each in above if _is_in_workspace(self.tree, each, folder, ecosystem)), None
        )
        if workspace is not None:
            return (
                None
                if _is_foreign(folder) and _is_example(folder)
                else FoundProject(folder, ecosystem, workspace)
            )
        parent, _, name = folder.rpartition("/")
        is_namesake = parent and name in ("data", "sandbox")  # such as `services/data`
        if _is_foreign(parent if is_namesake else folder) or (
            ecosystem != "dotnet" and _TEST_FOLDER.search(folder)
        ):
            return None
        return (
            None if above and self._is_part_of_outer(folder, ecosystem) else FoundProject(folder, ecosystem)
        )

    def _is_part_of_outer(self, folder: str, ecosystem: str) -> bool:
        if ecosystem == "python":
            return not self.tree.first(folder, "pyproject.toml", "setup.py", "Pipfile")
        if ecosystem == "node":  # Such a file only tells Node how to load the folder.
            return self.tree.json(join(folder, "package.json")).keys().isdisjoint(("scripts", "dependencies"))
        return ecosystem in _NESTING


def _is_foreign(folder: str) -> bool:
    """Whether it holds fixtures, examples or vendored code."""
    return bool(_FOREIGN.search(folder))


def _is_example(folder: str) -> bool:
    """A workspace's own member may be called `data` or `sandbox`, but one below such a folder is foreign."""
    return _is_foreign(folder.rpartition("/")[0]) or bool(re.search(r"example|bench|playground|fuzz", folder))


def node_members(tree: Tree, root: str) -> list[str]:
    with_manifest = (folder for folder, names in tree.folders.items() if "package.json" in names)
    return [
        folder for folder in with_manifest if folder != root and _is_in_workspace(tree, root, folder, "node")
    ]


def _is_in_workspace(tree: Tree, root: str, folder: str, ecosystem: str) -> bool:
    if ecosystem == "cargo":
        return _is_cargo_member(tree, root, folder)
    if ecosystem == "python":
        workspace = table(tree.toml(join(root, "pyproject.toml")), "tool", "uv", "workspace")
        excluded = [f"!{pattern}" for pattern in strings(workspace.get("exclude"))]
        return is_member(folder, root, strings(workspace.get("members")) + excluded)
    if ecosystem == "node":
        declared = tree.json(join(root, "package.json")).get("workspaces")
        patterns = strings(table(declared).get("packages") or declared)
        patterns += strings(tree.yaml(join(root, "pnpm-workspace.yaml")).get("packages"))
        return is_member(folder, root, patterns)
    return False


def _is_cargo_member(tree: Tree, root: str, folder: str) -> bool:
    manifest = tree.toml(join(root, "Cargo.toml"))
    workspace = table(manifest, "workspace")
    if "workspace" not in manifest or is_member(folder, root, strings(workspace.get("exclude"))):
        return False
    # A dependency by path is a member without being listed.
    dependencies = table(manifest, "dependencies") | table(workspace, "dependencies")
    paths = [string(table(each).get("path")) for each in dependencies.values()]
    return is_member(folder, root, strings(workspace.get("members")) + paths)
