"""Having a model write a skill, a rule, an agent or a command, and saving it for each set-up client."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from cli.hubs.table import HUBS
from cli.setup import formats
from cli.setup.changes import FileChange
from cli.setup.install import is_set_up, make_changes
from hive.credentials import refuse_credentials
from hive.errors import Refusal, require_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result
from learning.tools import memories_for
from swarm.agents.places import HOOK_FILES
from swarm.editing import files
from swarm.project.blocks import MAX_BYTES
from swarm.project.codebase import GUIDE, opening_of
from swarm.project.history import require_head
from swarm.project.places import inside
from swarm.project.side_runs import run_job

FORMATS: dict[str, Callable[[str, Path, str, formats.Definition], formats.File]] = {
    "skill": formats.skill_file,
    "rule": formats.rule_file,
    "agent": formats.agent_file,
    "command": formats.command_file,
}
_STAND_IN = {"description": "-", "prompt": "-", "writes": False}


def _taken(root: Path, kind: str, clients: Sequence[str]) -> list[str]:
    names = set(HUBS)
    for client in clients:
        path, _ = FORMATS[kind](client, root, "name", _STAND_IN)
        if path.name == GUIDE:
            text = (files.read(path, MAX_BYTES) or b"").decode()
            names.update(re.findall(r"^## Rule: (\S+)", text, re.MULTILINE))
        else:
            folder = path.parent.parent if path.name == "SKILL.md" else path.parent
            names.update(each.stem.lower() for each in folder.glob("*"))
    return sorted(names)


def _change(repo: Repo, path: Path, text: str) -> FileChange:
    before = files.read(inside(repo, path), MAX_BYTES)
    if path.name != GUIDE and os.path.lexists(path):
        raise Refusal("conflict", f"{path} exists, so nothing was written. Ask for another name.")
    opening = opening_of(path) if path.name == GUIDE else ""
    after = files.edited(before, lambda old: f"{(old or opening).rstrip()}\n\n{text}".removeprefix("\n\n"))
    return FileChange(path, before, after)


def write_definition(
    session: Session, kind: str, wish: str, named: Sequence[str], *, dry_run: bool
) -> Result:
    repo, root = session.store.repo, session.store.repo.root
    require_text("The description", wish, 20_000)
    refuse_credentials(wish)
    clients = list(named) or [each for each in HOOK_FILES if is_set_up(each, root) or is_set_up(each, None)]
    if not clients:
        raise Refusal(
            "not_ready", "No client is set up. Run `swarm setup CLIENT`, or name one with --client."
        )
    given = {
        "kind": kind,
        "taken": _taken(root, kind, clients),
        "memories": memories_for(session.store, wish, 8),
    }
    values, cost = run_job(session, "definition", wish, given, require_head(root))
    made = values["made"]
    written = {"description": " ".join(made["description"].split()), "prompt": f"{made['body']}\n"}
    if kind == "skill" and len(clients) > 1 and "opencode" in clients:
        clients.remove("opencode")  # it reads the others' skills, and would list this one twice
    texts = (
        FORMATS[kind](client, root, made["name"], written | {"writes": made["writes"]}) for client in clients
    )
    # Some link one client's folder to another's.
    changes = list({os.path.realpath(path): _change(repo, path, text) for path, text in texts}.values())
    if not dry_run:
        make_changes(changes, root)
    rows = [{"path": str(change.path.relative_to(root)), "action": change.action} for change in changes]
    return {"dry_run": dry_run, "name": made["name"], **written, "files": rows, **cost}
