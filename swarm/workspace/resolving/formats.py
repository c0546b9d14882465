"""What a file's name says about it, and whether a merged text is sound in its format."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from hive.parsing import parse_json, parse_python, parse_toml, yaml_events

_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt")
_PROSE_NAMES = re.compile(r"changelog|changes|news|history|authors|contributors|readme|todo|notice")
_NOT_PROSE = re.compile(r"requirements|constraints|cmakelists|robots")


def is_prose(path: str) -> bool:
    file = PurePosixPath(path.lower())
    if file.suffix in _PROSE_SUFFIXES:
        return not (file.suffix == ".txt" and _NOT_PROSE.search(str(file)))
    return bool(_PROSE_NAMES.fullmatch(file.name))


class Versions:
    """A file's base and its two sides, each parsed once however many merges of them are tried."""

    def __init__(self, path: str, base: str, ours: str, theirs: str) -> None:
        self._path, self._base, self._ours, self._theirs = path, base, ours, theirs
        self._parsed: dict[str, set[int] | None] = {}
        self._numbers: dict[tuple[int, str | None], int] = {}  # of each key and value, by parent and text

    def is_data(self) -> bool:
        """Whether it parses to values, so that a merge of it can be checked in full."""
        return self._values(self._ours) is not None

    def is_sound(self, merged: str) -> bool:
        """Whether the merge parses, if both sides do, and means what the two mean together."""
        if self._path.endswith((".py", ".pyi")):
            first, second, names = map(_definitions, (self._ours, self._theirs, merged))
            return first is None or second is None or (names is not None and names <= first | second)
        if (one := self._values(self._ours)) is None or (other := self._values(self._theirs)) is None:
            return True
        return self._values(merged) == (one & other) | ((one | other) - (self._values(self._base) or set()))

    def _values(self, text: str) -> set[int] | None:
        """A number for each value and each path of keys. None if it is no data, or has a fault."""
        if text not in self._parsed and (parse := _PARSERS.get(PurePosixPath(self._path.lower()).suffix)):
            try:
                self._collect(parse(text), None, -1, found := set[int]())
                self._parsed[text] = found
            except (ValueError, RecursionError):
                self._parsed[text] = None
        return self._parsed.get(text)

    def _collect(self, value: Any, name: str | None, parent: int, found: set[int]) -> None:
        """An item of a list has no name."""
        found.add(number := self._numbers.setdefault((parent, name), len(self._numbers)))
        if not isinstance(value, (dict, list)):
            found.add(self._numbers.setdefault((number, f"={value!r}"), len(self._numbers)))
        elif type(value) is list:
            for item in value:
                self._collect(item, None, number, found)
        else:
            items = {repr(key): item for key, item in (value.items() if isinstance(value, dict) else value)}
            if len(items) < len(value):
                raise ValueError("a key is repeated")
            for key, item in items.items():
                self._collect(item, key, number, found)


def _definitions(text: str) -> Counter[tuple[str, ...]] | None:
    """How often each function, class and literal key is defined in its scope. None if it does not compile."""
    try:
        tree = parse_python(text)
        with warnings.catch_warnings(action="ignore"):
            compile(tree, "merged", "exec", dont_inherit=True)  # This finds a repeated argument.
        return Counter(_names_in(tree, ()))
    except (SyntaxError, ValueError, RecursionError):
        return None


def _names_in(node: ast.AST, scope: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name != "_":
        scope = (*scope, node.name)
        yield scope
    elif isinstance(node, ast.Dict):
        keys = Counter(repr(key.value) for key in node.keys if isinstance(key, ast.Constant))
        yield from ((*scope, key) for key, count in keys.items() if count > 1)
    for child in ast.iter_child_nodes(node):
        yield from _names_in(child, scope)


class _Pairs(list[tuple[Any, Any]]):
    """A table with all its keys, since a parser would keep only the last of two that are equal."""


def _yaml(text: str) -> Any:
    """From its events, which keep a repeated key."""
    import yaml

    levels: list[list[Any]] = [[]]
    for event in yaml_events(text):
        if isinstance(event, yaml.CollectionStartEvent):
            levels.append([])
        elif isinstance(event, yaml.CollectionEndEvent):
            items = levels.pop()
            is_table = isinstance(event, yaml.MappingEndEvent)
            levels[-1].append(_Pairs(zip(items[::2], items[1::2], strict=True)) if is_table else items)
        elif isinstance(event, yaml.ScalarEvent):
            levels[-1].append(event.value)
        elif isinstance(event, yaml.AliasEvent):
            levels[-1].append(f"*{event.anchor}")
    return levels[0]


_PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": lambda text: parse_json(text, object_pairs_hook=_Pairs),
    ".toml": parse_toml,
    ".yaml": _yaml,
    ".yml": _yaml,
}
