"""Globs over one name: the part of a path between two slashes."""

import re
from collections import deque
from functools import lru_cache

Characters = tuple[tuple[int, int], ...]  # inclusive ranges of code points
Token = Characters | None  # None is `*`

ANY: Characters = ((0x01, 0x2E), (0x30, 0xD7FF), (0xE000, 0x10FFFF))  # no NUL, slash or surrogate
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?>\[:[a-z]+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:([a-z]+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NAMED = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z"}


class Glob:
    """A name with wildcards. One with only brackets, such as `[id].tsx`, also matches its own spelling."""

    def __init__(self, text: str, parts: list[str], fold: bool) -> None:
        self.text = text
        self.tokens = [_token(part, fold) for part in parts]
        self.own = None if any(part[0] in "*?" for part in parts) else unescape(text)
        self._regex: re.Pattern[str] | None = None

    def matches(self, name: str) -> bool:
        if self._regex is None:
            self._regex = re.compile(_as_regex(self.tokens), re.DOTALL)
        return name == self.own or bool(self._regex.fullmatch(name))


Segment = str | Glob


def unescape(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text) if "\\" in text else text


@lru_cache(maxsize=4096)
def parse(text: str, fold: bool) -> Segment:
    if not any(mark in text for mark in "*?["):
        return unescape(text)
    parts = _TOKEN.findall(text)
    wild = any(part[0] in "*?" or (part[0] == "[" and part != "[") for part in parts)
    return Glob(text, parts, fold) if wild else unescape(text)


def common_name(a: Segment, b: Segment) -> str | None:
    """A name that both match."""
    if isinstance(a, str):
        return a if (a == b if isinstance(b, str) else b.matches(a)) else None
    if isinstance(b, str):
        return b if a.matches(b) else None
    return _common_to_globs(a, b)


@lru_cache(maxsize=4096)
def _common_to_globs(a: Glob, b: Glob) -> str | None:
    for one, other in ((a, b), (b, a)):
        if one.own and other.matches(one.own):
            return one.own
    # Walk both at once. "", "." and ".." are no names, so a state also knows which of them it has spelt.
    queue = deque([(0, 0, "")])
    seen = set()
    while queue:
        i, j, name = queue.popleft()
        unfinished = name if name in ("", ".", "..") else None
        if (i, j, unfinished) in seen:
            continue
        seen.add((i, j, unfinished))
        more_a, more_b = i < len(a.tokens), j < len(b.tokens)
        if not more_a and not more_b and unfinished is None:
            fuller = "x" + name  # `x.py` is a better example than `.py`
            return fuller if name[0] == "." and a.matches(fuller) and b.matches(fuller) else name
        star_a, star_b = more_a and a.tokens[i] is None, more_b and b.tokens[j] is None
        if more_a and more_b:
            both = _intersect(ANY if star_a else a.tokens[i] or (), ANY if star_b else b.tokens[j] or ())
            if both:
                step = (i + (not star_a), j + (not star_b), name + _pick(both))
                queue.append(step)
        if star_a:
            queue.append((i + 1, j, name))
        if star_b:
            queue.append((i, j + 1, name))
    return None


def _token(part: str, fold: bool) -> Token:
    if part[0] == "*":
        return None
    if part == "?":
        return ANY
    if part[0] != "[" or part == "[":
        return ((ord(part[-1]), ord(part[-1])),)
    negated = part[1] in "!^"
    ranges = sorted(_members(part[1 + negated : -1], fold))
    if not negated:
        return _intersect(tuple(ranges), ANY)
    gaps, start = [], 0
    for low, high in ranges:
        gaps.append((start, low - 1))
        start = max(start, high + 1)
    return _intersect((*gaps, (start, 0x10FFFF)), ANY)


def _members(text: str, fold: bool) -> list[tuple[int, int]]:
    ranges = []
    for named, low, high in _MEMBER.findall(text):
        if named:
            listed = _NAMED.get(named, "")
            ranges += _members(listed.lower() if fold else listed, fold)
        elif low <= (high or low):
            ranges.append((ord(low), ord(high or low)))
    return ranges


def _intersect(a: Characters, b: Characters) -> Characters:
    pairs = ((max(x[0], y[0]), min(x[1], y[1])) for x in a for y in b)
    return tuple((low, high) for low, high in pairs if low <= high)


def _pick(characters: Characters) -> str:
    """A readable member, and a dot only if there is no other."""
    for wanted in ((120, 120), (97, 122), (48, 57), (47, 0x10FFFF), (32, 45), (1, 45)):
        if found := _intersect(characters, (wanted,)):
            return chr(found[0][0])
    return "."


def _as_regex(tokens: list[Token]) -> str:
    runs = [""]
    for token in tokens:
        if token is None:
            runs.append("")
        elif token == ANY:
            runs[-1] += "."
        else:
            members = "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in token)
            runs[-1] += f"[{members}]" if members else "(?!)"
    # The first place where a middle run fits is as good as any later one, so nothing backtracks.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    return runs[0] + middle + (f".*{runs[-1]}" if len(runs) > 1 else "")
