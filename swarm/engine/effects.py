"""Carrying out what a workflow's steps decide, inside the run's transaction."""

from hive.errors import Refusal
from hive.tools import hive_create, take_ownership
from mail.paths import Paths
from swarm.model.task import Task
from swarm.records import cells
from swarm.records.record import Record
from swarm.records.sharing import for_hive
from swarm.workflows.changes import title_of
from swarm.workflows.decisions import AdoptPlan, Effect, Enter, Note

MAX_MEMORY = 4000


def add_tasks(record: Record, tasks: list[Task]) -> None:
    for task in tasks:
        task.title = task.title or record.next_id(task.step)
        if task.kind == "change" and not record.run.hosted:
            _require_epic(record)
            task.brief.files = list(map(Paths(record.repo).in_git, task.brief.files))
        cells.add_task(record, task)


def apply(record: Record, effect: Effect) -> None:
    run = record.run
    match effect:
        case Enter(workflow):
            workflow.is_entered = True
            for gate in run.gates:
                gate.required |= workflow.needs_all_gates_green
        case AdoptPlan(key, plan):
            from swarm.planning.plan import Plan

            try:
                cells.adopt_plan(record, Plan.model_validate(plan), by_person=False)
                run.workflow.noted.append(key)
            except (Refusal, ValueError) as error:
                record.stop("failed", f"The plan of the step {key} cannot be used. {error}")
        case Note(key, text, to):
            run.workflow.noted.append(key)
            if text:
                _say(record, text, to)


def _say(record: Record, text: str, to: str) -> None:
    if to == "answer":
        record.run.answer = f"{record.run.answer}\n\n{text}".strip()
    elif to == "log":
        record.tell(text)
    elif to == "warnings":
        record.warn(text)
    else:
        from learning.tools import memory_store

        try:
            memory = memory_store(record.session, for_hive(text, MAX_MEMORY), [record.run.workflow.name])
            record.tell(f"Remembered as {memory['id']}.")
        except Refusal as refusal:
            record.warn(f"It could not be remembered. {refusal}")


def _require_epic(record: Record) -> None:
    """A run has an epic and a branch from its first subtask on."""
    run = record.run
    if run.epic_id is None:
        title, text = title_of(run.goal), for_hive(run.goal)
        run.epic_id = epic = (
            run.cell or hive_create(record.session, title, type="epic", description=text)["id"]
        )
        take_ownership(record.store, [epic], run.id)
