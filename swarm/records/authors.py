"""Whether a cell that was made from a GitHub issue may start with no person's approval."""

from contextlib import suppress

from hive.cells.cell import State
from hive.errors import Refusal
from hive.github import GitHub
from hive.store import Store
from swarm.records import outsiders

REMEMBERED_SECONDS = 600
REQUEST_SECONDS = 20


class Authors:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._github: GitHub | None = None
        self._can_write: dict[str, bool] = {}
        self._expires = 0.0

    def needs_approval(self, cell: State) -> bool:
        """GitHub is asked, since a member or collaborator may only have read access.

        Where `gh` does not reach the issue's repository, the imported association has to do.
        """
        facts = outsiders.github_facts(cell)
        if facts is None or outsiders.is_approved(self.store, cell):
            return False
        author, github = str(facts.get("author") or ""), self._connection()
        if not (author and github and github.full_name.lower() == facts.get("repository")):
            return outsiders.is_by_outsider(cell)
        if author not in self._can_write:
            try:
                self._can_write[author] = github.can_write(author)
            except Refusal:
                self._can_write[author] = False
        return not self._can_write[author]

    def _connection(self) -> GitHub | None:
        if self.store.now() >= self._expires:
            self._expires, self._can_write = self.store.now() + REMEMBERED_SECONDS, {}
            with suppress(Refusal):  # after an outage the old connection stays, and lets nobody in
                self._github = GitHub(self.store.repo.root, seconds=REQUEST_SECONDS)
        return self._github
