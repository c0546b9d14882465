"""An index of past conversations about this project. It is local: never journalled or pushed."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from hive.credentials import scrub
from hive.database import BUSY_SECONDS, is_damage, transaction
from hive.errors import Refusal, require_range, require_text
from hive.git import git
from hive.repo import Repo
from hive.secrets import Secrets
from hive.session import Session
from hive.tool import Result, tool
from hive.words import clip
from learning.memory.transcripts import CLIENTS, Transcript
from learning.words import any_of, keywords, words

Client = Literal["claude", "codex", "opencode"]

_TABLES = """
CREATE TABLE IF NOT EXISTS conversations (source TEXT PRIMARY KEY, version TEXT, first INTEGER, last INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS messages USING fts5 (
    text, client UNINDEXED, conversation UNINDEXED, role UNINDEXED, at UNINDEXED,
    tokenize = 'porter unicode61')
"""


def _path(repo: Repo) -> Path:
    return repo.state_dir / "conversations.db"


@contextmanager
def _connect(repo: Repo) -> Iterator[sqlite3.Connection]:
    _path(repo).touch(0o600)  # as private as the transcripts that it copies
    try:
        with closing(sqlite3.connect(_path(repo), timeout=BUSY_SECONDS, isolation_level=None)) as db:
            db.executescript(_TABLES)
            yield db
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        step = "The user can run `swarm memory index --delete`, then `swarm memory index`."
        raise Refusal("storage", f"The index of conversations is damaged. {step}") from None


@tool("memory index", "people")
def conversations_index(session: Session, client: list[Client] | None = None, delete: bool = False) -> Result:
    """Index this project's past Claude Code, Codex and OpenCode conversations, on this machine only.

    Run it again to take in newer ones. Credentials are blanked out. `swarm memory recall` searches the index.

    Args:
        client: Only this client.
        delete: Delete the index instead.

    Example:
        swarm memory index
    """
    repo = session.store.repo
    if delete:
        _path(repo).unlink(missing_ok=True)
        return {"deleted": True}
    listed = git(repo.root, "worktree", "list", "--porcelain").split("\n")
    roots = [
        Path(line.removeprefix("worktree ")).resolve() for line in listed if line.startswith("worktree ")
    ]
    results = []
    with _connect(repo) as db:
        for name in client or CLIENTS:
            found, updated, problem = 0, 0, ""
            with transaction(db):
                try:
                    for transcript in CLIENTS[name]():
                        if _is_within(transcript.folder, roots):
                            found += 1
                            updated += _update(db, name, transcript, session.store.secrets)
                # The other clients can still be read. SQLite's words about a damaged file may not be UTF-8.
                except (OSError, sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    problem = f"Its history could not be read: {error}. Check that {name} can still open it."
            results.append({"client": name, "conversations": found, "updated": updated, "problem": problem})
    return {"clients": results}


def _is_within(folder: str, roots: list[Path]) -> bool:
    # Not Path.resolve, which fails on a loop of links.
    return (
        bool(folder) and "\0" not in folder and any(map(Path(os.path.realpath(folder)).is_relative_to, roots))
    )


def _update(db: sqlite3.Connection, client: str, transcript: Transcript, secrets: Secrets) -> bool:
    query = "SELECT version, first, last FROM conversations WHERE source = ?"
    version, *span = db.execute(query, (transcript.source,)).fetchone() or (None, 0, 0)
    if version == transcript.version:
        return False
    rows = [
        (scrub(secrets.mask(text)), client, transcript.id, role, at) for role, at, text in transcript.read()
    ]
    db.execute("DELETE FROM messages WHERE rowid BETWEEN ? AND ?", span)
    numbers = [db.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", row).lastrowid for row in rows]
    first, last = (numbers[0], numbers[-1]) if numbers else (0, 0)
    row = (transcript.source, transcript.version, first, last)
    db.execute("REPLACE INTO conversations VALUES (?, ?, ?, ?)", row)
    return True


@tool("memory recall", "all")
def conversations_find(session: Session, query: str, limit: int = 5, expand: bool = False) -> Result:
    """Search the past conversations that the user has indexed.

    Args:
        query: Words to look for.
        limit: The most results, up to 20.
        expand: Give up to 4,000 characters of each message, not just the match.

    Example:
        swarm memory recall "why we dropped the cache"
    """
    require_text("query", query, 20_000)
    require_range("limit", limit, 1, 20)
    if not _path(session.store.repo).exists():
        raise Refusal("not_ready", "No conversations are indexed. The user can run `swarm memory index`.")
    with _connect(session.store.repo) as db:
        rows = db.execute(
            "SELECT client, conversation, role, at, iif(?, text, snippet(messages, 0, '', '', '…', 40))"
            " FROM messages(?) ORDER BY rank LIMIT ?",
            (expand, any_of(keywords(query) or words(query)[:32] or [""]), limit + 1),
        ).fetchall()
    results = [
        {
            "client": client,
            "conversation": name,
            "role": role,
            "at": at,
            "text": clip(text, 4000 if expand else 400),
        }
        for client, name, role, at, text in rows[:limit]
    ]
    return {"results": results} | ({"more": "More match: raise limit or add words."} if rows[limit:] else {})
