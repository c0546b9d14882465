"""Masking a text in all mail, for a redaction."""

from collections.abc import Callable

from hive.store import Store
from mail.schema import tables


def mask_mail(store: Store, mask: Callable[[str], str]) -> int:
    """Returns how many rows changed. Call it in a transaction."""
    db, changed = tables(store), 0
    db.create_function("masked", 1, mask)
    for table, column in (
        ("mail_messages", "subject"),
        ("mail_messages", "body"),
        ("mail_holds", "reason"),
        ("mail_agents", "task"),
    ):
        query = f"UPDATE {table} SET {column} = masked({column}) WHERE {column} != masked({column})"
        changed += db.execute(query).rowcount
    if changed:  # the index fills again at the next search
        db.execute("INSERT INTO mail_words (mail_words) VALUES ('delete-all')")
    return changed
