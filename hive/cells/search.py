"""Full-text search. The index catches up when it is searched, so writes and clones do not wait for it."""

import re
from collections.abc import Iterable

from hive.cells.notes import HANDOFF_PARTS
from hive.cells.replay import COMMENT, CREATE, EDIT, HANDOFF, IMPORT
from hive.errors import Refusal, require_text
from hive.journal.log import AMONG
from hive.journal.operation import Operation, to_json
from hive.store import Store
from hive.words import spaced

_FIELDS = (
    "description",
    "close_reason",
    "labels",
    "files",
    "extra.design",
    "extra.notes",
    "extra.acceptance_criteria",
)


def _joined(column: str, paths: Iterable[str]) -> str:
    return " || ' ' || ".join(f"coalesce(json_extract({column}, '$.{path}'), '')" for path in paths)


_NOTES = f"""
SELECT group_concat({_joined("line", (f"data.{name}" for name in ("text", *HANDOFF_PARTS)))}, ' ')
FROM operations WHERE target = cells.id AND +kind IN ('{COMMENT}', '{HANDOFF}')
"""
_INDEX = f"""
INSERT OR REPLACE INTO cell_text (rowid, title, body)
SELECT number, spaced(json_extract(state, '$.title')),
    spaced(id || ' ' || {_joined("state", _FIELDS)} || ' ' || coalesce(({_NOTES}), ''))
FROM cells WHERE id {AMONG} ORDER BY number
"""


def update_text_index(store: Store) -> None:
    db = store.tables()

    def apply(operations: Iterable[Operation]) -> None:
        db.execute(_INDEX, (to_json(list({operation.target for operation in operations})),))

    store.follow("hive.text", (CREATE, IMPORT, EDIT, COMMENT, HANDOFF), apply, ("cell_text",))


def match_expression(text: str) -> str:
    """Every word (or its start) and "quoted phrase" must appear. Nothing else is syntax."""
    require_text("text", text, 1_000)
    terms = [
        f'"{" ".join(words)}"{"" if phrase else "*"}'
        for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', text)
        if (words := re.findall(r"[^\W_]+", spaced(phrase or word)))
    ]
    if not terms:
        raise Refusal("invalid", f"{text[:80]!r} has no word to search for. Give letters or digits.")
    return " ".join(terms)
