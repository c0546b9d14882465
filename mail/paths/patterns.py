"""Globs over whole paths: finding a path that two of them share."""

import os
from collections import deque
from collections.abc import Sequence

from hive.errors import Refusal
from mail.paths import braces
from mail.paths.segments import Glob, Segment, common_name, parse

# Comparing two patterns costs the product of their sizes.
MAX_SEGMENTS = 600
MAX_WILD_CHARACTERS = 300

Shape = tuple[Segment | None, ...]  # a pattern without braces; None is `**`

_STAR = parse("*", False)
BELOW: Shape = (_STAR, None)  # one segment or more


class PathPattern:
    def __init__(self, text: str, fold: bool) -> None:
        self.shapes = [_shape(one, fold) for one in braces.expand(text)]
        globs = {part for shape in self.shapes for part in shape if isinstance(part, Glob)}
        wild = sum(len(glob.text) for glob in globs)
        if wild > MAX_WILD_CHARACTERS or sum(map(len, self.shapes)) > MAX_SEGMENTS:
            raise Refusal(
                "too_large",
                f"The pattern {text[:80]!r} is too intricate. Name a folder or use a simpler glob.",
            )
        # Every path that it covers starts with this, once a slash is added to the path.
        self.prefix = os.path.commonprefix([_prefix(shape) for shape in self.shapes])  # noqa: RUF071


def is_named(shape: Shape) -> bool:
    """Whether it ends in a name rather than a wildcard, so that it may stand for a folder."""
    last = shape[-1]
    return isinstance(last, str) or (last is not None and last.own is not None)


def common_path(a: Sequence[Segment | None], b: Sequence[Segment | None]) -> str | None:
    """A shortest path that both match, without regard to what folders cover."""
    queue = deque([(0, 0, "")])
    seen = set()
    while queue:
        i, j, path = queue.popleft()
        if (i, j) in seen:
            continue
        seen.add((i, j))
        more_a, more_b = i < len(a), j < len(b)
        if not more_a and not more_b:
            return path[1:]
        spans_a, spans_b = more_a and a[i] is None, more_b and b[j] is None
        if spans_a:
            queue.appendleft((i + 1, j, path))
        if spans_b:
            queue.appendleft((i, j + 1, path))
        if more_a and more_b and (name := common_name(a[i] or _STAR, b[j] or _STAR)):
            queue.append((i + (not spans_a), j + (not spans_b), f"{path}/{name}"))
    return None


def _shape(text: str, fold: bool) -> Shape:
    shape = tuple(None if part == "**" else parse(part, fold) for part in text.split("/"))
    return (*shape[:-1], *BELOW) if shape[-1] is None else shape  # `src/**` is what is in src, not src


def _prefix(shape: Shape) -> str:
    prefix = ""
    for part in shape:
        if part is None:
            break
        if isinstance(part, Glob):
            ends = (at for at, character in enumerate(part.text) if character in "*?[\\")
            return prefix + part.text[: next(ends)]
        prefix += part + "/"
    return prefix
