"""The instructions that every worker gets. We write one block of that file; the rest is the person's."""

from hive.config import config_files
from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.blocks import MAX_BYTES, standing, write_block
from swarm.project.facts import facts_of
from swarm.project.places import inside
from swarm.workspace.commits import readable

_LINES = {
    "languages": "It is written in {}.",
    "code_folders": "The code is in {}.",
    "test_folders": "Tests are in {}. Add yours beside them, in their style.",
    "gates": "Before you finish, run {}.",
    "linters": "Lint with {}, and mend what it says about your files.",
    "package_managers": "Packages are managed with {}. Never edit a lock file by hand.",
    "guides": "Read {} first, and follow it.",
}


def _text(repo: Repo) -> str:
    from swarm.engine.prompts import WORKER_FILE

    return read_text(path, MAX_BYTES) if (path := repo.root / WORKER_FILE).is_file() else ""


def instructions(facts: Result) -> str:
    lines = (
        "- " + line.format(", ".join(each if key == "languages" else f"`{each}`" for each in facts[key]))
        for key, line in _LINES.items()
        if facts[key]
    )
    return readable("\n".join(lines))


def _provide(repo: Repo, *, may_add: bool) -> Result:
    from swarm.engine.prompts import WORKER_FILE

    path, wanted = inside(repo, WORKER_FILE), instructions(facts_of(repo))
    state = standing(_text(repo), wanted)
    if state == "missing" and may_add and not wanted:
        raise Refusal("not_ready", "No code or test was found. Commit some, then try again.")
    action = {"missing": "written" if may_add else "absent", "outdated": "updated", "edited": "kept"}
    result = {"file": WORKER_FILE, "action": action.get(state, "unchanged")}
    if result["action"] in ("written", "updated"):
        write_block(path, wanted)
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
    from swarm.records.lookup import run_ids
    from swarm.routing import Router
    from swarm.skills import skill_files

    repo = session.store.repo
    facts, cells, text = facts_of(repo), hive_stats(session), _text(repo)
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
