"""Runs that only plan or review, for another command. They are not listed, and change nothing."""

import secrets

from hive.errors import Refusal
from hive.session import Session
from swarm.config import load_config
from swarm.engine.runner import drive
from swarm.model.run import Run
from swarm.model.workflow import Step, Workflow
from swarm.records.record import Record
from swarm.routing import Router
from swarm.workspace.context import require_usable_git


def why_no_agent(session: Session) -> str:
    try:
        Router(load_config(session.store.repo)).check()
    except Refusal as refusal:
        if refusal.code != "unavailable":
            raise
        return refusal.message
    return ""


def run_step(session: Session, step: Step, goal: str, base: str, head: str) -> Record:
    """Take one step to its end, in this process."""
    store, config = session.store, load_config(session.store.repo)
    require_usable_git(store.repo)
    run = Run(
        id=f"q-{secrets.token_hex(3)}",
        created=store.now(),
        workflow=Workflow(step.name, steps=[step]),
        goal=goal,
        root=str(store.repo.root),
        base=base,
        head=head,
        seconds=config.timeout,
        budget_usd=config.budget.run_usd,
        budget_tokens=config.budget.run_tokens,
    )
    record = drive(store, Record.create(store, run).run.id, session.cancelled)
    if record.run.status != "completed":
        said = record.run.reason.partition("\n")[0] or f"It was {record.run.status}."
        raise Refusal("unavailable", f"{said} Try again, or choose another model with `swarm models`.")
    return record
