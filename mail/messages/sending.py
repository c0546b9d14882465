"""The tools that send."""

import json

from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool
from mail import agents
from mail.messages import addresses, records
from mail.messages.records import IMPORTANCE, MAX_LISTED, Importance
from mail.schema import tables

MAX_SUBJECT = 300
MAX_BODY = 100_000
MAX_LABEL = 200  # a thread id or a key


@tool("mail send", "worker", acts=True)
def swarmmail_send(
    session: Session,
    to: list[str],
    subject: str,
    body: str,
    thread_id: str | None = None,
    importance: Importance = "normal",
    ack_required: bool = False,
    key: str | None = None,
) -> Result:
    """Mail names, user, all or epic:ID.

    Args:
        to: Agents, `user` (the person), `all`, or `epic:ID` (whoever works on that epic's cells).
        subject: One line.
        body: The message.
        thread_id: The thread to continue or start, such as a cell's id. By default, a new one.
        importance: Orders the inbox. `low` does not wake an idle agent.
        ack_required: Each recipient owes an acknowledgement.
        key: Any text. Sending again with the same key delivers nothing more.
    Example:
        swarm mail send user "Schema is ready" "The users table now has an email column."
    """
    require_text("subject", subject, MAX_SUBJECT)
    require_text("body", body, MAX_BODY, blank=True)
    require_text("thread_id", thread_id or "", MAX_LABEL, blank=True)
    require_text("key", key or "", MAX_LABEL, blank=True)
    if importance not in IMPORTANCE:
        raise Refusal("invalid", f"importance is {importance!r}. Give one of {', '.join(IMPORTANCE)}.")
    store, db = session.store, tables(session.store)
    content = {"addressed": json.dumps(to), "subject": " ".join(subject.split()), "body": body}
    with store.transaction():
        sender = agents.check_in(session)
        query = "SELECT * FROM mail_messages WHERE sender = ? AND key = ?"
        if key and (sent := db.execute(query, (sender, key)).fetchone()):
            if any(sent[field] not in (value, store.secrets.mask(value)) for field, value in content.items()):
                raise Refusal("conflict", f"Message {sent['id']} has that key and differs. Use a new key.")
            return {"message_id": sent["id"], "thread_id": sent["thread_id"], "duplicate": True}
        recipients = addresses.resolve(store, sender, to)
        number, thread = records.post(
            store,
            recipients,
            sender=sender,
            thread_id=thread_id and thread_id.strip(),
            importance=IMPORTANCE.index(importance),
            ack_required=ack_required,
            key=key or None,
            **content,
        )
        rows = filter(None, (agents.find(store, name) for name in recipients))
        gone = [r["name"] for r in rows if not r["person"] and agents.status_of(r, store.now()) == "offline"]
    result = {"message_id": number, "thread_id": thread, "recipients": len(recipients)}
    return result | ({"offline": gone[:MAX_LISTED]} if gone else {})


@tool("mail reply", "all", acts=True)
def swarmmail_reply(
    session: Session, message_id: int, body: str, everyone: bool = False, key: str | None = None
) -> Result:
    """Answer a message in its thread. This also acknowledges it.

    Args:
        message_id: The message to answer.
        body: The answer.
        everyone: Send it to the other recipients too.
        key: Any text. Replying again with the same key delivers nothing more.
    Example:
        swarm mail reply 1 "Thanks, rebasing now."
    """
    tables(session.store)
    with session.store.transaction():
        name = agents.check_in(session)
        original = records.load(session, name, message_id)
        received = [row["recipient"] for row in records.deliveries(session.store, message_id)]
        wanted = [original["sender"], *(received if everyone or original["sender"] == name else [])]
        to = [other for other in dict.fromkeys(wanted) if other != name] or [name]
        records.acknowledge(session.store, name, message_id)
        subject = f"Re: {original['subject'].removeprefix('Re: ')}"[:MAX_SUBJECT]
        return swarmmail_send(session, to, subject, body, original["thread_id"], key=key)
