"""What kind of project this is, from the files that it has committed."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from hive.git import try_git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

MOST_LISTED = 8
MOST_BYTES = 2_000_000  # a larger Makefile or manifest is not read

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
# A command, the files at the root that configure it, and the [tool] table in pyproject.toml that does.
_LINTERS = (
    ("ruff check .", r"\.?ruff\.toml", "ruff"),
    ("flake8", r"\.flake8", None),
    ("mypy .", r"\.?mypy\.ini", "mypy"),
    ("npx eslint .", r"eslint\.config\.\w+|\.eslintrc[\w.]*", None),
    ("npx biome check", r"biome\.jsonc?", None),
    ("npx tsc --noEmit", r"tsconfig\.json", None),
    ("cargo clippy", r"Cargo\.toml", None),
    ("go vet ./...", r"go\.mod", None),
    ("golangci-lint run", r"\.golangci\.\w+", None),
    ("rubocop", r"\.rubocop\.yml", None),
)
_GUIDES = ("agents.md", "claude.md", "contributing.md")


def facts_of(repo: Repo) -> Result:
    import tomllib

    from swarm.config import load_config
    from swarm.gates.detect import project_gates
    from swarm.gates.tamper import TEST_FILE

    files = try_git(repo.root, "ls-tree", "-r", "-z", "--name-only", "HEAD").stdout.split("\0")
    top = [name for name in files if "/" not in name]
    ends = ((name, name.rpartition(".")[2].lower()) for name in files if "." in name)
    code = {name: _LANGUAGES[end] for name, end in ends if end in _LANGUAGES}
    tests = set(filter(TEST_FILE.search, code))
    unread: list[str] = []

    def read(name: str) -> str:
        size = try_git(repo.root, "cat-file", "-s", f"HEAD:{name}").stdout if name in top else ""
        if size and int(size) > MOST_BYTES:
            unread.append(f"{name} is over {MOST_BYTES:,} bytes")
        elif size:
            return try_git(repo.root, "cat-file", "blob", f"HEAD:{name}").stdout.lstrip("\ufeff")
        return ""

    def table(name: str, parse: Callable[[str], Any], key: str) -> list[str]:
        try:
            found = parse(text) if (text := read(name)) else {}
        except (ValueError, RecursionError) as error:
            unread.append(f"{name} is not valid ({error})")
            return []
        return list(found[key]) if isinstance(found, dict) and isinstance(found.get(key), dict) else []

    def folders(names: set[str]) -> list[str]:
        # They go into every worker's prompt, where a name must not read as a sentence or as markup.
        tops = (re.match(r"[\w.@+ -]{1,60}/", name) for name in sorted(names))
        return _commonest([found[0] for found in tops if found])

    managers = list(dict.fromkeys(manager for name, manager in _MANAGERS.items() if name in top))
    scripts, tools = (
        table("package.json", json.loads, "scripts"),
        table("pyproject.toml", tomllib.loads, "tool"),
    )
    return {
        "languages": _commonest(list(code.values())),
        "package_managers": managers,
        "gates": project_gates(repo, load_config(repo)),
        "linters": list(_linters(top, read, managers, "lint" in scripts, tools)),
        "code_folders": folders(code.keys() - tests),
        "test_folders": folders(tests),
        "guides": [name for name in top if name.lower() in _GUIDES],
    } | ({"not_read": unread} if unread else {})


def _commonest(names: list[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common(MOST_LISTED)]


def _linters(
    top: list[str], read: Callable[[str], str], managers: list[str], has_script: bool, tools: list[str]
) -> Iterator[str]:
    """A `lint` target or script is the project's own word on it."""
    from swarm.gates.detect import MAKEFILES

    if any(re.search(r"^lint\s*:(?!=)", read(name), re.MULTILINE) for name in MAKEFILES):
        yield "make lint"
        return
    if has_script:
        yield next((name for name in managers if name in ("pnpm", "yarn", "bun")), "npm") + " run lint"
    for command, file, table in _LINTERS:
        is_set_up = any(re.fullmatch(file, name) for name in top) or table in tools
        if is_set_up and not (has_script and command.startswith("npx")):
            yield command


@tool("init-project detect", "all", slow=True)
def project_detect(session: Session) -> Result:
    """Detect the project's languages, tests and linters, from what it has committed.

    Example:
        swarm init-project detect
    """
    return facts_of(session.store.repo)
