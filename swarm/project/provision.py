"""The instructions that every worker gets. We write one block of that file; the rest is the person's."""

import hashlib
import re
from pathlib import Path

from hive.config import config_files
from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.facts import facts_of
from swarm.workspace.commits import readable

_BLOCK = re.compile(r"<!-- detected (\w+)[^\n]*-->(.*?)<!-- end of detected -->", re.DOTALL)
_LINES = {
    "languages": "It is written in {}.",
    "code_folders": "The code is in {}.",
    "test_folders": "Tests are in {}. Add yours beside them, in their style.",
    "gates": "Before you finish, run {}.",
    "linters": "Lint with {}, and mend what it says about your files.",
    "package_managers": "Packages are managed with {}. Never edit a lock file by hand.",
    "guides": "Read {} first, and follow it.",
}


def _path(repo: Repo) -> Path:
    from swarm.engine.prompts import WORKER_FILE

    return repo.root / WORKER_FILE


def _text(path: Path) -> str:
    from swarm.skills import MOST_BYTES

    return read_text(path, MOST_BYTES) if path.exists() else ""


def instructions(facts: Result) -> str:
    lines = (
        "- " + line.format(", ".join(each if key == "languages" else f"`{each}`" for each in facts[key]))
        for key, line in _LINES.items()
        if facts[key]
    )
    return readable("\n".join(lines))


def _seal(body: str) -> str:
    """An editor that changes only line ends or spacing has not edited it."""
    return hashlib.sha256(" ".join(body.split()).encode()).hexdigest()[:8]


def standing(text: str, wanted: str) -> str:
    """Our block is missing, edited, outdated or current."""
    if (found := _BLOCK.search(text)) is None:
        return "missing"
    if _seal(found[2]) != found[1]:
        return "edited"
    return "current" if found[1] == _seal(wanted) else "outdated"


def _provide(repo: Repo, *, may_add: bool) -> Result:
    path, wanted = _path(repo), instructions(facts_of(repo))
    if repo.root.resolve() not in path.resolve().parents:
        raise Refusal("invalid", f"{path} is a link out of the project. Edit that file yourself.")
    text = _text(path)
    state = standing(text, wanted)
    if state == "missing" and may_add and not wanted:
        raise Refusal("not_ready", "No code or test was found. Commit some, then try again.")
    action = {"missing": "written" if may_add else "absent", "outdated": "updated", "edited": "kept"}
    result = {"file": str(path.relative_to(repo.root)), "action": action.get(state, "unchanged")}
    if result["action"] in ("written", "updated"):
        end = "\r\n" if "\r\n" in text else "\n"
        block = f"<!-- detected {_seal(wanted)}: refreshed until you edit it -->\n{wanted}\n"
        block = f"{block}<!-- end of detected -->".replace("\n", end)
        added = f"{text.rstrip()}{end * 2 if text.strip() else ''}{block}{end}"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes((added if state == "missing" else _BLOCK.sub(lambda _: block, text, 1)).encode())
    return result | {"instructions": wanted}


@tool("init-project provision", "people", slow=True)
def project_provision(session: Session) -> Result:
    """Write what was detected into .swarm/worker.md, which goes to every worker.

    It writes one marked block. Your own text stays, and so does that block once you have edited it.

    Example:
        swarm init-project provision
    """
    return _provide(session.store.repo, may_add=True)


def refresh_instructions(repo: Repo) -> Result:
    """Bring the block up to date. One that a person removed stays away."""
    return _provide(repo, may_add=False)


@tool("init-project status", "all", slow=True)
def project_status(session: Session) -> Result:
    """What is set up in this project, and how much work and memory it holds.

    Example:
        swarm init-project status
    """
    from hive.tools import hive_stats
    from learning.tools import memory_list
    from swarm.config import load_config
    from swarm.routing import Router
    from swarm.runs.record import run_ids
    from swarm.skills import skill_files

    repo = session.store.repo
    facts, cells, text = facts_of(repo), hive_stats(session), _text(_path(repo))
    try:
        router = Router(load_config(repo))
        router.check()
        workers = router.choice(router.first_tier("worker")).label
    except Refusal as refusal:
        workers = refusal.message
    state = standing(text, instructions(facts))
    return {
        "config": list(map(str, config_files(repo))),
        "workers": workers,
        "gates": facts["gates"],
        "worker_instructions": "your own" if state == "missing" and text.strip() else state,
        "skills": len(skill_files(repo)),
        "cells": cells["total"],
        "ready": cells["ready"],
        "runs": len(run_ids(session.store)),
        "memories": memory_list(session, limit=1)["total"],
    }
