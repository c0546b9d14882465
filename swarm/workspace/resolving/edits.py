"""A three-way merge of sequences, which serves both for lines and for tokens."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

MAX_EQUAL_PAIRS = 20_000


class Unresolvable(Exception):
    """Choosing between the two sides needs someone's judgement."""


class Contradiction(Exception):
    """Both sides define one name, so no other method of merging is tried either."""


class Stretch(NamedTuple):
    """A part of the base, and what each side has in its place."""

    base: slice
    ours: slice
    theirs: slice


class _Edit(NamedTuple):
    start: int  # in the base
    end: int
    growth: int
    side: int


def stretches(
    base: Sequence[Hashable], ours: Sequence[Hashable], theirs: Sequence[Hashable]
) -> Iterator[Stretch]:
    """Cut the three so that edits which overlap, or insert at one point, are in one stretch."""
    edits = sorted([*_edits(base, ours, 0), *_edits(base, theirs, 1)])
    at, shifts = 0, [0, 0]

    def until(end: int, group: list[_Edit]) -> Stretch:
        sides = []
        for side in (0, 1):
            start = at + shifts[side]
            shifts[side] += sum(edit.growth for edit in group if edit.side == side)
            sides.append(slice(start, end + shifts[side]))
        return Stretch(slice(at, end), *sides)

    for group in _overlapping(edits):
        for end, inside in ((group[0].start, []), (max(edit.end for edit in group), group)):
            if inside or end > at:
                yield until(end, inside)
            at = end
    if at < len(base):
        yield until(len(base), [])


def _edits(base: Sequence[Hashable], side: Sequence[Hashable], number: int) -> Iterator[_Edit]:
    start = first = 0
    for end, last, size in _matches(base, side):
        if (start, first) != (end, last):
            yield _Edit(start, end, (last - first) - (end - start), number)
        start, first = end + size, last + size


def _matches(base: Sequence[Hashable], side: Sequence[Hashable]) -> Iterable[Iterable[int]]:
    """difflib keeps long runs together, as a person would, but takes cubic time where items repeat."""
    counts = Counter(side)
    if sum(counts[item] for item in base) <= MAX_EQUAL_PAIRS:
        return SequenceMatcher(None, base, side, autojunk=False).get_matching_blocks()
    from rapidfuzz.distance import Indel

    return [(each.a, each.b, each.size) for each in Indel.opcodes(base, side).as_matching_blocks()]


def _overlapping(edits: list[_Edit]) -> list[list[_Edit]]:
    groups: list[list[_Edit]] = []
    for edit in edits:
        if groups and any(edit.start < each.end or edit[:2] == each[:2] for each in groups[-1]):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups
