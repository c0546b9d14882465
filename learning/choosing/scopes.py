"""Which files plans tend to leave out or fight over, and so which files a subtask is likely to need."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hive.store import Store
from learning.outcomes.ledger import ledger
from learning.repository.index import Index, with_index
from learning.repository.sharing import MAX_CANDIDATES, only_added_to
from learning.settings import Settings

WINDOW = 200  # subtasks, and conflicts
# What counts as once and as twice. The counts decay, and these let a lesson last for some months.
ONCE, TWICE = 0.5, 1.4
USUALLY = 0.5
# A file is a companion of another if it was in this many of that one's latest commits, and in this share.
LATEST_COMMITS, MIN_TOGETHER, MIN_SHARE = 60, 2, 0.1


@dataclass
class FileTrouble:
    """What one file has caused, in decayed counts of subtasks."""

    conflicts: float = 0
    missed: float = 0  # they had to change it, and their plans did not say so
    beside: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # their other files

    @property
    def weight(self) -> float:
        return self.conflicts + self.missed

    def describe(self) -> str:
        said = (
            [f"{max(round(self.conflicts), 1)} earlier subtask(s) met a merge conflict in it"]
            if self.conflicts
            else []
        )
        if self.missed:
            said.append(
                f"{max(round(self.missed), 1)} earlier subtask(s) needed it though their plans left it out"
            )
        return " and ".join(said) + "."


class Scopes:
    def __init__(self, store: Store, settings: Settings, as_of: float) -> None:
        self.store = store
        self.changed: dict[str, float] = defaultdict(float)  # how often each file was changed as planned
        self.misses = 0.0  # subtasks that needed more than their plans listed
        troubles: dict[str, FileTrouble] = defaultdict(FileTrouble)
        db, latest = ledger(store), f"WHERE at <= ? ORDER BY at DESC LIMIT {WINDOW}"
        for at, files, missed in db.execute(
            f"SELECT at, files, missed FROM learning_outcomes {latest}", (as_of,)
        ):
            weight, listed = settings.decay(as_of - at), json.loads(files)
            self.misses += weight * (missed != "[]")
            for path in listed:
                self.changed[path] += weight
            for path in json.loads(missed):
                troubles[path].missed += weight
                for other in listed:
                    troubles[path].beside[other] += weight
        query = f"SELECT path, max(at) FROM (SELECT * FROM learning_conflicts {latest}) GROUP BY path, cell"
        for path, at in db.execute(query, (as_of,)):
            troubles[path].conflicts += settings.decay(as_of - at)
        worst_first = sorted(troubles.items(), key=lambda item: (-round(item[1].weight, 2), item[0]))
        self.troubles = {path: trouble for path, trouble in worst_first if trouble.weight >= ONCE}

    def recurring(self) -> dict[str, FileTrouble]:
        """The files that a planner should know about, the worst first."""
        return {
            path: each
            for path, each in self.troubles.items()
            if each.conflicts >= ONCE or each.missed >= TWICE
        }

    def to_share(self) -> list[str]:
        """Those of them that changes only add to, so that every subtask can have them at once."""
        return only_added_to(self.store.repo, list(self.recurring())[:MAX_CANDIDATES])

    def to_add(self, listed: Collection[str]) -> list[str]:
        """The files that subtasks with one of these have usually needed too."""
        return [
            path
            for path, trouble in self.recurring().items()
            if any(
                count >= max(TWICE, USUALLY * self.changed[other])
                for other, count in trouble.beside.items()
                if other in listed
            )
        ]

    def companions(self, own: Sequence[str]) -> dict[str, str]:
        """The files that a change to these may well need, and why. Empty until plans have missed some."""
        if self.misses < TWICE:
            return {}
        found = with_index(self.store.repo, lambda index: _changed_with(index, own), contents=False)
        return found | {path: trouble.describe() for path, trouble in self.troubles.items() if trouble.missed}


def _changed_with(index: Index, own: Sequence[str]) -> dict[str, str]:
    found = {}
    for path in own[:20]:
        commits = index.commits_of(path)[:LATEST_COMMITS]
        together = Counter(other for paths in index.paths_of(commits).values() for other in paths)
        for other, count in together.items():
            if count >= max(MIN_TOGETHER, MIN_SHARE * len(commits)):
                found[other] = f"It changed in {count} of the latest {len(commits)} commits to {path}."
    return found
