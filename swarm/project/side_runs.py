"""Runs that only plan, review or answer, for another command. They are not listed, and change nothing."""

from pathlib import Path

from hive.errors import Refusal
from hive.session import Session
from hive.tool import Result
from swarm.api.costs import cost_of
from swarm.config import load_config
from swarm.engine.runner import drive
from swarm.model.run import SIDE_RUN, Run, new_run_id
from swarm.model.workflow import Step, Workflow
from swarm.records.record import Record
from swarm.routing import Router
from swarm.workflows.files import read_workflow
from swarm.workflows.walk import values_of
from swarm.workspace.context import require_usable_git

JOBS = Path(__file__).with_name("jobs")


def why_no_agent(session: Session) -> str:
    try:
        Router(load_config(session.store.repo)).check()
    except Refusal as refusal:
        if refusal.code != "unavailable":
            raise
        return refusal.message
    return ""


def run_step(session: Session, step: Step, goal: str, base: str, head: str) -> Record:
    return _run(session, Workflow(step.name, steps=[step]), goal, base, head)


def run_job(session: Session, name: str, goal: str, given: Result, commit: str) -> tuple[Result, Result]:
    """The value of each step of a file in `jobs/`, and what they cost. `given` may hold any JSON."""
    if missing := why_no_agent(session):
        raise Refusal("unavailable", missing)
    workflow = read_workflow(session.store.repo, JOBS / f"{name}.toml")
    workflow.given = session.store.secrets.mask_data(given)
    record = _run(session, workflow, goal, commit, commit)
    return values_of(record), cost_of(record.attempts)


def _run(session: Session, workflow: Workflow, goal: str, base: str, head: str) -> Record:
    """Take it to its end, in this process."""
    store, config = session.store, load_config(session.store.repo)
    require_usable_git(store.repo)
    run = Run(
        id=new_run_id(SIDE_RUN),
        created=store.now(),
        workflow=workflow,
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
