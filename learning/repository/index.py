"""A local index of the tracked files and the recent history. It is a cache: deleting it loses nothing."""

import hashlib
import json
import re
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from hive.database import BUSY_SECONDS, is_damage, transaction
from hive.git import try_git
from hive.repo import Repo
from learning.words import searchable

Answer = TypeVar("Answer")

MAX_COMMITS = 10_000
MAX_FILES_IN_COMMIT = 30  # a larger one is a reformat or a move, which says nothing about what goes together
MAX_FILE_BYTES = 200_000
SECONDS = 2.0  # for each of history, paths and contents; what is left over is read by the next call

# In a partial clone, git would otherwise download whatever we ask about.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_TABLES = """
CREATE TABLE IF NOT EXISTS state (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS commits (id INTEGER PRIMARY KEY, sha TEXT, paths TEXT);
CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path TEXT, blob TEXT, is_read INTEGER);
CREATE TABLE IF NOT EXISTS activity (path TEXT PRIMARY KEY, commits TEXT, age INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS subjects USING fts5 (words, tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS paths USING fts5 (name, folders, tokenize = 'porter unicode61');
CREATE VIRTUAL TABLE IF NOT EXISTS contents USING fts5 (words, tokenize = 'porter unicode61')
"""


class Index:
    def __init__(self, repo: Repo, db: sqlite3.Connection) -> None:
        self.repo = repo
        self.db = db

    def history(self) -> list[int]:
        """The ids of the commits behind HEAD, newest first."""
        return self._get("history") or []

    def paths_of(self, commits: list[int]) -> dict[int, list[str]]:
        query = "SELECT id, paths FROM commits WHERE id IN (SELECT value FROM json_each(?)) AND paths != ''"
        return {number: paths.split("\0") for number, paths in self.db.execute(query, (json.dumps(commits),))}

    def commits_of(self, path: str) -> list[int]:
        """The commits that changed a file, newest first."""
        row = self.db.execute("SELECT commits FROM activity WHERE path = ?", (path,)).fetchone()
        return list(json.loads(row[0])) if row else []

    def ages(self) -> dict[str, int]:
        """For each tracked file with a history, how many commits ago it last changed."""
        return dict(self.db.execute("SELECT path, age FROM files JOIN activity USING (path)"))

    def update_history(self) -> None:
        head = self._git("rev-parse", "--quiet", "--verify", "HEAD^{commit}").strip()
        shallow = self.repo.common_dir / "shallow"  # deepening a clone adds history under the same HEAD
        version = [head, shallow.exists() and shallow.stat().st_mtime_ns]
        if version == self._get("head"):
            return
        wanted = self._git("rev-list", "--no-merges", f"-{MAX_COMMITS}", head, "--").split() if head else []
        known = dict(self.db.execute("SELECT sha, id FROM commits"))
        for sha in known.keys() - set(wanted):
            self.db.execute("DELETE FROM commits WHERE id = ?", (known[sha],))
            self.db.execute("DELETE FROM subjects WHERE rowid = ?", (known[sha],))
        missing = [sha for sha in wanted if sha not in known]
        for batch in _while_time_lasts(missing, 250):
            known |= self._read_commits(batch)
        history = [known[sha] for sha in wanted if sha in known]
        self._set("history", history)
        self._set("head", version if len(history) == len(wanted) else None)
        self._count_activity(history)

    def _read_commits(self, shas: list[str]) -> dict[str, int]:
        # Finding renames would need the files' contents, which a blobless clone lacks.
        options = ("--no-walk", "--stdin", "--no-renames", "--no-show-signature", "--name-only", "-z")
        log = self._git("log", *options, "--format=%x00%x01%H %s", stdin="\n".join(shas))
        read = {}
        for entry in log.split("\0\x01")[1:]:
            heading, _, listed = entry.partition("\0")
            sha, _, subject = heading.partition(" ")
            read[sha] = (subject, [path for path in listed.removeprefix("\n").split("\0") if _usable(path)])
        added = {}
        for sha in shas:
            subject, paths = read.get(sha, ("", []))
            paths = paths if len(paths) <= MAX_FILES_IN_COMMIT else []
            cursor = self.db.execute(
                "INSERT INTO commits (sha, paths) VALUES (?, ?)", (sha, "\0".join(paths))
            )
            added[sha] = cursor.lastrowid or 0
            if paths:
                row = (added[sha], searchable(subject[:500]))
                self.db.execute("INSERT INTO subjects (rowid, words) VALUES (?, ?)", row)
        return added

    def _count_activity(self, history: list[int]) -> None:
        paths = self.paths_of(history)
        ages: dict[str, list[int]] = defaultdict(list)
        for age, commit in enumerate(history):
            for path in paths.get(commit, ()):
                ages[path].append(age)
        rows = ((path, json.dumps([history[age] for age in found]), found[0]) for path, found in ages.items())
        self.db.execute("DELETE FROM activity")
        self.db.executemany("INSERT INTO activity VALUES (?, ?, ?)", rows)

    def update_paths(self) -> None:
        listing = self._git("ls-files", "--stage", "-z")
        version = hashlib.sha256(listing.encode(errors="replace")).hexdigest()
        if version == self._get("listing"):
            return
        # A mode that starts with 100 is a plain file's, and not a link's or a submodule's.
        entries = (entry.partition("\t") for entry in listing.split("\0") if entry.startswith("100"))
        wanted = {path: info.split()[1] for info, _, path in entries if _usable(path)}
        for number, path, blob in self.db.execute("SELECT id, path, blob FROM files").fetchall():
            if wanted.get(path) == blob:
                del wanted[path]
                continue
            for table in ("files", "paths", "contents"):
                self.db.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,))
        for batch in _while_time_lasts(list(wanted), 1000):
            for path in batch:
                cursor = self.db.execute(
                    "INSERT INTO files (path, blob) VALUES (?, ?)", (path, wanted.pop(path))
                )
                folders, _, name = path.rpartition("/")
                row = (cursor.lastrowid, searchable(name), searchable(folders))
                self.db.execute("INSERT INTO paths (rowid, name, folders) VALUES (?, ?, ?)", row)
        self._set("listing", None if wanted else version)

    def update_contents(self) -> None:
        unread = "SELECT id, path FROM files NATURAL LEFT JOIN activity WHERE is_read IS NULL"
        for batch in _while_time_lasts(self.db.execute(f"{unread} ORDER BY age NULLS LAST").fetchall(), 10):
            for number, path in batch:
                row = (number, _vocabulary(opening_of(self.repo.root / path)))
                self.db.execute("INSERT INTO contents (rowid, words) VALUES (?, ?)", row)
                self.db.execute("UPDATE files SET is_read = 1 WHERE id = ?", (number,))

    def _git(self, *args: str, stdin: str = "") -> str:
        """What git could tell. A failure, as in a bare or a treeless clone, only means less to go on."""
        return try_git(self.repo.root, *args, stdin=stdin, env=OFFLINE).stdout

    def _get(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return row and json.loads(row[0])

    def _set(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO state VALUES (?, ?)", (name, json.dumps(value)))


def with_index(repo: Repo, use: Callable[[Index], Answer], *, contents: bool) -> Answer:
    """Call `use` with the index, which stays up to date with this worktree until it returns."""
    path = repo.state_dir / "repository-1.db"  # apart from the hive's, whose writers must not wait for us

    def ask() -> Answer:
        with (
            closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as db,
            transaction(db),
        ):
            for statement in _TABLES.split(";"):
                db.execute(statement)
            index = Index(repo, db)
            index.update_history()
            index.update_paths()
            if contents:
                index.update_contents()
            return use(index)

    try:
        return ask()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    path.unlink(missing_ok=True)
    return ask()


def _while_time_lasts(items: list[Any], size: int) -> Iterator[list[Any]]:
    deadline = time.monotonic() + SECONDS
    for start in range(0, len(items), size):
        yield items[start : start + size]
        if time.monotonic() > deadline:
            return


def _vocabulary(text: str) -> str:
    """A file's words. Counting each name up to three times keeps the index small and loses little."""
    names = Counter(re.findall(r"\w{2,60}", text))
    return "".join(_spelled_out(name) * min(count, 3) for name, count in names.items())


@lru_cache(50_000)
def _spelled_out(name: str) -> str:
    return searchable(name) + " "


def _usable(path: str) -> bool:
    """A name that is not UTF-8 has surrogates, which are not printable."""
    return bool(path) and path.isprintable()


def opening_of(path: Path) -> str:
    """The start of a text file; nothing for a binary one, or one that is not checked out."""
    try:
        if path.is_symlink() or not path.is_file():
            return ""
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES)
    except OSError:
        return ""
    return text_in(data)


def text_in(data: bytes) -> str:
    return "" if b"\0" in data else data.decode(errors="replace")
