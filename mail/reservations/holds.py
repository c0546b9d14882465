"""Stored holds, and which of them stand in a request's way."""

import json
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize
from weakref import WeakKeyDictionary

from hive.store import Store
from hive.times import iso_seconds
from mail.paths import Paths
from mail.schema import tables
from mail.wording import quoted

MAX_NAMED = 5  # holders in one refusal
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
        return shown | {"reason": self.reason, "expires_at": iso_seconds(self.expires_at)}

    def describe(self) -> str:
        why = f" for {quoted(self.reason, 120)}" if self.reason else ""
        kind = "holds" if self.exclusive else "shares"
        return f"{self.agent} {kind} {self.pattern}{why} until {iso_seconds(self.expires_at)}"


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
    prefix = _indexed(paths_of(store).prefix_of(hold.pattern))
    tables(store).execute(
        """INSERT INTO mail_holds (agent, pattern, exclusive, reason, expires_at, prefix)
        VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET exclusive = excluded.exclusive,
        expires_at = excluded.expires_at, reason = coalesce(nullif(excluded.reason, ''), reason)""",
        (*hold._replace(reason=hold.reason and store.secrets.mask(hold.reason)), prefix),
    )


def drop(store: Store, ended: list[Hold]) -> None:
    tables(store).executemany(
        "DELETE FROM mail_holds WHERE agent = ? AND pattern = ?", [h[:2] for h in ended]
    )


def overlapping(store: Store, pattern: str) -> Iterator[tuple[Hold, str]]:
    """Each live hold that shares a path with a normalised pattern, and such a path."""
    paths = paths_of(store)
    for hold in near(store, paths.prefix_of(pattern)):
        if example := paths.overlap(pattern, hold.pattern):
            yield hold, example


def near(store: Store, prefix: str) -> list[Hold]:
    """The live holds whose prefix starts, or starts with, this one. No others can share a path with it."""
    prefix = _indexed(prefix)
    shorter = [prefix[:length] for length in range(len(prefix))]
    rows = tables(store).execute(
        f"""{SELECT} WHERE prefix IN (SELECT value FROM json_each(:shorter)) AND +expires_at > :now
        UNION ALL
        {SELECT} WHERE prefix BETWEEN :prefix AND :prefix || char(1114111) AND +expires_at > :now""",
        {"shorter": json.dumps(shorter), "prefix": prefix, "now": store.now()},
    )
    return [Hold(*row) for row in rows]


def _indexed(prefix: str) -> str:
    """In one case whatever git says, and in UTF-8 whatever bytes a file's name holds."""
    return normalize("NFC", prefix).casefold().encode(errors="replace").decode()
