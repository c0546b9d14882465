"""The tools that look through read and unread mail alike."""

from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.words import spaced
from mail import agents
from mail.messages import records
from mail.messages.records import HEADER, LAST_ID, MAX_LISTED, VISIBLE
from mail.schema import tables
from mail.wording import frame_for

PAGE = 20
MAX_PAGE = 100
MAX_QUERY = 1_000
THREAD_PAGE = 10
EXCERPT = 1_000


@tool("mail search", "all", acts=True, positional=("query",))
def swarmmail_search(
    session: Session,
    query: str = "",
    sender: str | None = None,
    thread_id: str | None = None,
    limit: int = PAGE,
    cursor: str | None = None,
) -> Result:
    """Find mail, read or not, newest first.

    An agent finds what it sent or received. You find everything.

    Args:
        query: Words that the subject and body must hold. Leave it out to list all mail.
        sender: Only mail from this name.
        thread_id: Only this thread.
        limit: How many headers.
        cursor: The `next` of the page before.
    Example:
        swarm mail search "schema"
    """
    require_text("query", query, MAX_QUERY, blank=True)
    require_range("limit", limit, 1, MAX_PAGE)
    # In quotes, a word is text to the index and never an operator.
    phrases = (spaced(word).replace('"', '""') for word in query.replace("\0", " ").split())
    words = " ".join(f'"{phrase}"' for phrase in phrases)
    source, order = "mail_messages m", "m.id"
    if words:
        records.index_words(session.store)
        source, order = "mail_words(:words) w JOIN mail_messages m ON m.id = w.rowid", "w.rowid"
    wanted = [VISIBLE, f"{order} < :before"]
    if sender:
        wanted.append("m.sender = :sender")
    if thread_id:
        wanted.append("m.thread_id = :thread")
    given = records.viewer(session, agents.check_in(session))
    given |= {"words": words, "sender": sender, "thread": thread_id, "limit": limit + 1}
    rows = tables(session.store).execute(
        f"SELECT {HEADER} FROM {source} WHERE {' AND '.join(wanted)} ORDER BY {order} DESC LIMIT :limit",
        given | {"before": records.position(cursor) or LAST_ID},
    )
    return records.page(rows.fetchall(), limit) | frame_for(session)


@tool("mail thread", "all", acts=True)
def swarmmail_thread(session: Session, thread_id: str, cursor: str | None = None) -> Result:
    """A thread in order, with the start of each body. Marks nothing read.

    Args:
        thread_id: From any of its messages.
        cursor: The `next` of the page before.
    Example:
        swarm mail thread thread-1
    """
    query = f"""SELECT {HEADER}, substr(body, 1, {EXCERPT + 1}) AS body FROM mail_messages m
        WHERE thread_id = :thread AND id > :after AND {VISIBLE} ORDER BY id LIMIT {THREAD_PAGE + 1}"""
    given = records.viewer(session, agents.check_in(session))
    given |= {"thread": thread_id, "after": records.position(cursor)}
    rows = tables(session.store).execute(query, given).fetchall()
    if not rows and not cursor:
        raise Refusal("not_found", f"You have no mail in thread {thread_id[:80]!r}. Try `swarm mail search`.")
    found = records.page(rows, THREAD_PAGE)
    for shown, row in zip(found["messages"], rows, strict=False):
        rest = f"… (read message {row['id']} for the rest)" if len(row["body"]) > EXCERPT else ""
        shown["body"] = row["body"][:EXCERPT] + rest
    return frame_for(session) | found


@tool("mail pending", "all", acts=True)
def swarmmail_pending(session: Session, cursor: str | None = None) -> Result:
    """Messages that still await an acknowledgement, and from whom.

    Args:
        cursor: The `next` of the page before.
    Example:
        swarm mail pending
    """
    query = f"""SELECT {HEADER} FROM mail_deliveries d INDEXED BY mail_owed
        JOIN mail_messages m ON m.id = d.message_id
        WHERE owes_ack AND message_id < :before AND (:person OR :name IN (m.sender, recipient))
        GROUP BY message_id ORDER BY message_id DESC LIMIT {PAGE + 1}"""
    given = records.viewer(session, agents.check_in(session))
    given["before"] = records.position(cursor) or LAST_ID
    found = records.page(tables(session.store).execute(query, given).fetchall(), PAGE)
    for shown in found["messages"]:
        received = records.deliveries(session.store, shown["id"])
        shown["awaiting_ack"] = [row["recipient"] for row in received if row["owes_ack"]][:MAX_LISTED]
    return found | frame_for(session)
