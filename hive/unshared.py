"""The changes that only this clone has."""

from itertools import chain

from hive.cells.landing.noticing import notice_landings
from hive.journal import log, refs, segments
from hive.journal.remotes import sync_remotes
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool


class Unshared:
    """Compares the state branch with the sync remotes as of their last fetch or push. It uses no network.

    Asking again starts no process until a branch has moved, so a toolbar can keep one and poll it.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self.remote = ""  # where a sync would push, or ""
        self._fingerprint: list[str] = []
        self._segments: dict[str, list[str]] = {}  # operations' ids by blob

    def ids(self) -> list[str]:
        """Of the operations that a sync would push. There are none where there is no remote to push to."""
        self._compare()
        if not self.remote:
            return []
        unflushed = (id for (id,) in self.store.db.execute("SELECT id FROM unflushed"))
        return list(chain(unflushed, *self._segments.values()))

    def _compare(self) -> None:
        repo = self.store.repo
        local = log.fact(self.store.tables(), "base")
        fingerprint = [local, *refs.fingerprint(repo)]
        if fingerprint == self._fingerprint:
            return
        remotes, heads = sync_remotes(repo), refs.heads(repo)
        shared = {heads.remote.get(refs.tracking(name), "") for name in remotes.names} - {""}
        blobs: set[str] = set()
        if remotes.push and local and local not in shared:
            lacking = (segments.difference(repo, commit, local).added for commit in shared or [""])
            blobs = set.intersection(*(set(added.values()) for added in lacking))
        new = list(blobs - self._segments.keys())
        read = self._segments | dict(zip(new, map(_ids_in, segments.read(repo, new)), strict=True))
        self._segments = {blob: read[blob] for blob in blobs}
        self.remote, self._fingerprint = remotes.push, fingerprint


def _ids_in(segment: bytes) -> list[str]:
    """Every line that we write starts with its id, so none has to be parsed."""
    return [line.removeprefix('{"id":"').partition('"')[0] for line in segments.lines_of(segment)]


@tool("hive status", "people")
def hive_status(session: Session) -> Result:
    """Show the changes that have not been shared yet, and where a sync would push them.

    It uses no network, so it does not know what others have pushed since the last fetch.

    Example:
        swarm hive status
    """
    store = session.store
    notice_landings(session)
    unshared = Unshared(store)
    ids = sorted(unshared.ids(), reverse=True)
    result = {"remote": unshared.remote or None, "unshared": len(ids), "changes": store.describe(ids)}
    return result | ({"warnings": [store.branch_fault]} if store.branch_fault else {})
