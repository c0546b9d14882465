"""Redaction on request. It is not a tool: no agent is offered it."""

import json
import mmap
import re
from contextlib import suppress
from pathlib import Path

from hive.cells import index
from hive.errors import Refusal, require_text
from hive.journal import log, redaction, refs
from hive.journal.redaction import MIN_CHARACTERS
from hive.session import Session
from hive.tool import Result

# Each masks the local tables of a package above this one, and returns how many rows changed.
_MASKERS = (
    "mail.messages.masking:mask_mail",
    "learning.memory.private:mask_lessons",
    "swarm.records.masking:mask_runs",
)
# In the hive's folder: runs' logs and prompts, agents' reusable answers, the shell's history, old databases.
_FILES = ("runs/*/*", "answers/*", "history", "damaged-*")


def hive_redact(session: Session, text: str) -> Result:
    """Mask every occurrence of a text in the shared and local state, and restart the branch's history."""
    from pkgutil import resolve_name

    from hive.journal.fingerprints import remember
    from hive.journal.reconcile import branch_lock, reconcile

    require_text("The text", text, 100_000)
    if len(text) < MIN_CHARACTERS:
        raise Refusal("invalid", f"The text would match too much. Give {MIN_CHARACTERS} characters or more.")
    store = session.store
    db = store.tables()
    refs.refuse_if_checked_out(store.repo)
    mask = redaction.masker(text)
    db.create_function("masked", 1, mask)  # now, since SQLite refuses this once a full-text table is open
    with branch_lock(store), store.transaction():
        last = log.latest_seq(db)
        masked = redaction.redact(store, text, session.name, last)
        left = sum(1 for _ in redaction.occurrences(db, text, last))
        local = sum(resolve_name(name)(store, mask) for name in _MASKERS)
        local += _mask_files(store.repo.state_dir, text)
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


def _mask_files(folder: Path, text: str) -> int:
    """In place and byte for byte, since a live run may be appending to its log. Returns how many changed."""
    forms = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
    pattern = re.compile(b"|".join(map(_in_any_case, sorted(forms, key=len, reverse=True))), re.IGNORECASE)
    changed = 0
    for path in (path for name in _FILES for path in folder.glob(name)):
        # It may be a folder, or just purged. An empty file cannot be mapped.
        with (
            suppress(FileNotFoundError, IsADirectoryError, ValueError),
            path.open("r+b") as file,
            mmap.mmap(file.fileno(), 0) as data,
        ):
            spans = [found.span() for found in pattern.finditer(data)]
            for start, end in spans:
                data[start:end] = b"*" * (end - start)
            changed += bool(spans)
    return changed


def _in_any_case(text: str) -> bytes:
    """On bytes, `re.IGNORECASE` knows only the ASCII letters."""
    spelled = (re.escape(c) if c.isascii() else f"(?:{c}|{c.lower()}|{c.upper()})" for c in text)
    return "".join(spelled).encode(errors="surrogateescape")
