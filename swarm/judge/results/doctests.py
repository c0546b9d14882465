"""Python's examples, in docstrings and in documents."""

import io
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from swarm.judge.results.spans import Spans, numbered, with_old_examples

DOCUMENTS = (".rst", ".txt", ".md")
MAX_STRAY_QUOTES = 100  # Each costs a pass over its line.


def with_old_doctests(path: str, old: str, new: str) -> str:
    """The new text with the old docstring, or the whole old document, wherever examples have changed."""
    if ">>>" not in old:
        return new
    before, after = (
        {"": (0, len(text))} if path.endswith(DOCUMENTS) else _docstrings(text) for text in (old, new)
    )
    return with_old_examples(old, new, before, after, r">>>.*(?:\n[ \t]*[^\s].*)*")


def _docstrings(source: str) -> Spans:
    lines = io.StringIO(source, newline="").readlines()
    starts = [0, *accumulate(map(len, lines))]
    scopes = [(-1, "")]  # the open functions and classes, each with its column
    found = []
    is_first = True  # in its scope
    for statement in _statements(lines):
        first, words = statement[0], [token.string for token in statement[:3] if token.string != "async"]
        while scopes[-1][0] >= first.start[1]:
            scopes.pop()
            is_first = False
        if is_first and all(token.type == tokenize.STRING for token in statement):
            name = ".".join(name for _, name in scopes)
            found.append((name, starts[first.start[0] - 1], starts[statement[-1].end[0]]))
        if is_first := words[:1] in (["def"], ["class"]):
            scopes.append((first.start[1], "".join(words[1:2])))
    return numbered(iter(found))


def _statements(lines: list[str]) -> Iterator[list[tokenize.TokenInfo]]:
    """From tokens, since our parser would refuse the syntax of a newer Python."""
    plain = (line.removeprefix("\ufeff").rstrip("\r\n") + "\n" for line in lines)
    statement: list[tokenize.TokenInfo] = []
    strays = 0
    with suppress(SyntaxError, ValueError, tokenize.TokenError):
        for token in tokenize.generate_tokens(plain.__next__):
            strays += token.string in ("'", '"')
            if strays > MAX_STRAY_QUOTES:
                return
            if token.type == tokenize.NEWLINE and statement:
                yield statement
                statement = []
            elif token.string.strip() and token.type != tokenize.COMMENT:
                statement.append(token)
