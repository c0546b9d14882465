"""Reading `swarm.toml` over the user's own config file. Each package gives meaning to its own keys."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

from hive.errors import Refusal
from hive.files import read_text
from hive.parsing import MAX_DEPTH, parse_toml
from hive.repo import Repo

PROJECT_FILE = "swarm.toml"
MAX_BYTES = 1_000_000

T = TypeVar("T")


class Constraints:
    """The arguments of pydantic's `Field`, for an annotation in a module that must not import pydantic."""

    def __init__(self, **limits: Any) -> None:
        self._limits = limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic import Field

        return handler.generate_schema(Annotated[source, Field(**self._limits)])


def user_file() -> Path:
    # Not platformdirs: hooks read config too, and command-line users expect ~/.config on macOS as well.
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(folder, "hiveswarm", PROJECT_FILE)


def config_files(repo: Repo) -> list[Path]:
    """The files that exist, the one that wins last."""
    return [path for path in (user_file(), repo.root / PROJECT_FILE) if path.is_file()]


def read_config(repo: Repo) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path in config_files(repo):
        merged = merge(merged, read_toml(path))
    return merged


def read_table(repo: Repo, name: str, kind: type[T]) -> T:
    """One table as the dataclass `kind`, checked by pydantic.

    Importing pydantic doubles the time of a short command, so a table is checked only when it has changed.
    """
    table = read_config(repo).get(name, {})
    if table == {}:
        return kind()
    last_checked, content = repo.state_dir / f"{name}.checked", ascii((table, kind())).encode()
    if not last_checked.is_file() or last_checked.read_bytes() != content:
        from hive.validation import check_table

        check_table(table, kind, f"[{name}] in {' or '.join(map(str, config_files(repo)))}")
        with suppress(OSError):  # it is then checked again
            last_checked.write_bytes(content)
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in table.items()})


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = parse_toml(read_text(path, MAX_BYTES))
    except ValueError as error:
        raise Refusal("invalid", f"{path} is not valid TOML: {error}. Fix the file and try again.") from None
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):  # dotted keys nest with no limit, and what reads them recurses
        parts = (each.values() if isinstance(each, dict) else each for each in level)
        level = [part for own in parts for part in own if isinstance(part, dict | list)]
    if level:
        raise Refusal("too_large", f"{path} nests tables and lists over {MAX_DEPTH} deep. Flatten it.")
    return data


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = merge(under[key], value) if both_tables else value
    return merged
