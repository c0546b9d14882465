"""The tools for one's own mailbox."""

from hive.errors import Refusal, require_range
from hive.session import Session
from hive.tool import Result, tool
from mail import agents, waiting
from mail.messages import records
from mail.messages.records import MAX_LISTED
from mail.schema import tables
from mail.wording import frame_for

INBOX = 5


@tool("mail inbox", "worker", acts=True)
def swarmmail_inbox(
    session: Session, limit: int = INBOX, urgent_only: bool = False, cursor: str | None = None
) -> Result:
    """List unread mail.

    Headers only: the most important first, then the newest. A message stays here until it is read.

    Args:
        limit: How many headers, at most 5.
        urgent_only: Only urgent messages.
        cursor: The `next` of the page before.
    Example:
        swarm mail inbox
    """
    limit = min(limit, INBOX)
    require_range("limit", limit, 1, INBOX)
    store, name = session.store, agents.check_in(session)
    least = records.URGENT if urgent_only else records.LOW
    rows = records.unread(store, name, limit + 1, least=least, after=records.position(cursor))
    mailbox = agents.find(store, name)
    total = mailbox["urgent" if urgent_only else "unread"] if mailbox else 0
    return records.page(rows, limit) | {"total": total} | (frame_for(session) if rows else {})


@tool("mail wait", "worker", acts=True, slow=True, wait="timeout_seconds")
def swarmmail_wait(session: Session, timeout_seconds: float = 45) -> Result:
    """Wait for mail.

    Returns the inbox as soon as it holds anything, or with `timed_out` when the time is up.

    Args:
        timeout_seconds: How long to wait. Over MCP it is cut to 50, as clients drop a call after a minute.
    Example:
        swarm mail wait --timeout-seconds 1
    """
    require_range("timeout_seconds", timeout_seconds, 0, waiting.MAX_SECONDS)
    for _ in waiting.changes(session, timeout_seconds):
        if (inbox := swarmmail_inbox(session))["messages"]:
            return inbox
    return {"messages": [], "next": None, "total": 0, "timed_out": True}


@tool("mail read", "worker", acts=True)
def swarmmail_read_message(session: Session, message_id: int) -> Result:
    """Read a message.

    Marks the message read. For one that asks for acknowledgements, `awaiting_ack` says who still owes one.

    Args:
        message_id: An id from the inbox or a search.
    Example:
        swarm mail read 1
    """
    store, name = session.store, agents.check_in(session)
    message = records.load(session, name, message_id)
    received = records.deliveries(store, message_id)
    if any(row["recipient"] == name and row["read_at"] is None for row in received):
        records.mark_read(store, name, message_id)
    shown = records.header(message) | {"to": [row["recipient"] for row in received[:MAX_LISTED]]}
    if len(received) > MAX_LISTED:
        shown["recipients"] = len(received)
    if message["ack_required"]:
        shown["awaiting_ack"] = [row["recipient"] for row in received if row["owes_ack"]][:MAX_LISTED]
    return shown | frame_for(session) | {"body": message["body"]}


@tool("mail ack", "worker", acts=True)
def swarmmail_ack(session: Session, message_id: int) -> Result:
    """Acknowledge mail.

    Tells the sender that you have the message, and marks it read.

    Args:
        message_id: A message that you received.
    Example:
        swarm mail ack 1
    """
    store = session.store
    tables(store)
    with store.transaction():
        name = agents.check_in(session)
        records.load(session, name, message_id)
        if not records.acknowledge(store, name, message_id):
            raise Refusal(
                "invalid", f"Message {message_id} was not sent to {name}. Take an id from your inbox."
            )
    return {"acknowledged": message_id}
