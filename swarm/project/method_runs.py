"""An ideation method as a run: starting it, and taking it to its next question or to its end."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hive.errors import Refusal, did_you_mean
from hive.session import Session
from swarm.records.liveness import has_runner
from swarm.records.record import Record

METHODS = Path(__file__).with_name("methods")
NO_ANSWER = "(none)"  # what a method's prompts get for a question that was passed over

Driver = Callable[[Record], object]


def method_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(METHODS.glob("*.toml"))}


def start_method(session: Session, method: str, goal: str, **options: Any) -> str:
    """`options` are those of a `Request`."""
    from swarm.api.start import Request, create_run
    from swarm.workflows.files import read_workflow

    if (path := (files := method_files()).get(method)) is None:
        hint = did_you_mean(method, files)
        raise Refusal("not_found", f"There is no method {method[:80]!r}.{hint} `swarm ideation` lists them.")
    workflow = read_workflow(session.store.repo, path)
    workflow.name = f"ideation {method}"
    request = Request(workflow=workflow, task=goal, from_afar=session.fixed, **options)
    return create_run(session.store, request).run.id


def _question(record: Record) -> str | None:
    blocked = (task.question for task in record.tasks.values() if task.status == "blocked")
    return next((question.text for question in blocked if question and question.about == "step"), None)


def next_question(session: Session, run: str, name: str, driver: Driver | None = None) -> str | None:
    """Work on the run until it has a question, or None once it has completed."""
    from swarm.api.control import prepare_resume
    from swarm.api.status import swarm_status
    from swarm.engine.runner import drive

    record = Record.find(session.store, run)
    if not _question(record) and record.run.status != "completed" and not record.run.unapproved:
        if has_runner(record):
            swarm_status(session, run, wait_seconds=record.run.seconds)
        else:
            prepare_resume(record)
            driver(record) if driver else drive(session.store, run, session.cancelled)
        record.reload()
    if (question := _question(record)) or record.run.status == "completed":
        return question
    summary = swarm_status(session, run)
    is_ours = summary["status"] in ("failed", "interrupted", "cancelled", "running")
    step = f"Go on with `swarm ideation resume {name}`." if is_ours else summary.get("next", "")
    said = f"Run {run} is {summary['status'].replace('_', ' ')}. {summary.get('reason', '')}".strip()
    raise Refusal("not_ready", f"{said}\nAll that was answered is saved. {step}")


def answer_question(session: Session, run: str, name: str, said: list[str]) -> None:
    from swarm.api.steering import swarm_answer

    if not _question(Record.find(session.store, run)):
        raise Refusal("conflict", f"{name} has no open question. Run `swarm ideation resume {name}`.")
    swarm_answer(session, run, "\n".join(said) or NO_ANSWER)
