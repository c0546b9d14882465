"""Which cells a backlog starts next, and why it passes over others."""

from collections.abc import Iterator
from itertools import product

from hive.cells.blockers import self_and_ancestors, why_not_ready
from hive.cells.cell import CLOSED, OPEN, State
from hive.cells.changes import catch_up_with_time
from hive.cells.index import load
from hive.cells.listing import field_filters
from hive.errors import Refusal
from hive.tools import owner_of, stackable
from mail.paths import Paths
from swarm.backlog import bids
from swarm.model.backlog import BacklogOptions
from swarm.records.authors import Authors
from swarm.records.own_cell import is_made_by_a_run, unclosed_children
from swarm.records.record import Record

_HAS_CHILD = f"EXISTS (SELECT 1 FROM cells AS child WHERE parent_id = cells.id AND stage < {CLOSED})"


class Chooser:
    def __init__(self, record: Record, options: BacklogOptions, claimant: str) -> None:
        self.store = record.store
        self.options = options
        self.claimant = claimant
        self.authors = Authors(record.store)
        self.paths = Paths(record.repo)

    def candidates(self) -> Iterator[State]:
        """Most urgent first, then oldest. One is in memory at a time."""
        store = self.store
        catch_up_with_time(store)
        stacked = [cell["id"] for cell in stackable(store)] if self.options.pr else []
        tests, values = field_filters(store, None, self.options.label, None)
        # A parent may wait only for what its last run left behind.
        may_start = f"(ready_at = 0 OR id IN ({', '.join('?' * len(stacked))}) OR {_HAS_CHILD})"
        where = " AND ".join([f"stage = {OPEN}", "issue_type != 'epic'", may_start, *tests])
        query = f"SELECT id FROM cells WHERE {where} ORDER BY priority, born"
        for (id,) in store.db.execute(query, (*stacked, *values)).fetchall():
            if cell := self.if_ready(id):
                yield cell

    def if_ready(self, id: str) -> State | None:
        store, label = self.store, (self.options.label or "").strip().lower()
        cell = load(store.db, id)
        if cell is None or cell["status"] != "open" or cell.get("assignee") or owner_of(store, id):
            return None
        is_ready = (
            (not label or label in map(str.lower, cell.get("labels", ())))
            and not why_not_ready(store, cell, ignore_children=True, stacking=self.options.pr)
            and not is_made_by_a_run(store, id)
            and all(is_made_by_a_run(store, child["id"]) for child in unclosed_children(store, id))
        )
        return cell if is_ready else None

    def why_anothers(self, cell: State) -> str:
        if rivals := bids.bidders(self.store, cell["id"]) - {self.claimant}:
            return f"{min(rivals)}, in another clone, is about to claim it."
        for above in self_and_ancestors(self.store, cell):
            if above["status"] == "in_progress" and above.get("assignee"):
                return f"{above['assignee']} has claimed its ancestor {above['id']}."
        return ""

    def shares_files(self, cell: State, others: list[str]) -> bool:
        """Such a cell is better started from the other's result than merged with it."""
        theirs = [file for id in others for file in (load(self.store.db, id) or {}).get("files", ())]
        try:
            pairs = product(*(map(self.paths.in_git, files) for files in (cell.get("files", ()), theirs)))
            return any(self.paths.overlap(*pair) for pair in pairs)
        except Refusal:  # the run of the cell with the unusable path says so
            return False
