"""Stored messages, and how they are shown."""

import json
import sqlite3
from typing import Literal, get_args

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result
from mail.schema import tables

Importance = Literal["low", "normal", "high", "urgent"]
IMPORTANCE: tuple[str, ...] = get_args(Importance)  # stored as the index
LOW, NORMAL, URGENT = map(IMPORTANCE.index, ("low", "normal", "urgent"))

INDEX_EVERY = 50  # indexing one message at a time would be most of the cost of a send
MAX_LISTED = 20  # names in one reply
LAST_ID = 2**63 - 1
HEADER = "m.id, m.sender, m.subject, m.thread_id, m.importance, m.ack_required, m.sent_at"

# An agent sees what it sent or received; the person sees everything. Takes :name and :person.
VISIBLE = """(:person OR m.sender = :name OR EXISTS (
    SELECT 1 FROM mail_deliveries mine WHERE mine.message_id = m.id AND mine.recipient = :name))"""


def viewer(session: Session, name: str) -> dict[str, object]:
    return {"name": name, "person": not session.agent}


def post(store: Store, recipients: list[str], **message: object) -> tuple[int, str]:
    """Store a message and return its id and thread. Call it in a transaction."""
    db = tables(store)
    number = db.execute("SELECT coalesce(max(id), 0) + 1 FROM mail_messages").fetchone()[0]
    thread = str(message.get("thread_id") or f"thread-{number}")
    row = {"key": None, "ack_required": False, "addressed": json.dumps(recipients)} | message
    row |= {"id": number, "thread_id": thread, "sent_at": store.now()}
    row |= store.secrets.mask_data({"subject": row["subject"], "body": row["body"]})
    db.execute(
        """INSERT INTO mail_messages VALUES (:id, :sender, :addressed, :subject, :thread_id, :importance,
        :ack_required, :sent_at, :key, :body)""",
        row,
    )
    db.executemany(
        "INSERT INTO mail_deliveries (message_id, recipient, importance, owes_ack) VALUES (?, ?, ?, ?)",
        [(number, name, row["importance"], row["ack_required"]) for name in recipients],
    )
    if number % INDEX_EVERY == 0:
        index_words(store)
    return number, thread


def clear_word_index(store: Store) -> None:
    """For when messages have changed or gone. `index_words` fills it again."""
    store.db.execute("INSERT INTO mail_words (mail_words) VALUES ('delete-all')")


def index_words(store: Store) -> None:
    """Bring the search index up to date."""
    new = "FROM mail_messages WHERE id > (SELECT coalesce(max(id), 0) FROM mail_words_docsize)"
    if tables(store).execute(f"SELECT 1 {new}").fetchone():
        words = f"SELECT id, spaced(subject), spaced(body) {new}"
        store.db.execute(f"INSERT INTO mail_words (rowid, subject, body) {words}")


def load(session: Session, name: str, message_id: int) -> sqlite3.Row:
    query = f"SELECT * FROM mail_messages m WHERE id = :id AND {VISIBLE}"
    given = viewer(session, name) | {"id": max(0, min(message_id, LAST_ID))}
    row: sqlite3.Row | None = tables(session.store).execute(query, given).fetchone()
    if row is None:
        raise Refusal(
            "not_found", f"There is no message {message_id} to or from {name}. Take an id from your inbox."
        )
    return row


def deliveries(store: Store, message_id: int) -> list[sqlite3.Row]:
    return (
        tables(store).execute("SELECT * FROM mail_deliveries WHERE message_id = ?", (message_id,)).fetchall()
    )


def mark_read(store: Store, name: str, message_id: int) -> None:
    tables(store).execute(
        "UPDATE mail_deliveries SET read_at = ? WHERE message_id = ? AND recipient = ? AND read_at IS NULL",
        (store.now(), message_id, name),
    )


def acknowledge(store: Store, name: str, message_id: int) -> bool:
    """Also marks it read. False if the message was not sent to `name`."""
    done = tables(store).execute(
        """UPDATE mail_deliveries SET owes_ack = 0, acked_at = coalesce(acked_at, ?)
        WHERE message_id = ? AND recipient = ?""",
        (store.now(), message_id, name),
    )
    mark_read(store, name, message_id)
    return bool(done.rowcount)


def header(row: sqlite3.Row) -> Result:
    shown = {"id": row["id"], "from": row["sender"], "subject": row["subject"], "thread_id": row["thread_id"]}
    shown |= {"importance": IMPORTANCE[row["importance"]], "sent_at": iso_seconds(row["sent_at"])}
    return shown | ({"ack_required": True} if row["ack_required"] else {})


def unread(store: Store, name: str, limit: int, *, least: int = LOW, after: int = 0) -> list[sqlite3.Row]:
    """Unread headers: the most important first, then the newest. `after` is a message to start behind."""
    db = tables(store)
    start = after and db.execute("SELECT importance, id FROM mail_messages WHERE id = ?", (after,)).fetchone()
    return db.execute(
        f"""SELECT {HEADER} FROM mail_deliveries d JOIN mail_messages m ON m.id = d.message_id
        WHERE recipient = ? AND read_at IS NULL AND d.importance >= ? AND (d.importance, message_id) < (?, ?)
        ORDER BY d.importance DESC, message_id DESC LIMIT ?""",
        (name, least, *(start or (URGENT, LAST_ID)), limit),
    ).fetchall()


def newest_unread(store: Store, name: str, least: int) -> int:
    """The id of the latest unread message of at least this importance, or 0."""
    query = """SELECT max(message_id) FROM mail_deliveries
        WHERE recipient = ? AND read_at IS NULL AND importance = ?"""
    return max(
        tables(store).execute(query, (name, level)).fetchone()[0] or 0 for level in range(least, URGENT + 1)
    )


def position(cursor: str | None) -> int:
    """The id of the last message on the page before, or 0."""
    if not cursor:
        return 0
    if not (cursor.isdecimal() and len(cursor) < 19):
        raise Refusal("invalid", f"{cursor[:40]!r} is not a cursor. Pass the `next` of the page before.")
    return int(cursor)


def page(rows: list[sqlite3.Row], limit: int) -> Result:
    """Rows fetched with one to spare, as headers and a cursor."""
    more = len(rows) > limit
    return {
        "messages": [header(row) for row in rows[:limit]],
        "next": str(rows[limit - 1]["id"]) if more else None,
    }
