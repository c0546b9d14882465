"""A run's subtasks and their cells in the hive."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.credentials import scrub
from hive.errors import Refusal
from hive.tools import (
    NewSubtask,
    assign,
    children_of,
    custodian,
    end_custody,
    get_cell,
    hive_close,
    hive_create,
    hive_create_epic,
    take_custody,
)
from mail.paths import Paths
from swarm.judge.gates import Gate
from swarm.planning import graph
from swarm.runs.record import Record
from swarm.runs.state import SETTLED, Subtask
from swarm.workspace.commits import readable
from swarm.workspace.places import pools_folder

if TYPE_CHECKING:
    from swarm.planning.plan import Plan


def for_hive(text: str, most: int = 4000) -> str:
    """Output of workers and gates, made fit for the shared journal: no credential, no local folder."""
    text = re.sub(rf"{re.escape(str(pools_folder()))}/\w+/\d+/tree/[^/\s]+/?", "./", readable(text))
    text = re.sub(rf"(?<![\w.]){re.escape(str(Path.home()))}(?=/)", "~", text)
    return scrub(text)[:most]


def adopt_plan(record: Record, plan: "Plan", *, by_person: bool) -> None:
    """Make the epic and the run's subtasks."""
    from learning.outcomes.shape import shape_patterns

    run, planned = record.run, plan.subtasks
    needs = [subtask.dependencies for subtask in planned]
    batches = graph.batches(needs, [subtask.batch for subtask in planned], by_depth=run.pattern.batches)
    # With no runner to hold a batch back, the cells' own dependencies must.
    waits = _across_batches(needs, batches) if run.hosted else needs
    cells = [
        NewSubtask(title=each.title, description=each.description, files=each.files, dependencies=list(wait))
        for each, wait in zip(planned, waits, strict=True)
    ]
    made = hive_create_epic(record.session, plan.epic.title, cells, plan.epic.description)
    ids = [cell["id"] for cell in made["subtasks"]]
    record.subtasks = {
        cell: Subtask(
            id=cell,
            title=each.title,
            description=each.description,
            files=each.files,
            needs=[ids[index] for index in each.dependencies],
            complexity=each.estimated_complexity,
            category=each.category,
            skills=each.skills,
            batch=batch,
            verify=each.verify or None,
            run=each.run or None,
            changes_tests=each.changes_tests,
        )
        for cell, each, batch in zip(ids, planned, batches, strict=True)
    }
    run.epic_id, run.batch = made["epic"]["id"], min(batches)
    run.goal, run.description = run.goal or plan.epic.title, plan.epic.description
    run.acceptance, run.strategy = plan.acceptance, plan.strategy or run.strategy
    run.patterns = [*plan.patterns, *shape_patterns([each.files for each in planned], needs)]
    if not by_person and set(plan.commands()) - {gate.command for gate in run.gates}:
        run.unapproved = "The plan has shell commands that no person has supplied."
    _name_gates(record, plan.gates)
    take_custody(record.store, [made["epic"]["id"], *ids], run.id)
    record.tell(f"Planned {len(ids)} subtask(s) under epic {run.epic_id}: {plan.epic.title}")


def _across_batches(needs: graph.Needs, batches: list[int]) -> list[list[int]]:
    previous = dict(zip(sorted(set(batches))[1:], sorted(set(batches)), strict=False))
    return [
        sorted({*own, *(index for index, other in enumerate(batches) if other == previous.get(batch))})
        for own, batch in zip(needs, batches, strict=True)
    ]


def _name_gates(record: Record, named: list[str]) -> None:
    gates = record.run.gates
    gates += [Gate(command, "plan") for command in named if command not in {gate.command for gate in gates}]
    for gate in gates:
        naming = [subtask for subtask in record.subtasks.values() if subtask.verify == gate.command]
        gate.required |= gate.command in named or bool(naming)
        for subtask in naming if len(naming) > 1 else ():
            subtask.verify = None  # each may fix a part, so a red gate can only be asked of them all


def adopt_epic(record: Record) -> None:
    """Take in the epic's open cells that the run does not have yet, and see what still waits on others."""
    run, store = record.run, record.store
    assert run.epic_id
    leaves = _leaves(record, run.epic_id, [])
    new = {}
    for cell, _ in leaves.values():
        if cell["id"] in record.subtasks or cell["status"] == "closed":
            continue
        if cell["status"] != "open" or custodian(store, cell["id"]) not in (None, run.id):
            record.warn(f"{cell['id']} is left out: it is {cell['status']} outside this run.")
        else:
            new[cell["id"]] = _subtask_of(record, cell)
    take_custody(store, list(new), run.id)
    if record.subtasks:
        for subtask in new.values():
            record.tell(f"Picked up {subtask.id}: {subtask.title}")
    record.subtasks |= new
    for subtask in record.with_status("pending"):
        if subtask.id in leaves and not subtask.attempts:
            _link(record, subtask, leaves[subtask.id][1])
    _cut_cycles(record)


def _leaves(record: Record, parent: str, inherited: list[str]) -> dict[str, tuple[dict[str, Any], list[str]]]:
    """The cells that have no children, each with what it and its ancestors wait for."""
    found: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for cell in children_of(record.store, parent):
        waits = [*inherited, *cell["depends_on"]]
        below = (
            {}
            if cell["id"] in record.subtasks or cell["status"] == "blocked"
            else _leaves(record, cell["id"], waits)
        )
        found |= below or ({} if cell["issue_type"] == "epic" else {cell["id"]: (cell, waits)})
    return found


def _subtask_of(record: Record, cell: dict[str, Any]) -> Subtask:
    subtask = Subtask(
        id=cell["id"], title=cell["title"], description=cell["description"], batch=record.run.batch
    )
    try:
        subtask.files = list(map(Paths(record.store.repo).in_git, cell["files"]))
    except Refusal as refusal:
        subtask.status, subtask.feedback = "failed", f"Its files cannot be used: {refusal}"
    return subtask


def _link(record: Record, subtask: Subtask, waits: list[str]) -> None:
    subtask.needs, subtask.outside_needs = [], []
    for need in dict.fromkeys(waits):
        if need in record.subtasks:
            subtask.needs.append(need)
        elif not _is_closed(record, need):
            inside = [
                cell for cell in _leaves(record, need, []) if cell in record.subtasks and cell != subtask.id
            ]
            subtask.needs += inside
            subtask.outside_needs += [] if inside else [need]


def _is_closed(record: Record, cell: str) -> bool:
    try:
        return bool(get_cell(record.store, cell)["status"] == "closed")
    except Refusal:  # deleted, so it holds nothing up
        return True


def _cut_cycles(record: Record) -> None:
    """Two clones can form a cycle between them. Its cells wait, and the rest goes on."""
    subtasks = list(record.subtasks.values())
    for cycle in graph.break_cycles(needs_of(subtasks), most=len(subtasks) ** 2)[0]:
        waiting, need = subtasks[cycle[0]], subtasks[cycle[1]].id
        waiting.needs = [each for each in waiting.needs if each != need]
        waiting.outside_needs.append(need)
        record.warn(f"{waiting.id} and {need} wait for each other. Remove one of the dependencies.")


def needs_of(subtasks: list[Subtask]) -> list[list[int]]:
    index = {subtask.id: position for position, subtask in enumerate(subtasks)}
    return [[index[need] for need in subtask.needs] for subtask in subtasks]


def add_fix(record: Record, title: str, description: str, *, from_review: bool = False) -> Subtask:
    title, description = " ".join(for_hive(title, 200).split()), for_hive(description, 20_000)
    cell = hive_create(
        record.session, title, type="bug", description=description, parent_id=record.run.epic_id
    )
    take_custody(record.store, [cell["id"]], record.run.id)
    record.subtasks[cell["id"]] = Subtask(
        id=cell["id"],
        title=title,
        description=description,
        batch=record.run.batch,
        origin="review" if from_review else "fix",
    )
    record.tell(f"Added {cell['id']}: {title}")
    return record.subtasks[cell["id"]]


def take_cells(record: Record) -> None:
    """Take custody, or take it back after a stop in which people were free to work on the cells."""
    run, store = record.run, record.store
    ours = [run.epic_id] if run.epic_id and not _is_closed(record, run.epic_id) else []
    for subtask in record.subtasks.values():
        if subtask.status in SETTLED:
            continue
        if custodian(store, subtask.id) is None:
            if _is_closed(record, subtask.id):
                subtask.status = "skipped"
                record.warn(f"{subtask.id} was closed outside the run, so it is skipped.")
                continue
            if (cell := get_cell(store, subtask.id))["status"] == "in_progress":
                step = "Let them finish, or release the claim, then resume."
                raise Refusal("conflict", f"{cell['assignee']} has claimed {subtask.id}. {step}")
        ours.append(subtask.id)
    take_custody(store, ours, run.id)


def give_up_cells(record: Record) -> None:
    for subtask in record.subtasks.values():
        if subtask.status != "merged" and custodian(record.store, subtask.id) == record.run.id:
            assign(record.session, subtask.id, None, "open")
    end_custody(record.store, record.run.id)


def close_finished(record: Record, parent: str, reason: str) -> bool:
    """Close the epic, and those inside it, if all their work is closed."""
    children = children_of(record.store, parent)
    done = [cell["status"] == "closed" or close_finished(record, cell["id"], reason) for cell in children]
    if children and all(done) and not _is_closed(record, parent):
        hive_close(record.session, parent, reason)
    return bool(children) and all(done)
