"""Redaction on request. It is not a tool: no agent is offered it."""

from collections.abc import Callable, Iterable

from hive.cells import index
from hive.errors import Refusal, require_text
from hive.journal import log, redaction, refs
from hive.journal.redaction import MIN_CHARACTERS
from hive.session import Session
from hive.store import Store
from hive.tool import Result

# Masks the texts of another package's local tables, and returns how many rows changed.
LocalMasker = Callable[[Store, Callable[[str], str]], int]


def hive_redact(session: Session, text: str, maskers: Iterable[LocalMasker] = ()) -> Result:
    """Mask every occurrence of a text in the shared state, and restart the branch's history without it."""
    from hive.journal.fingerprints import remember
    from hive.journal.reconcile import branch_lock, reconcile

    require_text("The text", text, 100_000)
    if len(text) < MIN_CHARACTERS:
        raise Refusal("invalid", f"The text would match too much. Give {MIN_CHARACTERS} characters or more.")
    store = session.store
    db = store.tables()
    refs.refuse_if_checked_out(store.repo)
    with branch_lock(store), store.transaction():
        last = log.latest_seq(db)
        masked = redaction.redact(store, text, session.name, last)
        left = sum(1 for _ in redaction.occurrences(db, text, last))
        local = sum(mask_in(store, redaction.masker(text)) for mask_in in maskers)
        if not masked and not local:
            where = "only in ids, links or field names, which cannot be masked" if left else "nowhere"
            raise Refusal("not_found", f"That text occurs {where}. Give it exactly as it was stored.")
        if masked:
            remember(db, text)
            index.rebuild(db, store.now())
    reconcile(store)
    redaction.wipe_free_space(db)
    targets = sorted({operation.target for operation in masked})
    return {"operations": len(masked), "targets": targets[:20], "unmaskable": left, "local": local}
