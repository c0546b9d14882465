"""tox. We take its commands and never run it, because it would build environments of its own."""

import configparser
import re
import shlex
from collections.abc import Iterator
from typing import Any

from hive.parsing import parse_toml, table
from swarm.judge.discovery.shell import UNKNOWN
from swarm.judge.discovery.steps import Call, Entry, Script, kind_of
from swarm.judge.discovery.tree import Table, Tree, items, join, string

MAX_LINES = 5000
MAX_REFERENCES = 100  # to other sections' values, in one file

_BASE = "py"
_CUT = "{past the limit}"  # It becomes unknown, as any other substitution that we lack does.
_USED_KEYS = ("commands", "changedir", "change_dir", "setenv", "set_env")
_LINT_ENVIRONMENTS = ("style", "type", "types", "pep8", "ruff", "check", "checks", "checkqa")
_SUBSTITUTION = re.compile(r"(?<!\$)\{([^{}]*)\}")
_REFERENCE = re.compile(r"\{\[([^][{}]+)\]([\w-]+)\}")
_VALUES = {"envpython": "python", "toxinidir": ".", "toxroot": ".", "/": "/", ":": ":", "posargs": ""}


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    path, environments = _load(tree, folder)
    # One environment may stand for several, with a condition before each command.
    factors = re.findall(r"^(\w+):\s", string(environments.get(_BASE, {}).get("commands")), re.MULTILINE)
    for name in dict.fromkeys([*environments, *factors]):
        start = name.partition("-")[0]
        if (
            name in (_BASE, "test", "tests", "unit")
            or start in _LINT_ENVIRONMENTS
            or kind_of(start) == "lint"
        ):
            why = path if name == _BASE else f"`{name}` in {path}"
            yield Entry([Script(shlex.join(["tox", "-e", name]), folder, why)], is_task=False)


def called(tree: Tree, argv: list[str], folder: str) -> Call | None:
    if argv[0] != "tox":
        return None
    path, environments = _load(tree, folder)
    asked = re.search(r" -e ?=?(\S+)", " ".join(argv))
    scripts = []
    for name in dict.fromkeys(asked[1].split(",") if asked else [_BASE]):
        settings = environments.get(_BASE, {}) | environments.get(name, {})
        if any(_CUT in string(value) for value in settings.values()):
            tree.give_up(path, f"it has over {MAX_REFERENCES} references to other sections")
        where = join(folder, _substituted(string(settings.get("changedir") or settings.get("change_dir"))))
        variables = _variables(settings.get("setenv") or settings.get("set_env"), name)
        for line in _commands(settings.get("commands"), name):
            scripts.append(Script(line, where if where in tree.folders else folder, variables=variables))
    return Call("", scripts, usable=False)


def _load(tree: Tree, folder: str) -> tuple[str, dict[str, Table]]:
    for name in ("tox.ini", "setup.cfg"):
        if "[testenv" in tree.text(path := join(folder, name)):
            return path, tree.parsed(path, _parse_ini) or {}
    path = tree.first(folder, "tox.toml", "pyproject.toml")
    config = tree.toml(path) if path.endswith("tox.toml") else table(tree.toml(path), "tool", "tox")
    if "legacy_tox_ini" in config:
        return path, tree.parsed(path, _parse_legacy) or {}
    found = {_BASE: config.get("env_run_base"), **table(config, "env")}
    return path, {name: settings for name, settings in found.items() if isinstance(settings, dict)}


def _parse_legacy(text: str) -> dict[str, Table]:
    return _parse_ini(string(table(parse_toml(text), "tool", "tox").get("legacy_tox_ini")))


def _parse_ini(text: str) -> dict[str, Table]:
    if text.count("\n") > MAX_LINES:
        raise ValueError(f"it has over {MAX_LINES:,} lines")
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        # configparser takes quadratic time over a run of spaces inside a line.
        parser.read_string(re.sub(r"(?<=\S)[^\S\n]{100,}", " ", text))
    except configparser.Error as error:
        raise ValueError(error) from None
    sections = (section for section in parser.sections() if section.partition(":")[0] == "testenv")
    budget = iter(range(MAX_REFERENCES))

    def referred(found: re.Match[str]) -> str:
        """What `{[base]commands}` stands for."""
        if next(budget, None) is None:
            return _CUT
        return _REFERENCE.sub(referred, parser.get(found[1], found[2], fallback=UNKNOWN))

    environments: dict[str, Table] = {}
    for section in sections:
        used = (key for key in _USED_KEYS if key in parser[section])
        settings = {key: _REFERENCE.sub(referred, parser[section][key]) for key in used}
        environments |= dict.fromkeys(_names(section), settings)
    return environments


def _names(section: str) -> list[str]:
    """`testenv:lint-{a,b}` names two environments."""
    name = section.partition(":")[2] or _BASE
    found = re.fullmatch(r"([^{]*)\{([^{}]*)\}([^{]*)", name)
    return [found[1] + each.strip() + found[3] for each in found[2].split(",")] if found else [name]


def _lines(value: str, name: str) -> Iterator[str]:
    """The lines that apply to this environment. One can begin with a condition, as in `!cov: pytest`."""
    for line in value.replace("\\\n", " ").split("\n"):
        if condition := re.match(r"([\w!,{}.-]+):\s+", line):
            choices = (choice.split("-") for choice in condition[1].split(","))
            has = name.split("-")
            if any(all((f.lstrip("!") in has) != f.startswith("!") for f in each) for each in choices):
                yield line[condition.end() :]
        elif line.strip():
            yield line


def _commands(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, str):
        for line in map(_substituted, _lines(value, name)):
            yield f"{line[1:]} || true" if line.startswith("-") else line
        return
    for command in items(value):
        words = [word for each in items(command) for word in items(table(each).get("default") or each)]
        yield shlex.join(filter(None, (_substituted(string(word)) for word in words)))


def _variables(value: Any, name: str) -> dict[str, str]:
    pairs = [line.partition("=")[::2] for line in _lines(string(value), name)] or table(value).items()
    found = {key.strip(): _substituted(string(text).strip()) for key, text in pairs}
    return {key: shlex.quote(text) for key, text in found.items() if key.isidentifier() and text}


def _substituted(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        kind, _, rest = found[1].partition(":")
        if found[1] == ":" or (kind == "posargs" and rest):
            return rest or ":"
        if kind in ("env", "tty"):
            return rest.partition(":")[2]
        return _VALUES.get(kind.replace("_", ""), UNKNOWN)

    for _ in range(3):  # Substitutions can be nested.
        text = _SUBSTITUTION.sub(value, text).replace(UNKNOWN, "\0")
    return text.replace("\0", UNKNOWN)
