"""Who is calling, and on which project. Every tool takes a session as its first argument."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from hive.errors import Refusal
from hive.git import Folder
from hive.repo import Repo
from hive.store import Store


class Session:
    def __init__(self, store: Store, agent: str | None = None, *, fixed: bool = False) -> None:
        self.store = store
        self.agent = agent  # None: the person at the keyboard
        self.fixed = fixed  # the runner issued this name, so the caller cannot take another
        self.cancelled = threading.Event()  # set when the caller stops waiting for a slow tool

    @property
    def name(self) -> str:
        return self.agent or self.store.repo.user

    def require_own_claim(self, claimant: str | None, step: str) -> None:
        """For a caller with a token, which may claim a cell only for itself."""
        if claimant and claimant.strip().casefold() != self.name.casefold():
            said = f"Your token is {self.name}'s, and cannot claim a cell for another."
            raise Refusal("forbidden", f"{said} {step}")

    def acting_as(self, agent: str | None) -> "Session":
        if not agent or self.fixed:
            return self
        other = Session(self.store, agent)
        other.cancelled = self.cancelled
        return other


@contextmanager
def open_session(folder: Folder = ".", agent: str | None = None, *, fixed: bool = False) -> Iterator[Session]:
    """Open the repository that holds `folder`. Leaving the block commits the writes to the state branch."""
    store = Store(Repo.find(folder))
    try:
        store.refresh()
        yield Session(store, agent, fixed=fixed)
    finally:
        store.close()
