"""Parsing other people's JSON, TOML, YAML and Python. Any fault of the text is a ValueError.

The libraries alone can take hours or gigabytes over a small file, or fail with an error of another kind.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import ast

    import yaml

MAX_DEPTH = 40  # of tables and lists, in TOML and YAML
MAX_YAML_VALUES = 1_000_000  # once its aliases are written out

_TOO_DEEP = "it is nested too deeply"
# tomllib takes quadratic time and memory over the parts of a dotted key.
_LONG_KEY = rf"""(?:\.[ \t]*+(?:[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH + 1}}}"""


def parse_json(text: str, **options: Any) -> Any:
    import json

    with _depth_reported():
        return json.loads(text, **options)


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    if text.count(".") > MAX_DEPTH and re.search(_LONG_KEY, text):
        raise ValueError(f"a key nests tables over {MAX_DEPTH} deep")
    with _depth_reported():
        return tomllib.loads(text)


def parse_python(source: str | bytes) -> "ast.Module":
    import ast
    import warnings

    try:
        with _depth_reported(), warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise ValueError(error) from None


def yaml_events(text: str) -> Iterator["yaml.Event"]:
    """They leave tags alone, and do not expand aliases."""
    import yaml

    depth = 0
    try:
        for event in yaml.parse(text, _yaml_loader()):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:  # the C loader recurses without a limit, and would crash the process
                raise ValueError(_TOO_DEEP)
            yield event
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def parse_yaml(text: str) -> Any:
    """The last document that is not empty. Every scalar is a string, so `on:` and `3.10` stay as written."""
    import yaml

    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml_events(text):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        if values > MAX_YAML_VALUES:
            raise ValueError(f"it has over {MAX_YAML_VALUES:,} values, with those that its aliases repeat")
    try:
        return [None, *filter(None, yaml.load_all(text, _yaml_loader()))][-1]
    except yaml.YAMLError as error:
        raise ValueError(error) from None


@cache
def _yaml_loader() -> Any:
    import yaml

    class Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
            """Follow merge keys (`<<: *anchor`). The table's own keys win, then the first of a list."""
            own, merged = super().construct_mapping(node, deep), {}
            for key, value in node.value:
                if key.value == "<<" and not key.style:
                    own.pop("<<", None)
                    given = self.construct_object(value)
                    for parent in reversed(given) if isinstance(given, list) else [given]:
                        if not isinstance(parent, dict):
                            raise ValueError(f"the `<<` on line {key.start_mark.line + 1} names no table")
                        merged.update(parent)
            return {**merged, **own}

    return Loader


@contextmanager
def _depth_reported() -> Iterator[None]:
    try:
        yield
    except (RecursionError, MemoryError):  # Python's own parser raises the second when its stack is full
        raise ValueError(_TOO_DEEP) from None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one if the data has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
