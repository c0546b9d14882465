"""What a subagent's change must satisfy before the gates run on it, and a person's approval of the rest."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import hive_comment
from mail.paths import Paths
from swarm.hosted.snapshot import Snapshot
from swarm.hosted.work import cells_at_work, editing_work, load_work
from swarm.judge.screening import among, guarded_patterns, needs_a_person
from swarm.runs.cells import for_hive
from swarm.workspace.commits import readable
from swarm.workspace.leaks import secrets_added
from swarm.workspace.objects import git_in


def screen(store: Store, cell: dict[str, Any], snapshot: Snapshot, protected: Sequence[str]) -> list[str]:
    """Refuse a change that is out of scope. Otherwise return why it waits for a person, if it does."""
    root, paths = store.repo.root, Paths(store.repo)
    before, after, own, strays, trespasses = snapshot
    if trespasses:
        said = f"These changed outside your files, and nobody holds them: {', '.join(trespasses[:20])}."
        step = "Reserve them with swarmmail_reserve, or undo your own edits there. Never undo someone else's."
        raise Refusal("conflict", readable(f"{cell['id']} stays open. {said} {step} Then call again."))
    if leaks := secrets_added(git_in(root), before, [after], store.secrets):
        places = ", ".join(f"{path} ({source})" for path, source in list(leaks.items())[:10])
        raise Refusal("invalid", f"{cell['id']} stays open. It puts a secret value in {places}. Take it out.")
    # Strays too: its worker may have committed them.
    return needs_a_person(root, paths, guarded_patterns(paths, protected, ()), before, after, own | strays)


def require_approval(
    store: Store, cell: dict[str, Any], snapshot: Snapshot, doubts: list[str], protected: Sequence[str]
) -> None:
    paths = Paths(store.repo)
    guarded = {
        path: snapshot.strays[path]
        for path in among(paths, guarded_patterns(paths, protected, ()), snapshot.strays)
    }
    digest = hashlib.sha256(
        json.dumps(
            [[each.partition("\n")[0] for each in doubts], snapshot.own | guarded], sort_keys=True
        ).encode()
    ).hexdigest()
    with editing_work(store, cell["id"]) as work:
        waits = doubts and work.approved != digest
        work.question, work.asked = readable(f"It {'; '.join(doubts)}.") if waits else "", digest
    if waits:
        step = f"Undo that, or stop until a person has run `swarm orchestrate approve {cell['id']}`."
        raise Refusal("not_ready", f"{cell['id']} stays open. {work.question} {step} Then call again.")


def held_cells(store: Store) -> list[str]:
    """The cells whose changes wait for a person."""
    return [cell["id"] for cell in cells_at_work(store) if load_work(store, cell["id"]).question]


def approve_change(session: Session, cell: str) -> None:
    """This holds for the files as they were when it asked. The caller has made sure that it is a person."""
    with editing_work(session.store, cell) as work:
        hive_comment(session, cell, for_hive(f"Approved. {work.question}"))
        work.question, work.approved = "", work.asked
