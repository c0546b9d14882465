"""Redaction on request. It is not a tool: no agent is offered it."""

from hive.cells import index
from hive.errors import Refusal, require_text
from hive.journal import log, redaction, refs
from hive.journal.redaction import MIN_CHARACTERS
from hive.session import Session
from hive.tool import Result


def hive_redact(session: Session, text: str) -> Result:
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
        if not masked:
            where = "only in ids, links or field names, which cannot be masked" if left else "nowhere"
            raise Refusal("not_found", f"That text occurs {where}. Give it exactly as it was stored.")
        remember(db, text)
        index.rebuild(db, store.now())
    reconcile(store)
    redaction.wipe_free_space(db)
    targets = sorted({operation.target for operation in masked})
    return {"operations": len(masked), "targets": targets[:20], "unmaskable": left}
