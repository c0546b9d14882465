"""The signs that a task will touch a file. Each is a number from 0 to 1, per file."""

import heapq
import math
import re
from collections import defaultdict

from learning.outcomes.shape import is_test
from learning.repository.index import Index
from learning.words import any_of, keywords, words

Signal = dict[str, float]

PER_SIGNAL = 60  # how many files each signal nominates
SIMILAR_COMMITS = 40
COMMITS_PER_WORD = 100


class Signals:
    def __init__(self, index: Index, task: str) -> None:
        self.index = index
        self.task = task
        self.terms = keywords(task)
        self.ages = {commit: age for age, commit in enumerate(index.history())}
        query = "SELECT id, path, size, age, hot, warm, usual FROM files LEFT JOIN activity USING (path)"
        rows = index.db.execute(query).fetchall()
        self.paths: dict[int, str] = {row[0]: row[1] for row in rows}
        self.facts = {row[1]: row[2:] for row in rows}

    def features(self) -> dict[str, dict[str, float]]:
        """Every file that some signal nominates, with all its signals."""
        signals = self._activity() | {"named": self._named()}
        if self.terms:
            signals |= self._history() | self._text()
        nominated = {path for signal in signals.values() for path in self._best(signal)}
        found = {}
        for path in nominated:
            size, age, *_ = self.facts[path]
            found[path] = {name: signal.get(path, 0.0) for name, signal in signals.items()} | {
                "fresh": 0 if age is None else 1 / (1 + age),
                "size": (size or 0) / 200_000,
                "test": float(is_test(path)),
            }
        return found

    def following(self, likely: Signal) -> dict[str, Signal]:
        """What the likeliest files bring with them: files that changed together, and namesakes."""
        together: Signal = defaultdict(float)
        namesake: Signal = defaultdict(float)
        neighbour: Signal = defaultdict(float)
        for leader in self._best(likely, 8):
            commits = self.index.paths_of(self.index.commits_of(leader)[:40]).values()
            for paths in commits:
                for path in paths:
                    together[path] += (path != leader) * likely[leader] / (len(commits) + 1)
            stem, folder = _stem(leader), leader.rpartition("/")[0]
            for path in likely:
                if path != leader:
                    namesake[path] += (_stem(path) == stem) * likely[leader]
                    neighbour[path] += (path.rpartition("/")[0] == folder) * likely[leader]
        return {"together": together, "namesake": namesake, "neighbour": neighbour}

    def _best(self, signal: Signal, most: int = PER_SIGNAL) -> list[str]:
        present = (path for path, value in signal.items() if value and path in self.facts)
        return heapq.nlargest(most, present, key=lambda path: (signal[path], path))

    def _activity(self) -> dict[str, Signal]:
        return {
            name: {path: facts[column] for path, facts in self.facts.items() if facts[column]}
            for column, name in enumerate(("hot", "warm", "usual"), 2)
        }

    def _named(self) -> Signal:
        """Files that the task spells out, by path or by name."""
        found: Signal = {}
        spelled = {name.strip("./") for name in re.findall(r"[\w./-]+", self.task[:4000].lower())}
        for name in sorted(name for name in spelled if "." in name or "/" in name)[:30]:
            matches = [path for path in self.facts if f"/{path.lower().lstrip('.')}".endswith(f"/{name}")]
            found |= {path: max(found.get(path, 0), 1 / len(matches)) for path in matches}
        return found

    def _history(self) -> dict[str, Signal]:
        """What was changed by commits with similar subjects, and by those that share single words."""
        similar: Signal = defaultdict(float)
        ranked = self._search("subjects", any_of(self.terms), 4 * SIMILAR_COMMITS)
        votes = {commit: score**2 * self._recency(commit) for commit, score in ranked.items()}
        closest = heapq.nlargest(SIMILAR_COMMITS, votes, key=votes.__getitem__)
        total = sum(votes[commit] for commit in closest)
        for commit, paths in self.index.paths_of(closest).items():
            for path in paths:
                similar[path] += votes[commit] / total / math.sqrt(len(paths))

        by_word: Signal = defaultdict(float)
        best_word: Signal = defaultdict(float)
        for term in self.terms:
            commits = heapq.nsmallest(
                COMMITS_PER_WORD, self._matches("subjects", term), self.ages.__getitem__
            )
            total = sum(map(self._recency, commits)) + 0.5
            shares: Signal = defaultdict(float)
            for commit, paths in self.index.paths_of(commits).items():
                weight = self._recency(commit) / total / len(paths) ** 0.25
                for path in paths:
                    shares[path] += weight
            for path, share in shares.items():
                by_word[path] += share / len(self.terms)
                best_word[path] = max(best_word[path], share)
        return {"similar": similar, "by_word": by_word, "best_word": best_word}

    def _text(self) -> dict[str, Signal]:
        found = {}
        for name, table, column in (
            ("name", "paths", "name"),
            ("folder", "paths", "folders"),
            ("defines", "contents", "defined"),
            ("mentions", "contents", "words"),
        ):
            # A word that few files hold points at each of them.
            rare: Signal = defaultdict(float)
            for term in self.terms:
                files = self._matches(table, term, column)
                for number in files if len(files) <= 500 else ():
                    path = self.paths[number]
                    rare[path] = 1 - (1 - rare[path]) * (1 - 0.9 / len(files))
            found[name] = rare
        ranked = self._search("contents", any_of(self.terms), 300)
        found["content"] = {self.paths[number]: score**2 for number, score in ranked.items()}
        terms = set(self.terms)
        found["whole_name"] = {path: 1.0 for path in self._best(found["name"]) if _stem(path) in terms}
        return found

    def _recency(self, commit: int) -> float:
        return 1 / (1 + self.ages[commit] / 150)

    def _matches(self, table: str, term: str, column: str = "words") -> list[int]:
        query = f"SELECT rowid FROM {table} WHERE {column} MATCH ?"
        return [number for (number,) in self.index.db.execute(query, (any_of([term]),))]

    def _search(self, table: str, match: str, most: int) -> dict[int, float]:
        """BM25 scores, as shares of the best."""
        query = f"SELECT rowid, rank FROM {table} WHERE {table} MATCH ? ORDER BY rank LIMIT ?"
        rows = self.index.db.execute(query, (match, most)).fetchall()
        return {number: rank / rows[0][1] for number, rank in rows}


def _stem(path: str) -> str:
    """The name that a file shares with its test."""
    name = path.rpartition("/")[2].lstrip(".").partition(".")[0]
    return "".join(words(re.sub(r"(?i)^tests?[_-]?|[_-]?(?:tests?|spec)$", "", name))[-1:]) or name
