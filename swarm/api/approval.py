"""What only a person may let through: a plan, a held change, or the use of the top tier."""

import os
from pathlib import Path
from typing import Any

from hive.cells.lookup import find
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import end_ownership, owner_of
from swarm.api.finding import find_subtask
from swarm.api.plans import approval_of, hash_of_held, plan_of, proposed
from swarm.model.events import Steered
from swarm.records import cells, outsiders
from swarm.records.record import Record


def require_person(what: str) -> None:
    """This guards against a model's mistake. It cannot stop an agent that clears its environment."""
    from swarm.agents import inside_agent

    if who := "a worker" if os.environ.get("SWARM_WORKER") else inside_agent():
        raise Refusal(
            "forbidden", f"Only a person may {what}, and this is {who}. Run it in your own terminal."
        )


def approve_cell(session: Session, text: str | None) -> str | None:
    """Approve the GitHub issue that `text` names, unless a run has that. Returns its cell."""
    try:
        cell = find(session.store, text or "")
    except Refusal:
        return None
    if outsiders.github_facts(cell) is None or owner_of(session.store, cell["id"]):
        return None
    if cell["status"] != "open" and _awaits_approval(session.store, cell["id"]):
        return None
    require_person("approve")
    outsiders.approve_issue(session, cell)
    return str(cell["id"])


def _awaits_approval(store: Store, cell: str) -> bool:
    """A run of subagents, or one that a backlog has stopped, holds a subtask without owning its cell."""
    try:
        record, _ = find_subtask(store, cell)
    except Refusal:
        return False
    return record.tasks[cell].status == "awaiting_approval"


def approve(
    record: Record,
    approver: str,
    subtask: str | None = None,
    *,
    read_hash: str | None = None,
    plan_file: Path | None = None,
    edited: dict[str, Any] | None = None,
) -> list[str]:
    """Approve one subtask, or else what the run waits for: its plan, or all its subtasks that are held.

    `read_hash` names what the person read. `plan_file` or `edited` is a plan to approve in its place.
    Returns the subtasks.
    """
    require_person("approve")
    with record.editing():
        run = record.run
        if run.awaits_plan_approval and subtask is None:
            _approve_plan(record, approver, read_hash, plan_file or edited)
            return []
        waiting = (task for task in record.tasks.values() if task.status == "awaiting_approval")
        held = [task for task in waiting if subtask in (None, task.id)]
        if plan_file or edited is not None or not held:
            what = "no plan" if held else "nothing"
            said = f"{subtask or f'Run {run.id}'} has {what} that awaits approval."
            raise Refusal("conflict", f"{said} See `swarm orchestrate status {run.id}`.")
        if read_hash and read_hash.lower() != hash_of_held(held):
            said = f"What awaits approval is not what had the hash {read_hash[:64]}."
            raise Refusal("conflict", f"{said} Read it again with `swarm orchestrate diff {held[0].id}`.")
        cells.take_cells(record)  # a cancelled run has let go of them
        for task in held:
            if task.status != "awaiting_approval":  # its cell was closed meanwhile
                continue
            about = task.question.about if task.question else "change"
            record.emit(Steered(person=approver, action="approved", task=task.id, title=task.title))
            run.top_tier |= about == "top tier"
            if about == "tests":
                task.last.tests_allowed_by = approver
            record.move(task, "pending" if about in ("top tier", "approval") else "merging")
        record.wake()
        return [task.id for task in held]


def _approve_plan(
    record: Record, approver: str, read_hash: str | None, other: Path | dict[str, Any] | None
) -> None:
    from swarm.api.requirements import require_agents
    from swarm.config import load_config
    from swarm.planning.validate import check_file, check_plan
    from swarm.routing import Router

    run, now = record.run, approval_of(record)["hash"]
    if read_hash and read_hash.lower() != now:
        step = f"Read it with `swarm orchestrate plan {run.id}`, then approve it by that hash."
        raise Refusal("conflict", f"The plan is not the one with hash {read_hash[:64]}: it has {now}. {step}")
    if other is not None and run.was_given_epic:  # closing its cells would free whatever waits for them
        step = "Change them with `swarm hive update`, then approve with no other plan."
        raise Refusal(
            "invalid", f"This run's plan is the cells of {run.epic_id}, which it may not replace. {step}"
        )
    cells.take_cells(record)
    if other is not None:
        if isinstance(other, Path):
            plan = check_file(record.store, other).valid_plan(other)
        else:
            plan = check_plan(record.store, other, by_person=True).valid_plan("The edited plan")
        if not run.hosted and not all(subtask.run for subtask in plan.subtasks):
            require_agents(Router(load_config(record.repo), run.agent), run.workflow, run.cluster)
        if not any(task.attempts for task in record.subtasks.values()):
            cells.drop_plan(record, f"{approver} replaced the plan before it ran.")
        run.gates = [gate for gate in run.gates if gate.source != "plan"]
        for gate in run.gates:
            gate.required = gate.source == "option" or run.workflow.needs_all_gates_green
        cells.adopt_plan(record, plan, by_person=True)
    else:
        plan = check_plan(record.store, plan_of(record), by_person=True).valid_plan("The edited plan")
        for task, edited in zip(proposed(record), plan.subtasks, strict=True):
            task.title, task.brief.description, task.brief.files = (
                edited.title,
                edited.description,
                edited.files,
            )
    record.emit(Steered(person=approver, action="approved", title=f"plan {approval_of(record)['hash']}"))
    run.unapproved = ""
    if run.hosted:  # its subagents can now claim the cells
        record.reopen()
        end_ownership(record.store, run.id)
