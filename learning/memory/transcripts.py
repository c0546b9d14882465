"""Reading the conversations that agent clients keep: what people and models said, without tool output."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hive.jsonl import MAX_LINE
from hive.times import iso_seconds
from learning import fields
from learning.times import LATEST

MAX_CHARACTERS = 50_000
_TURNS = ("user", "assistant", "response_item")  # other rows repeat these, or are bookkeeping
# What clients put in the user's mouth.
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md",
    "<system-reminder>",
    "<local-command",
)

# For each version of OpenCode: its table of sessions, the table that holds their text, and how to read one.
# A row that is not JSON is left out, as is such a line of the other clients' files.
_OPENCODE_LAYOUTS = (
    (
        "session",
        "part",
        "SELECT json_extract(message.data, '$.role'), part.time_created, json_extract(part.data, '$.text')"
        " FROM part JOIN message ON message.id = message_id WHERE part.session_id = ?"
        " AND json_valid(part.data) AND json_valid(message.data)"
        " AND json_extract(part.data, '$.type') = 'text' AND json_extract(part.data, '$.synthetic') IS NOT 1"
        " ORDER BY part.time_created",
    ),
    (
        "session_v2",
        "session_message",
        "SELECT message.type, time_created, json_extract(coalesce(part.value, data), '$.text')"
        " FROM session_message AS message"
        " LEFT JOIN json_each(iif(json_valid(data), data, '{}'), '$.content') AS part ON part.type = 'object'"
        " WHERE session_id = ? AND json_valid(data)"
        " AND coalesce(json_extract(part.value, '$.type'), 'text') = 'text'"
        " AND message.type IN ('user', 'assistant') ORDER BY seq, part.key",
    ),
)


class Message(NamedTuple):
    role: str
    at: str
    text: str


class Transcript(NamedTuple):
    id: str  # what the client resumes it by
    source: str
    folder: str  # where the client was working
    version: str  # changes when the conversation does
    read: Callable[[], Iterator[Message]]


def claude() -> Iterator[Transcript]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    for path in sorted(home.glob("projects/*/*.jsonl")):
        folder = next((row["cwd"] for row in islice(_rows(path), 200) if "cwd" in row), "")
        yield _in_file(path, path.stem, folder, "message")


def codex() -> Iterator[Transcript]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    for path in sorted(home.glob("*sessions/**/rollout-*.jsonl")):
        about = next(_rows(path), {}).get("payload")
        if isinstance(about, dict):
            yield _in_file(path, about.get("id"), about.get("cwd"), "payload")


def opencode() -> Iterator[Transcript]:
    path = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode/opencode.db"
    if not path.is_file():
        return
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
        db.text_factory = partial(bytes.decode, errors="replace")  # a text may end in half an emoji
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        found: dict[str, Transcript] = {}  # Version 2 takes over the conversations of version 1.
        for sessions, texts, query in _OPENCODE_LAYOUTS:
            latest = f"SELECT count(*) || ' ' || total(time_updated) FROM {texts} WHERE session_id = s.id"
            listing = f"SELECT id, directory, ({latest}) FROM {sessions} AS s"
            for name, folder, version in db.execute(listing).fetchall() if sessions in tables else ():
                id, read = fields.text(name), partial(_from_database, db, query, name)
                found[id] = Transcript(id, id, fields.text(folder, 4096), version, read)
        yield from found.values()


CLIENTS = {"claude": claude, "codex": codex, "opencode": opencode}


def _in_file(path: Path, name: Any, folder: Any, key: str) -> Transcript:
    found = path.stat()
    version = f"{found.st_mtime_ns} {found.st_size}"
    return Transcript(
        fields.text(name), str(path), fields.text(folder, 4096), version, partial(_from_file, path, key)
    )


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line in iter(partial(lines.readline, MAX_LINE), ""):  # the pieces of a longer one are not JSON
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):  # a live client may be halfway through the line
                continue
            if isinstance(row, dict):
                yield row


def _from_file(path: Path, key: str) -> Iterator[Message]:
    for row in _rows(path):
        message = row.get(key)
        if isinstance(message, dict) and row.get("type") in _TURNS and not row.get("isMeta"):
            content = message.get("content")
            for part in content if isinstance(content, list) else [{"text": content}]:
                if isinstance(part, dict):
                    yield from _said(message.get("role"), fields.text(row.get("timestamp")), part.get("text"))


def _from_database(db: sqlite3.Connection, query: str, session: str) -> Iterator[Message]:
    for role, milliseconds, text in db.execute(query, (session,)):
        yield from _said(role, iso_seconds((fields.number(milliseconds, LATEST * 1000) or 0) / 1000), text)


def _said(role: Any, at: str, value: Any) -> Iterator[Message]:
    text = fields.text(value, MAX_CHARACTERS).strip()
    if role in ("user", "assistant") and text and not text.startswith(_INJECTED):
        yield Message(role, at, text)
