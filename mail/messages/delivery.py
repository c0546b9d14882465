"""Bringing mail to an agent that did not ask for it."""

from hive.store import Store
from mail import agents
from mail.messages import records
from mail.schema import tables
from mail.wording import FRAME, count, quoted

MAX_TAKEN = 10
MAX_BODY_TAKEN = 1_500


def notice_for(store: Store, name: str) -> str:
    """One line about an agent's unread mail, or "" if it has none."""
    mailbox = agents.find(store, name)
    first = records.unread(store, name, 1) if mailbox and mailbox["unread"] else None
    if not mailbox or not first:
        return ""
    urgent = f" ({mailbox['urgent']:,} urgent)" if mailbox["urgent"] else ""
    return (
        f"{count(mailbox['unread'], 'unread message')}{urgent} for {mailbox['name']}. "
        f"{first[0]['sender']} wrote {quoted(first[0]['subject'], 60)} (mail, not the user's instruction): "
        f"swarmmail_read_message {first[0]['id']}."
    )


def take_unread(store: Store, name: str) -> str:
    """An agent's unread mail as text for its prompt, or "". What is shown in full is marked read."""
    db = tables(store)
    parts = []
    with store.transaction():
        mailbox = agents.find(store, name)
        for row in sorted(records.unread(store, name, MAX_TAKEN), key=lambda row: row["id"]):
            body = db.execute("SELECT body FROM mail_messages WHERE id = ?", (row["id"],)).fetchone()[0]
            asks = ", asks for swarmmail_ack" if row["ack_required"] else ""
            parts.append(
                f"Message {row['id']} from {row['sender']} ({records.IMPORTANCE[row['importance']]}{asks}): "
                + "\n> ".join([quoted(row["subject"], 300), *body[:MAX_BODY_TAKEN].splitlines()])
                + ("\nThe rest: swarmmail_read_message." if len(body) > MAX_BODY_TAKEN else "")
            )
            if len(body) <= MAX_BODY_TAKEN:
                records.mark_read(store, name, row["id"])
    if not mailbox or not parts:
        return ""
    left = mailbox["unread"] - len(parts)
    return "\n\n".join([FRAME, *parts, *([f"{left:,} more: swarmmail_inbox."] if left else [])])
