"""pre-commit. It downloads its hooks and lets them rewrite files, so we run its tools as plain checks."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice

from hive.parsing import table
from swarm.judge.discovery.steps import Call, Entry, Script
from swarm.judge.discovery.tree import Table, Tree, is_true, items, string, strings, upwards

CONFIG = ".pre-commit-config.yaml"
MAX_HOOKS = 200
MAX_PATHS = 20
MAX_MATCH_SECONDS = 2  # of processor time, so a busy machine finds the same checks

_PYTHON, _SCRIPTS = (".py", ".pyi"), (".js", ".jsx", ".ts", ".tsx")
_TYPES = {"python": _PYTHON, "pyi": _PYTHON, "javascript": _SCRIPTS, "ts": _SCRIPTS}
# The command for each well-known hook, and the files that it is given.
_HOOKS = {
    "ruff": ("ruff check --force-exclude", _PYTHON),
    "ruff-check": ("ruff check --force-exclude", _PYTHON),
    "ruff-format": ("ruff format --check --force-exclude", _PYTHON),
    "black": ("black --check", _PYTHON),
    "isort": ("isort --check", _PYTHON),
    "flake8": ("flake8", _PYTHON),
    "pylint": ("pylint", _PYTHON),
    "mypy": ("mypy", _PYTHON),
    "pyright": ("pyright", _PYTHON),
    "eslint": ("eslint", _SCRIPTS),
    "biome-check": ("biome check", _SCRIPTS),
    "rubocop": ("rubocop", (".rb",)),
    "golangci-lint": ("golangci-lint run", ()),
    "go-vet": ("go vet ./...", ()),
    "clippy": ("cargo clippy", ()),
}
_FIXING = re.compile(r"(?<!\S)--(fix|unsafe-fixes|show-fixes|exit-non-zero-on-\w+|write|autocorrect)(?!\S)")

# A pattern may backtrack for years, and nothing can interrupt one in a thread.
_PICK = """
import json, re, signal, sys
seconds, paths, patterns = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
for wanted, unwanted in (map(re.compile, pair) for pair in patterns):
    paths = [path for path in paths if wanted.search(path) and not unwanted.search(path)]
print(json.dumps(paths))
"""


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    if not folder and CONFIG in tree.files:
        for script in _scripts(tree):
            yield Entry([script], is_task=False)


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    """Its hooks are entries in any case, so a call adds nothing. It must only not be run."""
    return Call("", [], usable=False) if argv[0] in ("pre-commit", "prek") else None


def _scripts(tree: Tree) -> Iterator[Script]:
    config = tree.yaml(CONFIG)
    hooks = (
        hook for repository in items(config.get("repos")) for hook in items(table(repository).get("hooks"))
    )
    for hook in map(table, islice(hooks, MAX_HOOKS)):
        name, stages = string(hook.get("id")), strings(hook.get("stages"))
        if stages and not {"commit", "pre-commit", "push", "pre-push"}.intersection(stages):
            continue
        command, suffixes = _HOOKS.get(name, ("", ()))
        if entry := string(hook.get("entry")).strip():
            types = strings(hook.get("types")) + strings(hook.get("types_or"))
            command, suffixes = entry, tuple(end for each in types for end in _TYPES.get(each, ())) or ("",)
        if not command:
            continue
        arguments = strings(hook.get("args"))
        if name == "mypy" and not entry and "args" not in hook:
            arguments = ["--ignore-missing-imports", "--scripts-are-modules"]  # the hook's own defaults
        text = _FIXING.sub("", f"{command} {shlex.join(arguments)}")
        text = re.sub(r"\b(ruff format|black|isort|cargo fmt) (?!.*--check)", r"\1 --check ", text)
        hazard = "it runs in a container" if string(hook.get("language")).startswith("docker") else ""
        if suffixes and is_true(hook.get("pass_filenames", "true")):
            paths = _paths(tree, suffixes, [config, hook])
            if not 0 < len(paths) <= MAX_PATHS:
                hazard = "only pre-commit can pick its files"
            text += f" {shlex.join(paths[:MAX_PATHS])}"
        yield Script(text, "", f"`{name}` in {CONFIG}", hazard=hazard)


def _paths(tree: Tree, suffixes: tuple[str, ...], filters: list[Table]) -> list[str]:
    """The fewest folders and files that hold what the hook is given, and nothing that it is spared."""
    files = [path for path in tree.files if path.endswith(suffixes)]
    picked = _picked(files, filters)
    # The top is never given whole, as some tools would walk into the environment there.
    mixed = {"", *(folder for path in set(files).difference(picked) for folder in upwards(path))}
    tops = (next(each for each in reversed(upwards(path)) if each not in mixed) for path in picked)
    return [f"./{path}" if path.startswith("-") else path for path in dict.fromkeys(tops)]


def _picked(files: list[str], filters: list[Table]) -> list[str]:
    """No file is picked if a pattern is invalid or too slow."""
    given = [(string(settings.get("files")), string(settings.get("exclude"))) for settings in filters]
    patterns = [(wanted, unwanted or "^$") for wanted, unwanted in given if wanted or unwanted]
    if not (files and patterns):
        return files
    asked = json.dumps([MAX_MATCH_SECONDS, files, patterns]).encode()
    done = subprocess.run([sys.executable, "-I", "-S", "-c", _PICK], input=asked, capture_output=True)
    return [] if done.returncode else list(json.loads(done.stdout))
