"""What kind of project this is, from the files that it has committed."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from hive.git import try_git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

MOST_LISTED = 8

_SUFFIXES = {
    "Python": "py pyi",
    "TypeScript": "ts tsx mts cts",
    "JavaScript": "js jsx mjs cjs",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt kts",
    "Ruby": "rb",
    "PHP": "php",
    "C#": "cs",
    "C": "c h",
    "C++": "cc cpp cxx hpp",
    "Swift": "swift",
    "Elixir": "ex exs",
    "Scala": "scala",
    "Dart": "dart",
    "Zig": "zig",
    "Lua": "lua",
    "Shell": "sh bash",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_MANAGERS = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "Pipfile.lock": "pipenv",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "Gemfile": "bundler",
    "composer.json": "composer",
    "mix.exs": "mix",
}
# A command, the files at the root that configure it, and the table in pyproject.toml that does.
_LINTERS = (
    ("ruff check .", r"\.?ruff\.toml", "tool.ruff"),
    ("flake8", r"\.flake8", ""),
    ("mypy .", r"\.?mypy\.ini", "tool.mypy"),
    ("npx eslint .", r"eslint\.config\.\w+|\.eslintrc[\w.]*", ""),
    ("npx biome check", r"biome\.jsonc?", ""),
    ("npx tsc --noEmit", r"tsconfig\.json", ""),
    ("cargo clippy", r"Cargo\.toml", ""),
    ("go vet ./...", r"go\.mod", ""),
    ("golangci-lint run", r"\.golangci\.\w+", ""),
    ("rubocop", r"\.rubocop\.yml", ""),
)
_GUIDES = ("agents.md", "claude.md", "contributing.md")


def facts_of(repo: Repo) -> Result:
    from swarm.config import load_config
    from swarm.gates.detect import project_gates
    from swarm.gates.tamper import TEST_FILE

    files = try_git(repo.root, "ls-tree", "-r", "-z", "--name-only", "HEAD").stdout.split("\0")
    top = [name for name in files if "/" not in name]
    code = {name: _LANGUAGES[end] for name in files if (end := name.rpartition(".")[2].lower()) in _LANGUAGES}
    tests = set(filter(TEST_FILE.search, code))

    def read(name: str) -> str:
        return try_git(repo.root, "show", f"HEAD:{name}").stdout.lstrip("\ufeff") if name in top else ""

    def folders(names: set[str]) -> list[str]:
        return _commonest([f"{PurePosixPath(name).parts[0]}/" for name in sorted(names) if "/" in name])

    managers = list(dict.fromkeys(manager for name, manager in _MANAGERS.items() if name in top))
    return {
        "languages": _commonest(list(code.values())),
        "package_managers": managers,
        "gates": project_gates(repo, load_config(repo)),
        "linters": list(_linters(top, read, managers)),
        "code_folders": folders(code.keys() - tests),
        "test_folders": folders(tests),
        "guides": [name for name in top if name.lower() in _GUIDES],
    }


def _commonest(names: list[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common(MOST_LISTED)]


def _linters(top: list[str], read: Callable[[str], str], managers: list[str]) -> Iterator[str]:
    """A `lint` target or script is the project's own word on it."""
    if any(re.search(r"^lint\s*:(?!=)", read(name), re.MULTILINE) for name in ("Makefile", "makefile")):
        yield "make lint"
        return
    try:
        has_script = "lint" in json.loads(read("package.json"))["scripts"]
    except (ValueError, LookupError, TypeError):
        has_script = False
    if has_script:
        yield next((name for name in managers if name in ("pnpm", "yarn", "bun")), "npm") + " run lint"
    settings = read("pyproject.toml")
    for command, file, table in _LINTERS:
        is_set_up = any(re.fullmatch(file, name) for name in top) or (table and f"[{table}" in settings)
        if is_set_up and not (has_script and command.startswith("npx")):
            yield command


@tool("init-project detect", "all", slow=True)
def project_detect(session: Session) -> Result:
    """Detect the project's languages, tests and linters, from what it has committed.

    Example:
        swarm init-project detect
    """
    return facts_of(session.store.repo)
