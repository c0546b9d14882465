"""Agreeing with other clones on who starts a cell.

A claim alone cannot do that. Of two claims the earlier by the clock stands, and it may reach the remote after
the other has been acted on. So a backlog first records a bid, which changes no cell, and syncs. The remote
takes one push at a time, so of two bidders the later always sees the other's bid, and withdraws its own.
"""

import hashlib
import os

from hive.cells.index import FOREIGN_LEASE_SECONDS
from hive.cells.replay import CLAIM
from hive.journal.operation import from_line
from hive.repo import Repo
from hive.store import Store

BID, WITHDRAWAL = "backlog.bid", "backlog.withdrawal"


def claimant_of(repo: Repo) -> str:
    """This clone's name in the hive. Its path is part of it, since a copied clone has the same file."""
    path = repo.state_dir / "backlog.id"
    if not path.exists():
        path.write_text(os.urandom(16).hex())
    return "backlog-" + hashlib.sha256(path.read_bytes() + os.fsencode(repo.common_dir)).hexdigest()[:6]


def bidders(store: Store, cell: str) -> set[str]:
    """A bid ends with its withdrawal or its claim, or when the claim would have lapsed."""
    query = "SELECT line FROM operations WHERE target = ? AND +kind IN (?, ?, ?) ORDER BY id"
    lines = store.db.execute(query, (cell, BID, WITHDRAWAL, CLAIM))
    latest = {operation.actor: operation for operation in (from_line(line) for (line,) in lines)}
    return {
        name
        for name, operation in latest.items()
        if operation.kind == BID and abs(store.now() - operation.at) < FOREIGN_LEASE_SECONDS
    }


def open_bids(store: Store, claimant: str) -> list[str]:
    """The cells for which it has a bid, as after it was killed."""
    query = "SELECT DISTINCT target FROM operations WHERE kind = ? AND json_extract(line, '$.actor') = ?"
    cells = [cell for (cell,) in store.tables().execute(query, (BID, claimant))]
    return [cell for cell in cells if claimant in bidders(store, cell)]


def bid(store: Store, claimant: str, cells: list[str]) -> None:
    store.record_many((BID, cell, {}, claimant) for cell in cells)


def withdraw(store: Store, claimant: str, cells: list[str]) -> None:
    still = [cell for cell in cells if claimant in bidders(store, cell)]
    store.record_many((WITHDRAWAL, cell, {}, claimant) for cell in still)
