"""Masking a text in the words of all stored runs, for a redaction."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hive.errors import Refusal
from hive.secrets import NO_SECRETS, Secrets
from hive.store import Store
from swarm.model.attempt import Attempt
from swarm.model.events import Event
from swarm.model.run import Run
from swarm.model.task import Task
from swarm.records.encoding import SCHEMA, dump, load

_COLUMNS: tuple[tuple[str, str, Any], ...] = (
    ("runs", "state", Run),
    ("run_tasks", "state", Task),
    ("run_attempts", "state", Attempt),
    ("run_events", "event", Event),
)


class _Redaction(Secrets):
    """So that a run is masked in the same fields as it is for a secret value."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._mask = mask

    def __bool__(self) -> bool:
        return True

    def mask(self, text: str) -> str:
        return self._mask(text)


def mask_runs(store: Store, mask: Callable[[str], str]) -> int:
    """Returns how many rows changed. Call it in a transaction in which SQL has `mask` as `masked`."""
    db, redaction = store.tables(SCHEMA), _Redaction(mask)
    changed = db.execute("UPDATE run_events SET text = masked(text) WHERE text != masked(text)").rowcount
    for table, column, kind in _COLUMNS:
        for row, text in db.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
            with suppress(Refusal):
                item = load(kind, text)
                if dump(item, NO_SECRETS) != (masked := dump(item, redaction)):
                    load(kind, masked)  # the text may be part of a fixed word, and the run must still open
                    db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (masked, row))
                    changed += 1
    if changed:  # a live runner then reads its run again
        db.execute("UPDATE runs SET revision = revision + 1")
    return changed
