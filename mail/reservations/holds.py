"""Stored holds, and which of them stand in a request's way."""

from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize
from weakref import WeakKeyDictionary

from hive.store import Store
from mail.paths import Paths
from mail.schema import tables
from mail.wording import iso, quoted

MOST_NAMED = 5  # holders in one refusal
SELECT = "SELECT agent, pattern, exclusive, reason, expires_at FROM mail_holds"

_paths: "WeakKeyDictionary[Store, Paths]" = WeakKeyDictionary()


class Hold(NamedTuple):
    agent: str
    pattern: str
    exclusive: bool
    reason: str
    expires_at: float

    def as_json(self) -> dict[str, object]:
        shown = {"holder": self.agent, "pattern": self.pattern, "exclusive": bool(self.exclusive)}
        return shown | {"reason": self.reason, "expires_at": iso(self.expires_at)}

    def describe(self) -> str:
        why = f" for {quoted(self.reason, 120)}" if self.reason else ""
        kind = "holds" if self.exclusive else "shares"
        return f"{self.agent} {kind} {self.pattern}{why} until {iso(self.expires_at)}"


def paths_of(store: Store) -> Paths:
    """One for the store's life, so that git is asked about case, and each pattern parsed, once."""
    if store not in _paths:
        _paths[store] = Paths(store.repo)
    return _paths[store]


def held_by(store: Store, name: str) -> list[Hold]:
    rows = tables(store).execute(f"{SELECT} WHERE agent = ? AND +expires_at > ?", (name, store.now()))
    return [Hold(*row) for row in rows]


def holds_of(store: Store, name: str) -> list[str]:
    """The patterns that an agent holds exclusively now."""
    return [hold.pattern for hold in held_by(store, name) if hold.exclusive]


def grant(store: Store, hold: Hold) -> None:
    """Store or renew a hold. A renewal without a reason keeps the old one."""
    folder = _indexed(paths_of(store).folder_of(hold.pattern))
    tables(store).execute(
        """INSERT INTO mail_holds (agent, pattern, exclusive, reason, expires_at, folder)
        VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET exclusive = excluded.exclusive,
        expires_at = excluded.expires_at, reason = coalesce(nullif(excluded.reason, ''), reason)""",
        (*hold, folder),
    )


def drop(store: Store, ended: list[Hold]) -> None:
    tables(store).executemany(
        "DELETE FROM mail_holds WHERE agent = ? AND pattern = ?", [h[:2] for h in ended]
    )


def overlapping(store: Store, pattern: str) -> Iterator[tuple[Hold, str]]:
    """Each live hold that shares a path with a normalised pattern, and such a path."""
    paths = paths_of(store)
    for hold in near(store, paths.folder_of(pattern)):
        if example := paths.overlap(pattern, hold.pattern):
            yield hold, example


def near(store: Store, folder: str) -> list[Hold]:
    """The live holds that start above, at or below a path that ends in a slash. No others can touch it."""
    folder = _indexed(folder)
    above = ["", *(folder[: at + 1] for at, character in enumerate(folder[:-1]) if character == "/")]
    rows = tables(store).execute(
        f"""{SELECT} WHERE (folder IN ({",".join("?" * len(above))}) OR folder BETWEEN ? AND ?)
        AND +expires_at > ?""",
        (*above, folder, folder + "\U0010ffff", store.now()),
    )
    return [Hold(*row) for row in rows]


def _indexed(folder: str) -> str:
    return normalize("NFC", folder).lower()  # whatever core.ignorecase says today or tomorrow
