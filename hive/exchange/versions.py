"""From an imported row to operations.

They are dated as the row is, not as the import is. Replay then puts an old row before newer edits, even
edits that another clone has not shared yet. Their ids come from their content, so that two clones which
import one file record the same operations.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from typing import Any

from hive.cells.cell import State
from hive.cells.notes import HANDOFF_PARTS, first_version, latest_versions, note_of
from hive.cells.replay import COMMENT, HANDOFF, IMPORT, replay
from hive.errors import Refusal
from hive.exchange.exporting import AHEAD_SECONDS, digest, hive_id_of, row_of
from hive.exchange.rows import Comment, Handoff, Row, micros_of
from hive.journal.operation import Operation, is_id, stamp
from hive.journal.redaction import MASK, masked_like
from hive.times import iso, micros

ACTOR = "import"


def operations_for(row: Row, known: list[Operation], now: int) -> list[Operation]:
    """What the row adds to the operations that its cell has already."""
    fields = row.fields()
    digests: tuple[str, ...] = (digest(row.id, fields, row.version),)
    masked = [one.data for one in known if one.kind == IMPORT and MASK in str(one.data)]
    if masked:  # the file still has the text that was redacted here
        fields = masked_like(fields, masked[-1])
        digests += (digest(row.id, fields, row.version),)
    # With no date, a row can add a cell but cannot claim to be newer than one.
    version = row.version or (0 if known else now)
    _require_past(version, now)
    edits = _edited_comments(row, known, version) if "github" in row.extra else {}
    notes = list(_notes(row, known, fields.get("created_at") or version, now, edits))
    new = []
    if not any(
        one.kind == IMPORT and (one.id.endswith(digests) or round(one.at * 1e6) > version) for one in known
    ):
        earlier = _up_to(known, version)
        # The row has seen its hive's own notes. Replayed after it, they would move its `updated_at`.
        seen = [*earlier[-1:], *(note for note in notes if "extra" not in note.data)]
        id = _id(version, digests[-1], max((one.id for one in seen), default=""))
        candidate = Operation(id, version / 1e6, IMPORT, row.id, ACTOR, fields)
        if not known or (earlier and _content(replay(earlier)) != _content(replay([*earlier, candidate]))):
            new.append(candidate)
    return [*new, *notes]


def _up_to(known: list[Operation], version: int) -> list[Operation]:
    """The operations that a row of this date can have seen."""
    whole = replay(known)
    if whole is None or whole["updated_at"] <= version:
        return known
    # `updated_at` only grows, so the place can be found by halving.
    count = bisect_right(
        range(1, len(known)), version, key=lambda n: (replay(known[:n]) or {}).get("updated_at", 0)
    )
    return known[:count] if replay(known[:count]) else []


def _content(cell: State | None) -> dict[str, Any] | None:
    if cell is None:
        return None
    if cell.get("deleted"):
        return {}
    row = row_of(cell)
    row.pop("updated_at", None)
    return row | {"labels": sorted(row["labels"]), "dependencies": sorted(map(str, row["dependencies"]))}


def _notes(
    row: Row, known: list[Operation], created: int, now: int, edits: dict[int, Operation | None]
) -> Iterator[Operation]:
    ids = {one.id for one in known}
    have = Counter(_identity(one.kind, note_of(one)) for one in known if one.kind in (COMMENT, HANDOFF))
    seen: Counter[str] = Counter()
    notes: list[Comment | Handoff] = [*row.comments, *row.handoffs]
    for place, note in enumerate(notes):
        kind, parts = (COMMENT, ("text",)) if isinstance(note, Comment) else (HANDOFF, HANDOFF_PARTS)
        data = {name: getattr(note, name) for name in parts}
        identity = _identity(kind, data | {"author": note.author})
        seen[identity] += 1
        at, ending = micros_of(note.created_at) or created, digest(row.id, identity, seen[identity])
        id = stamp(at) + f"{place:06x}{ending}"  # notes with one date keep their order
        made = Operation(id, at / 1e6, kind, row.id, note.author, data | {"extra": note.extra})
        if place in edits:
            yield from filter(None, [edits[place]])
        elif original := _original(made, note.hive_id):
            if original.id not in ids:
                yield original
        elif seen[identity] > have[identity] and not any(one.endswith(ending) for one in ids):
            _require_past(at, now)
            yield made


def _edited_comments(row: Row, known: list[Operation], version: int) -> dict[int, Operation | None]:
    """By place in the row: the comment's new version, or None if the hive has a later one.

    On GitHub an edit changes a comment's text, and keeps its author and its date.
    """
    given = {(each.author, micros_of(each.created_at), each.text) for each in row.comments}
    imported = [each for each in latest_versions(known) if each.kind == COMMENT and "extra" in each.data]
    held = {(each.actor, micros(each.at), each.data.get("text")): each for each in imported}
    gone = {key: each for key, each in held.items() if key not in given}
    is_old = any(each.kind == IMPORT and micros(each.at) > version for each in known)
    edits: dict[int, Operation | None] = {}
    for place, note in enumerate(row.comments if gone else ()):
        slot = (note.author, micros_of(note.created_at))
        if (*slot, note.text) in held or not (key := next((key for key in gone if key[:2] == slot), None)):
            continue
        before = gone.pop(key)
        first = first_version(before)
        data = masked_like({"text": note.text}, before.data) | {"extra": note.extra, "replaces": first}
        dated = first + stamp(version)  # so that it keeps its place, and the newest version sorts last
        is_news = not is_old and dated >= before.id[: len(dated)] and data["text"] != before.data.get("text")
        id = max(dated, before.id) + digest(data)
        edits[place] = before._replace(id=id, data=data) if is_news else None
    return edits


def _require_past(moment: int, now: int) -> None:
    if moment > now + micros(AHEAD_SECONDS):
        raise Refusal("invalid", f"{iso(moment)} is in the future. Check it and this clock.")


def _original(made: Operation, hive_id: str) -> Operation | None:
    """The very operation that a note was exported from, so that a sync with its hive adds no second one."""
    id = hive_id.partition("-")[0]
    if not is_id(id):
        return None
    typed = {name: part for name, part in made.data.items() if part}
    candidates = (Operation(id, *made[1:-1], data) for data in (typed, made.data))
    return next((one for one in candidates if hive_id_of(one) == hive_id), None)


def _identity(kind: str, note: dict[str, Any]) -> str:
    return str([kind, *(note.get(name) for name in ("author", "text", *HANDOFF_PARTS))])


def _id(version: int, ending: str, after: str) -> str:
    """An id at the row's date, or right behind `after` if that is not earlier."""
    return stamp(version) + ending if stamp(version) > after else after + ending
