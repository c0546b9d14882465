"""The signs that a task will touch a file. Each is a number from 0 to 1, per file."""

import heapq
import math
import re
from collections import defaultdict

from learning.repository.index import Index
from learning.words import any_of, keywords, words

Signal = dict[str, float]

SIMILAR_COMMITS = 40
COMMITS_PER_WORD = 100
COMMON = 500  # a word in this many files points at none


class Signals:
    def __init__(self, index: Index, task: str) -> None:
        self.index = index
        self.task = task
        self.terms = keywords(task)
        self.ages = {commit: age for age, commit in enumerate(index.history())}
        self.paths: dict[int, str] = dict(index.db.execute("SELECT id, path FROM files"))

    def read(self) -> dict[str, Signal]:
        """Every signal by name, over the files that are tracked now."""
        signals = {"recent": {path: 1 / (1 + age) for path, age in self.index.ages().items()}}
        signals["named"] = self._named()
        if self.terms:
            tracked = set(self.paths.values())
            for name, signal in self._history().items():
                signals[name] = {path: value for path, value in signal.items() if path in tracked}
            signals |= self._text()
        return signals

    def _named(self) -> Signal:
        """Files that the task spells out, by path or by name."""
        spelled = {name.strip("./") for name in re.findall(r"[\w./-]+", self.task[:4000].lower())}
        names = {name for name in spelled if "." in name or "/" in name}
        last_parts = tuple(name.rpartition("/")[2] for name in names)
        matches = defaultdict(list)
        for path in (path for path in self.paths.values() if path.lower().endswith(last_parts)):
            parts = path.lower().split("/")
            for ending in names & {"/".join(parts[at:]).lstrip(".") for at in range(len(parts))}:
                matches[ending].append(path)
        fewest_last = sorted(matches.values(), key=len, reverse=True)
        return {path: 1 / len(paths) for paths in fewest_last for path in paths}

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
            ("mentions", "contents", "words"),
        ):
            # A word that few files hold points at each of them.
            rare: Signal = defaultdict(float)
            for term in self.terms:
                files = self._matches(table, term, column, COMMON)
                for number in files if len(files) < COMMON else ():
                    path = self.paths[number]
                    rare[path] = 1 - (1 - rare[path]) * (1 - 0.9 / len(files))
            found[name] = rare
        ranked = self._search("contents", any_of(self.terms), 300)
        found["content"] = {self.paths[number]: score**2 for number, score in ranked.items()}
        terms = set(self.terms)
        found["whole_name"] = {path: 1.0 for path in found["name"] if _stem(path) in terms}
        return found

    def _recency(self, commit: int) -> float:
        return 1 / (1 + self.ages[commit] / 150)

    def _matches(self, table: str, term: str, column: str = "words", limit: int = -1) -> list[int]:
        query = f"SELECT rowid FROM {table} WHERE {column} MATCH ? LIMIT {limit}"
        return [number for (number,) in self.index.db.execute(query, (any_of([term]),))]

    def _search(self, table: str, match: str, limit: int) -> dict[int, float]:
        """BM25 scores, as shares of the best."""
        query = f"SELECT rowid, rank FROM {table} WHERE {table} MATCH ? ORDER BY rank LIMIT ?"
        rows = self.index.db.execute(query, (match, limit)).fetchall()
        return {number: rank / rows[0][1] for number, rank in rows}


def _stem(path: str) -> str:
    """The name that a file shares with its test."""
    name = path.rpartition("/")[2].lstrip(".").partition(".")[0]
    return "".join(words(re.sub(r"(?i)^tests?[_-]?|[_-]?(?:tests?|spec)$", "", name))[-1:]) or name
