"""What kind of project this is, from the files that it has committed."""

import re
from collections import Counter

from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

MAX_LISTED = 8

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
_GUIDES = ("agents.md", "claude.md", "contributing.md")


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(path.rpartition(".")[2].lower()) if "." in path else None


def facts_of(repo: Repo) -> Result:
    from swarm.config import load_config
    from swarm.judge.discovery import Tree, discover_in
    from swarm.judge.results.test_files import is_test_file

    with Tree(repo.root) as tree:
        found = discover_in(tree)
    top = tree.folders[""]
    code = {name: language for name in tree.files if (language := language_of(name))}
    tests = set(filter(is_test_file, code))
    gates = [check.command for check in found.checks if check.kind == "test"]
    checks = [{"command": check.command, "kind": check.kind, "why": check.why} for check in found.checks]
    notes = {
        "untested": [folder or "." for folder in found.untested],
        "left_out": [{"step": step, "why": why} for step, why in found.left_out if step not in tree.unread],
        "not_read": [f"{path} {why}" for path, why in tree.unread.items()],
    }
    if (configured := load_config(repo).gates) is not None:
        gates = configured
        replaced = [
            {"step": check.command, "why": "`gates` in the config replaces it"} for check in found.checks
        ]
        notes |= {"untested": [], "left_out": [each for each in replaced if each["step"] not in gates]}
        checks = [{"command": gate, "kind": "test", "why": "`gates` in the config"} for gate in gates]
    return {
        "languages": _commonest(list(code.values())),
        "package_managers": list(
            dict.fromkeys(manager for name, manager in _MANAGERS.items() if name in top)
        ),
        "gates": gates,
        "linters": [check.command for check in found.checks if check.kind == "lint"],
        "code_folders": _folders(code.keys() - tests),
        "test_folders": _folders(tests),
        "guides": [name for name in top if name.lower() in _GUIDES],
        "checks": checks,
    } | {key: value for key, value in notes.items() if value}


def _folders(names: set[str]) -> list[str]:
    # They go into every worker's prompt, where a name must not read as a sentence or as markup.
    tops = (re.match(r"[\w.@+ -]{1,60}/", name) for name in sorted(names))
    return _commonest([found[0] for found in tops if found])


def _commonest(names: list[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common(MAX_LISTED)]


@tool("init-project detect", "all", slow=True)
def project_detect(session: Session) -> Result:
    """Detect the project's languages, tests and linters, from what it has committed.

    Example:
        swarm init-project detect
    """
    return facts_of(session.store.repo)
