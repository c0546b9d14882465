"""The commit guard as a command of lefthook, which writes git's hook anew at each install."""

import json
import re
from pathlib import Path

import tomlkit
import yaml
from tomlkit.exceptions import TOMLKitError

from cli.setup.changes import FileChange
from hive.errors import Refusal
from hive.parsing import parse_yaml
from hive.repo import Repo
from swarm.editing import files, jsonc

NAME = "hiveswarm-guard"
MAX_BYTES = 1_000_000
_KEYS = ("pre-commit", "commands", NAME)
_STEMS = ("lefthook", ".lefthook", ".config/lefthook")
_SUFFIXES = (".yml", ".yaml", ".json", ".jsonc", ".toml")
_OUR_LINE = re.compile(rf"^.*\b{NAME}\b.*\n?", re.MULTILINE)


def lefthook_changes(root: Path, call: str, *, remove: bool) -> list[FileChange]:
    """It goes in the person's local config, which lefthook adds to the project's."""
    path = _config(root, "-local")
    if path is None and (remove or _config(root, "") is None):
        return []
    path = path or root / "lefthook-local.yml"
    before = files.read(path, MAX_BYTES)
    after = files.edited(before, lambda text: _edited(path, text or "", None if remove else call))
    changes = [FileChange(path, before, after, ours=call)]
    if before is None or after is None:
        changes.append(_excluding(root, path, remove=remove))
    return changes


def has_guard(root: Path) -> bool:
    path = _config(root, "-local")
    return path is not None and NAME.encode() in path.read_bytes()


def _config(root: Path, kind: str) -> Path | None:
    paths = (root / f"{stem}{kind}{suffix}" for suffix in _SUFFIXES for stem in _STEMS)
    return next((path for path in paths if path.is_file()), None)


def _edited(path: Path, text: str, call: str | None) -> str | None:
    run = json.dumps(call)
    try:
        if path.suffix in (".json", ".jsonc"):
            return jsonc.put(text, _KEYS, {"run": call}) if call else jsonc.drop(text, _KEYS)
        theirs = _OUR_LINE.sub("", text)
        if call is None:
            return theirs or None
        if path.suffix == ".toml":
            document = tomlkit.parse(theirs)
            commands = document.setdefault(_KEYS[0], tomlkit.table(True)).setdefault(
                _KEYS[1], tomlkit.table()
            )
            commands[NAME] = tomlkit.parse(f"entry = {{ run = {run} }}")["entry"]
            return tomlkit.dumps(document)
        return _with_yaml_line(theirs, f"{{run: {run}}}")
    except (ValueError, yaml.YAMLError, TOMLKitError) as error:
        step = f"Mend it, or add a pre-commit command that runs `{call}` yourself."
        raise Refusal("invalid", f"{path} cannot be edited: {' '.join(str(error).split())}. {step}") from None


def _with_yaml_line(text: str, value: str) -> str:
    """One line, in the innermost table that is there, so that every other line stays as it is."""
    lines = text.splitlines(keepends=True)
    table, keys = yaml.compose(text), list(_KEYS)
    settings = parse_yaml(text)
    while True:
        if table is not None and (not isinstance(table, yaml.MappingNode) or table.flow_style):
            raise ValueError("its pre-commit commands are not an indented table")
        inner = next((node for key, node in table.value if key.value == keys[0]), None) if table else None
        if inner is None:
            break
        table, settings, keys = inner, settings[keys[0]], keys[1:]
    if keys[0] in (settings or {}):
        raise ValueError(f"its `{keys[0]}` comes from a `<<` key, and one beside that would replace it")
    for key in reversed(keys[1:]):
        value = f"{{{key}: {value}}}"
    first = table.value[0][0].start_mark if table else None
    lines.insert(first.line if first else 0, f"{' ' * (first.column if first else 0)}{keys[0]}: {value}\n")
    return "".join(lines)


def _excluding(root: Path, path: Path, *, remove: bool) -> FileChange:
    """A file that we make must not show as untracked."""
    exclude, line = Repo.find(root).common_dir / "info" / "exclude", f"/{path.relative_to(root)}\n"
    before = files.read(exclude, MAX_BYTES)
    theirs = (before or b"").replace(line.encode(), b"")
    after = theirs if remove else line.encode() + theirs
    return FileChange(exclude, before, after or None, is_receipt=True)
