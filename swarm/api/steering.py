"""A person's word on one subtask. A live runner sees it within a moment, and a stopped run then goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import hive_close, owner_of
from mail.tools import swarmmail_send
from swarm.api.finding import find_asker, find_subtask
from swarm.model import guidance
from swarm.model.events import Steered
from swarm.model.task import Task
from swarm.records.cells import take_cells
from swarm.records.liveness import true_status
from swarm.records.record import Record

MAX_TEXT = 10_000


@contextmanager
def _steering(
    session: Session, text: str, verb: str, *statuses: str
) -> Iterator[tuple[Record, Task, Result]]:
    record, cell = find_asker(session.store, text) if verb == "answer" else find_subtask(session.store, text)
    result: Result = {"run": record.run.id, "id": cell}
    with record.editing():
        subtask = record.tasks[cell]
        if subtask.status not in statuses:
            allowed = " or ".join(statuses).replace("_", " ")
            raise Refusal(
                "conflict", f"{cell} is {subtask.status}, and `{verb}` is for one that is {allowed}."
            )
        if subtask.kind == "change" and owner_of(session.store, cell) is None:
            take_cells(record)  # the run let go of them when it stopped
        yield record, subtask, result
        result["status"] = subtask.status
        record.wake()
    if true_status(record) != "running":
        result["next"] = f"Go on with `swarm orchestrate resume {record.run.id}`."


def stopped_for_a_person(record: Record) -> bool:
    """A run that was cancelled or has spent its budget needs more than a word on one subtask."""
    run = record.run
    is_stopped = run.status in ("blocked", "failed", "awaiting_approval")
    return is_stopped and not run.hosted and not run.awaits_plan_approval


def go_on(session: Session, result: Result) -> Result:
    """A run that stopped for a person's word goes on once it has it."""
    from swarm.api.control import prepare_resume
    from swarm.api.launch import launch

    record = Record(session.store, result["run"])
    if not stopped_for_a_person(record):
        return result
    prepare_resume(record)
    launch(record)
    return {key: result[key] for key in result if key != "next"} | {"resumed": True}


@tool("orchestrate answer", "coordinator", slow=True, then=go_on)
def swarm_answer(session: Session, subtask: str, text: str) -> Result:
    """Pass on the person's answer to a blocked subtask, or their guidance to a running one.

    The worker goes on in the same workspace. A running worker gets the text as urgent mail, and its work is
    not merged until it has seen it.

    Args:
        subtask: Its cell, or the run's id if the planner asked.
        text: The answer.

    Example:
        swarm orchestrate answer SUBTASK "Use the existing session table"
    """
    require_text("text", text, MAX_TEXT)
    with _steering(session, subtask, "answer", "blocked", "running", "pending") as (record, found, result):
        is_at_work = found.status == "running" or (record.run.hosted and found.attempts)
        found.guidance.append(guidance.with_question(found.question.text, text) if found.question else text)
        record.emit(
            Steered(person=session.name, action="answered", task=found.id, title=found.title, words=text)
        )
        if found.status == "blocked":
            found.feedback = ""
            record.retry(found)
        if is_at_work:
            swarmmail_send(
                session, [found.last.worker], f"Guidance for {found.id}", text, importance="urgent"
            )
    return result


@tool("orchestrate retry", "coordinator", slow=True, positional=("subtask", "text"), then=go_on)
def swarm_retry(session: Session, subtask: str, text: str = "") -> Result:
    """Give a failed or blocked subtask more attempts, or send back a change that awaits approval.

    Args:
        subtask: Its cell.
        text: Guidance for its worker.

    Example:
        swarm orchestrate retry SUBTASK "The fixture is in tests/data"
    """
    require_text("text", text, MAX_TEXT, blank=True)
    with _steering(session, subtask, "retry", "failed", "blocked", "awaiting_approval") as (
        record,
        found,
        result,
    ):
        found.guidance += [text] if text.strip() else []
        record.emit(
            Steered(person=session.name, action="retried", task=found.id, title=found.title, words=text)
        )
        record.retry(found)
    return result


@tool("orchestrate skip", "coordinator", slow=True, positional=("subtask", "text"), then=go_on)
def swarm_skip(session: Session, subtask: str, text: str = "") -> Result:
    """Go on without a subtask. What depends on it may start. Its cell and the epic stay open.

    Args:
        subtask: Its cell.
        text: Why.

    Example:
        swarm orchestrate skip SUBTASK "Not needed after all"
    """
    require_text("text", text, MAX_TEXT, blank=True)
    waiting = ("failed", "blocked", "awaiting_approval", "pending")
    with _steering(session, subtask, "skip", *waiting) as (record, found, result):
        is_disputed = found.question and found.question.about == "dispute"
        record.skip(found)
        if is_disputed:
            hive_close(record.session, found.id, f"{session.name} accepted the code as it is.")
        record.warn(f"{session.name} skipped {found.id} ({found.title}). {text}".strip())
    return result


@tool("orchestrate submit", "people", slow=True, then=go_on)
def swarm_submit(session: Session, subtask: str) -> Result:
    """Take over a blocked subtask: send what is in its workspace through the checks and the merge queue.

    Args:
        subtask: Its cell. `swarm orchestrate status` shows its workspace.

    Example:
        swarm orchestrate submit SUBTASK
    """
    with _steering(session, subtask, "submit", "blocked") as (record, found, result):
        if record.run.hosted:
            raise Refusal(
                "invalid", f"{found.id} is done in your checkout. Use `swarm work complete` for it."
            )
        found.by_hand = True
        found.extra_attempts += 1
        record.emit(Steered(person=session.name, action="did by hand", task=found.id, title=found.title))
        record.retry(found)
    return result
