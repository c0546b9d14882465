"""How each kind of project is tested when it does not say."""

import re
import shlex

from swarm.judge.discovery import cmake
from swarm.judge.discovery.projects import FoundProject, Projects
from swarm.judge.discovery.steps import TaskStep
from swarm.judge.discovery.tree import Tree, join

_JVM_TEST = r"(?i)test.*\.(java|kt|scala|groovy)$"
_IMPORTS_PYTEST = re.compile(r"^[ \t]*+(import [\w., ]{0,200}|from )pytest", re.MULTILINE)
_PLAIN_TEST = re.compile(r"^(async )?def test", re.MULTILINE)
_PYTHON_SETTINGS = re.compile(r"pyproject\.toml|setup\.(cfg|py)|tox\.ini|Pipfile|.*requirements.*\.(txt|in)")


def usual_tests(project: FoundProject, projects: Projects) -> TaskStep | None:
    tree, folder, ecosystem = projects.tree, project.folder, project.ecosystem
    if ecosystem == "python":
        command = _python(tree, folder, projects)
    else:
        command = _BY_ECOSYSTEM[ecosystem](tree, folder) if ecosystem in _BY_ECOSYSTEM else ""
    if not command:
        return None
    program = command.split()[0]
    program = "java" if program.startswith("./") else program
    why = f"the usual command for {_NAMES[ecosystem]}"
    return TaskStep(command, folder, why, True, "test", tool=command, ecosystem=ecosystem, program=program)


def _has(tree: Tree, folder: str, pattern: str) -> bool:
    search = re.compile(pattern).search
    return any(search(path[len(folder) :]) for path in tree.files_in(folder))


def _python(tree: Tree, folder: str, projects: Projects) -> str:
    if not (tests := projects.python_tests(folder)):
        return ""
    settings = [join(folder, name) for name in tree.folders[folder] if _PYTHON_SETTINGS.fullmatch(name)]
    names_pytest = (
        _has(tree, folder, r"(^|/)(conftest\.py|pytest\.ini)$")
        or any("pytest" in tree.text(path) for path in settings)
        or any(_IMPORTS_PYTEST.search(tree.text(path)) for path in tests)
    )
    if not names_pytest:
        if tree.first(folder, "manage.py"):
            return "python manage.py test"
        sources = list(map(tree.text, tests))
        # unittest would pass over a test that is a plain function.
        is_unittest = any("unittest" in text for text in sources) and not any(
            map(_PLAIN_TEST.search, sources)
        )
        if is_unittest and (command := _unittest(tree, folder, tests)):
            return command
    # A project inside this one has an environment and a check of its own.
    inner = [each.folder for each in projects.inside(folder) if each.ecosystem == "python"]
    ignored = [
        f"--ignore={each.removeprefix(folder).lstrip('/')}" for each in inner if projects.python_tests(each)
    ]
    return shlex.join(["python", "-m", "pytest", *ignored])


def _unittest(tree: Tree, folder: str, tests: list[str]) -> str:
    """It is empty if no one command finds all the tests. Discovery only enters folders that are packages."""
    starts = set()
    for path in tests:
        start = path.rpartition("/")[0]
        while start != folder and tree.first(start, "__init__.py"):
            start = start.rpartition("/")[0]
        starts.add(start.removeprefix(folder).lstrip("/"))
    if len(starts) > 1:
        return ""
    options = ["-s", start] if (start := starts.pop()) else []
    if any(path.endswith("_test.py") for path in tests):
        options += ["-p", "*test*.py"]
    return shlex.join(["python", "-m", "unittest", "discover", *options])


def _go(tree: Tree, folder: str) -> str:
    return "go test -count=1 ./..." if _has(tree, folder, r"_test\.go$") else ""


def _cargo(tree: Tree, folder: str) -> str:
    return "cargo test --workspace --no-fail-fast"


def _maven(tree: Tree, folder: str) -> str:
    if not _has(tree, folder, _JVM_TEST):
        return ""
    return f"{'./mvnw' if tree.first(folder, 'mvnw') else 'mvn'} --batch-mode --fail-at-end test"


def _gradle(tree: Tree, folder: str) -> str:
    if not _has(tree, folder, _JVM_TEST):
        return ""
    program = "./gradlew" if tree.first(folder, "gradlew") else "gradle"
    return f"{program} test --continue --no-build-cache --no-daemon"


def _dotnet(tree: Tree, folder: str) -> str:
    if not _has(tree, folder, r"(?i)(test|spec)[^/]*\.[cf]sproj$") and "test" not in folder.lower():
        return ""
    # With several solutions or projects in the folder, dotnet must be told which.
    names = sorted(tree.folders[folder], key=len)
    targets = [name for end in (".sln", ".slnx", "proj") for name in names if name.endswith(end)]
    return shlex.join(["dotnet", "test", f"./{targets[0]}"])


def _ruby(tree: Tree, folder: str) -> str:
    if _has(tree, join(folder, "spec"), r"_spec\.rb$"):
        return "bundle exec rspec"
    if not _has(tree, join(folder, "test"), r"\.rb$"):
        return ""
    if tree.first(folder, "bin/rails"):
        return "bundle exec rails test"
    return "bundle exec rake test" if tree.first(folder, "Rakefile") else ""


_BY_ECOSYSTEM = {
    "go": _go,
    "cargo": _cargo,
    "maven": _maven,
    "gradle": _gradle,
    "cmake": cmake.usual_command,
    "dotnet": _dotnet,
    "ruby": _ruby,
}
_NAMES = {
    "python": "Python",
    "go": "Go",
    "cargo": "Cargo",
    "maven": "Maven",
    "gradle": "Gradle",
    "cmake": "CMake",
    "dotnet": ".NET",
    "ruby": "Ruby",
}
