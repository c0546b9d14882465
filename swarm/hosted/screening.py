"""What a subagent's change must satisfy before the gates run on it, and a person's approval of the rest."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from hive.config import PROJECT_FILE
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import hive_comment
from mail.paths import Paths
from swarm.gates.scope import among, protected_changes
from swarm.hosted.snapshot import Snapshot
from swarm.hosted.work import cells_at_work, editing_work, load_work
from swarm.runs.cells import for_hive
from swarm.workspace.commits import changed_files, readable


def screen(
    store: Store, cell: dict[str, Any], snapshot: Snapshot, gates: list[str], protected: Sequence[str]
) -> list[str]:
    """Refuse a change that is out of scope or waits for a person. Otherwise return notes on it."""
    from swarm.gates.tamper import weakenings

    root, paths = store.repo.root, Paths(store.repo)
    before, after, own, strays, trespasses = snapshot
    changes = changed_files(root, before, after)  # strays too: its worker may have committed them
    brief = f"{cell['title']}\n{cell['description']}"
    weakened = weakenings(root, before, after, changes, gates, cell["files"], brief)
    # A subagent can edit the very file that names the gates and the protected paths.
    patterns = [*map(paths.normalise, protected), PROJECT_FILE]
    doubts = [each.said for each in weakened if not each.called_for]
    doubts += protected_changes(paths, patterns, own | strays)
    guarded = {path: strays[path] for path in among(paths, patterns, strays)}
    digest = hashlib.sha256(json.dumps([doubts, own | guarded], sort_keys=True).encode()).hexdigest()

    with editing_work(store, cell["id"]) as work:
        waits = doubts and not trespasses and work.approved != digest
        work.question, work.asked = readable(f"It {'; '.join(doubts)}.") if waits else "", digest
    if trespasses:
        said = f"These changed outside your files, and nobody holds them: {', '.join(trespasses[:20])}."
        step = "Reserve them with swarmmail_reserve, or undo your own edits there. Never undo someone else's."
        raise Refusal("conflict", readable(f"{cell['id']} stays open. {said} {step} Then call again."))
    if waits:
        step = f"Undo that, or stop until a person has run `swarm orchestrate approve {cell['id']}`."
        raise Refusal("not_ready", f"{cell['id']} stays open. {work.question} {step} Then call again.")

    notes = [f"It {said}." for said in dict.fromkeys([*(each.said for each in weakened), *doubts])]
    if strays:
        notes.append(f"These changed too, and are outside its files: {', '.join(list(strays)[:20])}.")
    return notes


def held_cells(store: Store) -> list[str]:
    """The cells whose changes wait for a person."""
    return [cell["id"] for cell in cells_at_work(store) if load_work(store, cell["id"]).question]


def approve_change(session: Session, cell: str) -> None:
    """This holds for the files as they were when it asked. The caller has made sure that it is a person."""
    with editing_work(session.store, cell) as work:
        hive_comment(session, cell, for_hive(f"Approved. {work.question}"))
        work.question, work.approved = "", work.asked
