"""Deleting old mail, which nothing else does."""

from hive.errors import require_range
from hive.session import Session
from hive.tool import Result, tool
from mail.messages import records
from mail.schema import tables

# The newest message always stays, so that no id is given out twice.
_OLD = """SELECT id FROM mail_messages m WHERE sent_at < :before AND id < (SELECT max(id) FROM mail_messages)
    AND NOT EXISTS (
        SELECT 1 FROM mail_deliveries JOIN mail_agents ON name = recipient
        WHERE message_id = m.id AND (read_at IS NULL OR owes_ack)
        AND (person OR (NOT retired AND last_seen >= :before)))"""


@tool("mail prune", "people")
def swarmmail_prune(session: Session, days: float = 30) -> Result:
    """Delete old mail, unless you or an agent that is still here has yet to read or acknowledge it.

    Args:
        days: How old it must be. An agent that has been silent for this long counts as gone.
    Example:
        swarm mail prune --days 90
    """
    require_range("days", days, 0, 36_500)
    store, db = session.store, tables(session.store)
    with store.transaction():
        old = [(id,) for (id,) in db.execute(_OLD, {"before": store.now() - days * 86_400})]
        # Marking it read is what takes it out of the unread counts.
        db.executemany("UPDATE mail_deliveries SET read_at = 0 WHERE message_id = ?", old)
        db.executemany("DELETE FROM mail_deliveries WHERE message_id = ?", old)
        db.executemany("DELETE FROM mail_messages WHERE id = ?", old)
        records.clear_word_index(store)
        records.index_words(store)
    return {"deleted": len(old)}
