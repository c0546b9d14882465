"""Files that hold test and lint settings beside dependencies, of which only the former are restored."""

import json
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any

from hive.parsing import parse_toml
from swarm.editing import jsonc
from swarm.judge.results.jvm_tests import with_old_gradle_tests, with_old_maven_tests
from swarm.judge.results.recipes import GateCommands
from swarm.judge.results.spans import end_of_block

_PYTHON_TOOLS = "pytest coverage tox mypy pyright basedpyright ty ruff flake8 pylint black isort poe taskipy"
_TOML_KEYS = {
    "pyproject.toml": [
        *(f"tool.{tool}" for tool in _PYTHON_TOOLS.split()),
        *("tool.pdm.scripts", "tool.hatch.envs.default.scripts", "tool.hatch.envs.test.scripts"),
        *("project.entry-points.pytest11", "tool.poetry.plugins.pytest11"),
    ],
    "Cargo.toml": [
        *("test", "lints", "workspace.lints", "profile.test", "package.autotests"),
        *("lib.test", "lib.doctest", "lib.harness"),
        *("profile.dev.debug-assertions", "profile.dev.overflow-checks"),  # which the tests inherit
    ],
}
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "eslintIgnore", "xo", "standard")
_INI_SECTION = re.compile(
    r"^\[(?:tool:pytest|mypy|flake8|coverage:|tox:|testenv|pycodestyle|isort|pylint).*\n?(?:(?!\[).*\n?)*?(?=^\[|\Z)",
    re.MULTILINE,
)
_VITE = re.compile(r"vite\.config\.\w+")
_GRADLE = (".gradle", ".gradle.kts")


def is_mixed(path: str) -> bool:
    name = posixpath.basename(path)
    is_manifest = name in (*_TOML_KEYS, "package.json", "setup.cfg", "pom.xml") or name.endswith(_GRADLE)
    return is_manifest or bool(_VITE.fullmatch(name))


def with_old_settings(path: str, old: str, new: str, commands: GateCommands) -> str:
    """The new text with the old settings. A file that does not exist is empty."""
    name = posixpath.basename(path)
    before, after = old.removeprefix("\ufeff"), new.removeprefix("\ufeff")
    if name == "setup.cfg":
        before, after = (re.sub(r"\r(?!\n)", "\n", text) for text in (before, after))  # as Python reads it
        text = _ini(before, after)
    elif name == "package.json":
        text = _structured(
            before,
            after,
            lambda text: jsonc.parse(text or "{}"),
            _dump_json,
            lambda one, other: _package_keys(one, other, commands),
        )
    elif name in _TOML_KEYS:
        keys = [key.split(".") for key in _TOML_KEYS[name]]
        text = _structured(before, after, parse_toml, _dump_toml, lambda *_: keys)
    elif name == "pom.xml":
        text = with_old_maven_tests(before, after)
    elif name.endswith(_GRADLE):
        text = with_old_gradle_tests(before, after)
    else:
        text = _vite(before, after)
    return new if text == after else text


def _ini(old: str, new: str) -> str:
    before, after = ("".join(_INI_SECTION.findall(text)) for text in (old, new))
    return new if before.split() == after.split() else f"{_INI_SECTION.sub('', new)}\n{before}"


def _vite(old: str, new: str) -> str:
    def test_block(text: str) -> str:
        found = re.search(r"\btest\s*:\s*\{", text)
        return text[found.start() : end_of_block(text, found.end() - 1)] if found else ""

    before, after = test_block(old), test_block(new)
    if before.split() == after.split():
        return new
    return new.replace(after, before or "test: {}", 1) if after else old


def _package_keys(old: Any, new: Any, commands: GateCommands) -> list[list[str]]:
    before, after = (_get(manifest, ["scripts"]) or {} for manifest in (old, new))
    # A new script runs only if an old one brings it along.
    hooks = [name for name in after if re.sub(r"^(pre|post)", "", name) in before]
    scripts = [name for name in {*before, *hooks} if commands.include(name)]
    return [[key] for key in _PACKAGE_KEYS] + [["scripts", name] for name in sorted(scripts)]


def _structured(
    old: str,
    new: str,
    parse: Callable[[str], Any],
    dump: Callable[[str, Sequence[tuple[list[str], Any]]], str],
    keys: Callable[[Any, Any], list[list[str]]],
) -> str:
    try:
        before, after = parse(old), parse(new)
        edits = [
            (key, _get(before, key)) for key in keys(before, after) if _get(before, key) != _get(after, key)
        ]
        return dump(new, edits) if edits else new
    except (ValueError, TypeError, AttributeError):
        return old  # Its tool may read what we cannot, and then any of its settings may have changed.


def _get(table: Any, key: Sequence[str]) -> Any:
    for part in key:
        table = table.get(part) if isinstance(table, dict) else None
    return table


def _edited(document: Any, edits: Sequence[tuple[list[str], Any]]) -> Any:
    for (*parents, last), value in edits:
        table = document
        for part in parents:
            if part not in table:
                table[part] = {}
            table = table[part]
        if value is None:
            del table[last]
        else:
            table[last] = value
    return document


def _dump_json(text: str, edits: Sequence[tuple[list[str], Any]]) -> str:
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    document = _edited(jsonc.parse(text or "{}"), edits)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _dump_toml(text: str, edits: Sequence[tuple[list[str], Any]]) -> str:
    import tomlkit

    return tomlkit.dumps(_edited(tomlkit.parse(text), edits))
