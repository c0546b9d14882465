"""Masking a text in all mail, for a redaction."""

from collections.abc import Callable

from hive.store import Store
from mail.messages.records import clear_word_index
from mail.schema import tables


def mask_mail(store: Store, mask: Callable[[str], str]) -> int:
    """Returns how many rows changed. Call it in a transaction in which SQL has `mask` as `masked`."""
    db, changed = tables(store), 0
    for table, column in (
        ("mail_messages", "subject"),
        ("mail_messages", "body"),
        ("mail_holds", "reason"),
        ("mail_agents", "task"),
    ):
        query = f"UPDATE {table} SET {column} = masked({column}) WHERE {column} != masked({column})"
        changed += db.execute(query).rowcount
    if changed:
        clear_word_index(store)
    return changed
