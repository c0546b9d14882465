"""Our regular expressions must mean the same on every Python that we admit."""

import ast
import re
import warnings
from contextlib import suppress
from pathlib import Path
from re import _parser

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"\)([*+?]|\{[\d,]+\})\+")


def texts_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value if isinstance(node.value, str) else node.value.decode("latin-1")


def possessed(tree):
    """The body of each possessive repeat."""
    if isinstance(tree, _parser.SubPattern | list | tuple):
        if len(tree) == 2 and tree[0] is _parser.POSSESSIVE_REPEAT:
            yield tree[1][2]
        for part in tree:
            yield from possessed(part)


def test_a_group_that_repeats_possessively_is_atomic():
    """Before 3.11.5, and so on Debian 12, any other group keeps what its last, failed round has read."""
    bodies = []
    for package in ("cli", "hive", "learning", "mail", "swarm"):
        for path in (ROOT / package).rglob("*.py"):
            if POSSESSIVE_GROUP.search(path.read_text()):
                for text in filter(POSSESSIVE_GROUP.search, texts_in(path)):
                    with suppress(re.error), warnings.catch_warnings(action="ignore"):  # part of an f-string
                        bodies += [(path.name, body) for body in possessed(_parser.parse(text))]
    groups = [(name, body) for name, body in bodies if body.getwidth() != (1, 1)]
    assert len(groups) > 10
    assert [name for name, body in groups if [kind for kind, _ in body] != [_parser.ATOMIC_GROUP]] == []
