"""Merging lines that both sides have changed, word by word."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from swarm.workspace.resolving.edits import Unresolvable, stretches

MAX_TOKENS = 4_000  # Comparing them takes quadratic time.
# A number or a version, a string and an operator are each one token, so that no merge can invent one.
_TOKEN = re.compile(
    r"""(\s*)(\d[\w.]*|\w+|"{3}|'{3}|"(?:[^"\\\n]|\\.){0,1000}"|'(?:[^'\\\n]|\\.){0,1000}'"""
    r"|[-+*/%&|^<>=!~]+|\S)"
)
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_JOINERS = (",", "|", "and", "or", "&&", "||")


class Token(NamedTuple):
    space: str  # before it
    text: str


def merge_tokens(base: str, ours: str, theirs: str, *, only_insertions: bool) -> str:
    old, one, other = sides = [_split(text) for text in (base, ours, theirs)]
    keys = list(map(_keys, sides))
    merged: list[Token] = []
    for stretch in stretches(*keys):
        was, our_keys, their_keys = (each[part] for each, part in zip(keys, stretch, strict=True))
        mine, yours = one[stretch.ours], other[stretch.theirs]
        if was == our_keys == their_keys:  # One side may have wrapped the line.
            for before, first, second in zip(old[stretch.base], mine, yours, strict=True):
                merged.append(second if first == before else first)
        elif was and only_insertions:
            raise Unresolvable
        elif their_keys in (was, our_keys):
            _append(merged, mine)
        elif our_keys == was:
            _append(merged, yours)
        elif was:
            raise Unresolvable
        else:
            previous = merged[-1].text if merged else ""
            _append(merged, _both(mine, yours, previous, old[stretch.base.stop].text))
    return _written(merged)


def _append(merged: list[Token], tokens: list[Token]) -> None:
    """One side may end a list with a comma where the other goes on with one."""
    is_doubled = merged and tokens and merged[-1].text == tokens[0].text == ","
    merged += tokens[1:] if is_doubled else tokens


def _split(text: str) -> list[Token]:
    """The last token has no text, and holds the space at the end."""
    tokens = [Token(*found.groups()) for found in islice(_TOKEN.finditer(text.rstrip()), MAX_TOKENS)]
    if len(tokens) == MAX_TOKENS:
        raise Unresolvable
    return [*tokens, Token(text[len(text.rstrip()) :], "")]


def _keys(tokens: list[Token]) -> list[str]:
    """A line's indentation is part of its first token, unless the line only continues a list."""
    keys, previous = [], ""
    for (space, text), owner in zip(tokens, _owners(tokens), strict=True):
        starts_line = not previous or "\n" in space
        continues = previous in (*_OPENING, ",") or text in _CLOSING
        indentation = "\n" + space.rpartition("\n")[2] if starts_line and not continues else ""
        keys.append(indentation + text + owner)
        previous = text
    return keys


def _owners(tokens: list[Token]) -> Iterator[str]:
    """For the bracket that ends a named list or table, that name, so that it matches no other's."""
    names = []
    for at, token in enumerate(tokens):
        if token.text in _OPENING:
            names.append(tokens[at - 2].text if _opens_value(tokens, at) else "")
        yield names.pop() if token.text in _CLOSING and names else ""


def _opens_value(tokens: list[Token], at: int) -> bool:
    return at > 1 and tokens[at].text in ("[", "{") and tokens[at - 1].text in (":", "=")


def _both(ours: list[Token], theirs: list[Token], previous: str, following: str) -> list[Token]:
    """Two insertions at one point go together only as items of a list, or as whole lines."""
    if not (ours and theirs):
        return ours + theirs
    if not (_is_balanced(ours) and _is_balanced(theirs)):
        raise Unresolvable
    if joined := _join_same_key(ours, theirs):
        return _both(*joined, previous, following)
    if ours[0].text == theirs[0].text and ours[0].text in _JOINERS:
        return ours + theirs[ours[-1].text == theirs[0].text :]
    if ours[-1].text == theirs[-1].text and ours[-1].text in _JOINERS:
        return ours + _spaced(theirs)
    if previous in (*_OPENING, ",") and following in _CLOSING:
        return ours + ([] if ours[-1].text == "," else [Token("", ",")]) + _spaced(theirs)
    if "\n" in ours[0].space and "\n" in theirs[0].space:
        return ours + theirs
    raise Unresolvable


def _join_same_key(ours: list[Token], theirs: list[Token]) -> tuple[list[Token], list[Token]] | None:
    """If both add a list or a table under one key, move their items into ours."""
    mine, yours = _named_values(ours), _named_values(theirs)
    if (key := next((key for key in mine if key in yours), None)) is None:
        return None
    (start, end), (first, last) = mine[key], yours[key]
    inside = _both(ours[start + 1 : end], theirs[first + 1 : last], ours[start].text, ours[end].text)
    before = theirs[: first - 2]
    if _written(ours[: start - 2]).endswith(_written(before)):  # a comma, or the heading of a section
        before = []
    elif before[-1].text == ",":
        before.pop()
    return [*ours[: start + 1], *inside, *ours[end:]], before + theirs[last + 1 :]


def _named_values(tokens: list[Token]) -> dict[str, tuple[int, int]]:
    """Where the brackets are of each outermost list or table that has a key."""
    depths = [0, *accumulate(map(_depth_change, tokens))]
    return {
        tokens[at - 2].text: (at, depths.index(0, at + 1) - 1)
        for at in range(len(tokens))
        if _opens_value(tokens, at) and not depths[at]
    }


def _written(tokens: list[Token]) -> str:
    return "".join(token.space + token.text for token in tokens)


def _spaced(tokens: list[Token]) -> list[Token]:
    return [Token(tokens[0].space or " ", tokens[0].text), *tokens[1:]]


def _is_balanced(tokens: list[Token]) -> bool:
    depths = [0, *accumulate(map(_depth_change, tokens))]
    return min(depths) == depths[-1] == 0


def _depth_change(token: Token) -> int:
    return (token.text in _OPENING) - (token.text in _CLOSING)
