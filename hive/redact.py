"""Redaction on request. It is not a tool: no agent is offered it."""

from itertools import islice

from hive.cells import index
from hive.errors import Refusal, require_text
from hive.journal import redaction, refs
from hive.session import Session
from hive.tool import Result

FEWEST_CHARACTERS = 4
_OPERATIONS_PER_REDACTION = 200


def hive_redact(session: Session, text: str) -> Result:
    """Mask every occurrence of a text in the shared state, and restart the branch's history without it."""
    from hive.journal.reconcile import branch_lock, reconcile

    require_text("The text", text, 100_000)
    if len(text) < FEWEST_CHARACTERS:
        raise Refusal(
            "invalid", f"The text would match too much. Give {FEWEST_CHARACTERS} characters or more."
        )
    store = session.store
    db = store.tables()
    refs.refuse_if_checked_out(store.repo)
    with branch_lock(store), store.transaction():
        found = list(redaction.occurrences(db, text))
        spans = {operation.id: places for operation, places in found if places}
        if not spans:
            where = "only in ids, links or field names, which cannot be masked" if found else "nowhere"
            raise Refusal("not_found", f"That text occurs {where}. Give it exactly as it was stored.")
        rest = iter(spans.items())
        actor = redaction.spellings(text).sub(redaction.MASK, session.name)
        while batch := dict(islice(rest, _OPERATIONS_PER_REDACTION)):
            store.record(redaction.KIND, "", {"spans": batch}, actor)
        redaction.apply(db)
        index.rebuild(db, store.now())
        left = sum(1 for _ in redaction.occurrences(db, text))
    reconcile(store)
    redaction.wipe_free_space(db)
    targets = sorted({operation.target for operation, places in found if places})
    return {"operations": len(spans), "targets": targets[:20], "unmaskable": left}
