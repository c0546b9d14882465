"""Making a run's subtasks from a plan or an epic, and taking charge of their cells."""

from typing import TYPE_CHECKING, Any

from hive.cells.blockers import self_and_ancestors
from hive.cells.cell import State
from hive.cells.lookup import find
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.times import iso, micros
from hive.tools import (
    NewSubtask,
    children_of,
    get_cell,
    hive_close,
    hive_create,
    hive_create_epic,
    hive_update,
    owner_of,
    take_ownership,
    why_missing,
)
from mail.paths import Paths
from swarm.model import workflow
from swarm.model.gates import Gate
from swarm.model.lifecycle import SETTLED
from swarm.model.task import PLANNED, Brief, Task
from swarm.planning import graph
from swarm.planning.graph import needs_of
from swarm.records import applying, outsiders, own_cell
from swarm.records.cell_text import criteria_of
from swarm.records.record import Record
from swarm.records.sharing import for_hive, is_closed, is_delivered

if TYPE_CHECKING:
    from swarm.planning.plan import Plan


def adopt_plan(record: Record, plan: "Plan", *, by_person: bool) -> None:
    """Make the run's subtasks, and its epic. A later plan replaces what has not started, or has failed."""
    from learning.outcomes.shape import shape_patterns

    run, planned = record.run, plan.subtasks
    needs = [subtask.dependencies for subtask in planned]
    batches = graph.batches(needs, [each.batch for each in planned], by_depth=run.workflow.build.by_level)
    # With no runner to hold a batch back, the cells' own dependencies must.
    waits = _across_batches(needs, batches) if run.hosted else needs
    cells = [
        NewSubtask(title=each.title, description=each.description, files=each.files, dependencies=list(wait))
        for each, wait in zip(planned, waits, strict=True)
    ]
    if run.epic_id:
        ids, batches = _replace_cells(record, cells), [run.batch + batch - min(batches) for batch in batches]
        if run.workflow.find(workflow.Approve) and not by_person:
            run.unapproved = "The plan has changed, and runs only once a person approves it."
    else:
        if run.cell:
            ids, run.epic_id = _replace_cells(record, cells), run.cell
        else:
            made = hive_create_epic(record.session, plan.epic.title, cells, plan.epic.description)
            ids, run.epic_id = [cell["id"] for cell in made["subtasks"]], made["epic"]["id"]
        run.batch, run.goal = min(batches), run.goal or plan.epic.title
        own = "" if run.description in plan.epic.description else run.description  # an edited plan repeats it
        run.description = "\n\n".join(filter(None, [own, plan.epic.description]))
        run.strategy = plan.strategy or run.strategy
        run.patterns = [*plan.patterns, *shape_patterns([each.files for each in planned], needs)]
    for id, each, batch in zip(ids, planned, batches, strict=True):
        brief = Brief(
            description=each.description,
            files=each.files,
            shared=each.shared,
            complexity=each.estimated_complexity,
            category=each.category,
            skills=each.skills,
            verify=each.verify or None,
            command=each.run or None,
            changes_tests=each.changes_tests,
        )
        after = [ids[at] for at in each.dependencies]
        record.add(Task(id=id, title=each.title, brief=brief, needs=after, batch=batch, cause=PLANNED))
    if plan.acceptance:  # no plan drops the criteria of the run's own cell
        given = criteria_of(find(record.store, run.cell, deleted=True)) if run.cell else []
        run.acceptance = list(dict.fromkeys([*given, *plan.acceptance]))
    run.answer = ""
    if not by_person and set(plan.commands()) - {gate.command for gate in run.gates}:
        run.unapproved = "The plan has shell commands that no person has supplied."
    _name_gates(record, plan.gates)
    _take(record, [str(run.epic_id), *ids])
    record.tell(f"Planned {len(ids)} subtask(s) under epic {run.epic_id}: {plan.epic.title}")
    applying.improve_plan(record, [record.tasks[id] for id in ids], by_person=by_person)
    applying.estimate(record)


def drop_plan(record: Record, reason: str) -> None:
    """Undo a plan that never ran. The cell that the run was started for stays, and so does what it says."""
    run = record.run
    for id in [*record.subtasks, str(run.epic_id)]:
        if id != run.cell:
            hive_close(record.session, id, reason)
    record.forget_tasks()
    run.epic_id, run.description, run.acceptance = None, "", []
    if run.cell:
        cell = find(record.store, run.cell, deleted=True)
        run.description, run.acceptance = cell.get("description", ""), criteria_of(cell)


def _replace_cells(record: Record, cells: list[NewSubtask]) -> list[str]:
    session, ids = record.session, []
    try:
        for each in cells:
            cell = hive_create(
                session,
                each.title,
                description=each.description,
                files=each.files,
                parent_id=record.run.epic_id or record.run.cell,
            )
            ids.append(cell["id"])
    except Refusal:  # the plan goes back to the planner
        for id in ids:
            hive_close(session, id, "Its plan was refused.")
        raise
    for id, each in zip(ids, cells, strict=True):
        if each.dependencies:
            hive_update(session, id, add_depends_on=[ids[at] for at in each.dependencies])
    replaced = [task for task in record.with_status("pending", "failed") if task.cause == PLANNED]
    for task in replaced:
        record.skip(task)
        hive_close(session, task.id, "A new plan replaced it.")
    for task in record.with_status("pending"):  # someone's own cell, which now waits for the new ones
        if any(each.id in task.needs for each in replaced):
            task.needs += ids
            hive_update(session, task.id, add_depends_on=ids)  # from which its needs are read again
    return ids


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
        naming = [task for task in record.tasks.values() if task.brief.verify == gate.command]
        gate.required |= gate.command in named or bool(naming)
        if len(naming) > 1:  # each may fix a part, so a red gate can only be asked of them all
            for task in naming:
                task.brief.verify = None


def adopt_epic(record: Record) -> list[str]:
    """Take in the epic's open cells that the run does not have yet, and see what still waits on others.

    Returns why any were left out.
    """
    run, store = record.run, record.store
    assert run.epic_id
    leaves, is_news = _leaves(record, run.epic_id, []), bool(record.subtasks)
    left_out = []
    for cell, _ in leaves.values():
        if cell["id"] in record.tasks or cell["status"] == "closed":
            continue
        # A subagent claims a cell by itself, maybe before the run has seen it.
        is_free = cell["status"] == "open" or run.hosted
        if not is_free or owner_of(store, cell["id"]) not in (None, run.id):
            left_out.append(f"{cell['id']} is left out: it is {cell['status']} outside this run.")
        elif cell["status"] == "open" and (reason := _why_left_out(store, find(store, cell["id"]))):
            left_out.append(f"{cell['id']} is left out. {reason}")
        else:
            _take(record, [cell["id"]])
            adopt_cell(record, cell, is_news=is_news)
    for said in left_out:
        record.warn(said)
    for task in record.with_status("pending"):
        if task.id in leaves and not task.attempts:
            _link(record, task, leaves[task.id][1])
    _cut_cycles(record)
    return left_out


def why_not_ours(store: Store, cell: State) -> str:
    """Why a person's run must leave this cell to someone else, or for later."""
    id, assignee = cell["id"], cell.get("assignee")
    if assignee and assignee.casefold() != store.repo.user.casefold():
        return f'It is assigned to {assignee}. `swarm hive update {id} --assignee ""` frees it.'
    for holder in self_and_ancestors(store, cell):
        if (until := holder.get("defer_until", 0)) > micros(store.now()):
            return f"It is deferred until {iso(until)}. `swarm hive defer {holder['id']} now` ends that."
    return ""


def _why_left_out(store: Store, cell: State) -> str:
    is_unread = outsiders.is_by_outsider(cell) and not outsiders.is_approved(store, cell)
    return why_not_ours(store, cell) or (outsiders.approval_step(cell) if is_unread else "")


def start_from_cell(record: Record, cell: State, claimant: str | None, *, has_plan: bool) -> None:
    """A plan's subtasks will be the cell's children. With no planner, the cell itself is the one subtask."""
    run = record.run
    run.cell, run.claimant = cell["id"], claimant or run.id
    run.goal, run.description, run.acceptance = cell["title"], cell.get("description", ""), criteria_of(cell)
    if cell.get("assignee") not in (None, run.claimant):  # the person hands over their own cell
        hive_update(Session(record.store), cell["id"], status="open")
    own_cell.hold(record, record.session)
    for child in own_cell.unclosed_children(record.store, cell["id"]):  # an earlier run's
        hive_close(record.session, child["id"], f"Run {run.id} starts {run.cell} afresh.", force=True)
    if not has_plan and run.workflow.starts_unplanned:
        run.epic_id = run.cell
        adopt_cell(record, get_cell(record.store, cell["id"]))


def adopt_cell(record: Record, cell: dict[str, Any], *, is_news: bool = False) -> Task:
    brief = Brief(description=cell["description"], priority=cell["priority"])
    task = record.add(
        Task(id=cell["id"], title=cell["title"], brief=brief, batch=record.run.batch), is_news=is_news
    )
    try:
        brief.files = list(map(Paths(record.store.repo).in_git, cell["files"]))
    except Refusal as refusal:
        task.feedback = f"Its files cannot be used: {refusal}"
        record.move(task, "failed")
    return task


def _leaves(record: Record, parent: str, inherited: list[str]) -> dict[str, tuple[dict[str, Any], list[str]]]:
    """The cells that have no children, each with what it and its ancestors wait for."""
    found: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for cell in children_of(record.store, parent):
        waits = [*inherited, *cell["depends_on"]]
        is_whole = cell["id"] in record.tasks or cell["status"] == "blocked"
        below = {} if is_whole else _leaves(record, cell["id"], waits)
        found |= below or ({} if cell["issue_type"] == "epic" else {cell["id"]: (cell, waits)})
    return found


def _link(record: Record, task: Task, waits: list[str]) -> None:
    # In a run of subagents a skipped subtask is no longer among the waits, but a worker must hear of it.
    skipped = [need for need in task.needs if record.tasks[need].status == "skipped"]
    task.needs, task.outside_needs = [], []
    for need in dict.fromkeys([*skipped, *waits]):
        if need in record.tasks:
            task.needs.append(need)
        elif missing := why_missing(record.store, need, "HEAD" if record.run.hosted else record.run.base):
            inside = [cell for cell in _leaves(record, need, []) if cell in record.tasks and cell != task.id]
            if is_delivered(record.store, need) and not inside:
                record.warn(f"{task.id} cannot start yet. {missing}")
            task.needs += inside
            task.outside_needs += [] if inside else [need]


def _cut_cycles(record: Record) -> None:
    """Two clones can form a cycle between them. Its cells wait, and the rest goes on."""
    tasks = list(record.subtasks.values())
    for cycle in graph.break_cycles(needs_of(tasks), most=len(tasks) ** 2)[0]:
        waiting, need = tasks[cycle[0]], tasks[cycle[1]].id
        waiting.needs = [each for each in waiting.needs if each != need]
        waiting.outside_needs.append(need)
        record.warn(f"{waiting.id} and {need} wait for each other. Remove one of the dependencies.")


def add_task(record: Record, task: Task) -> None:
    """Add what a step has decided on. A subtask gets a cell."""
    if task.kind == "change":
        task.title = " ".join(for_hive(task.title, 200).split())
        description = task.brief.description = for_hive(task.brief.description, 20_000)
        cell = hive_create(
            record.session,
            task.title,
            type="task" if task.job else "bug",
            description=description,
            parent_id=record.run.epic_id,
        )
        task.id = cell["id"]
        _take(record, [task.id])
    record.add(task, is_news=task.kind == "change")


def take_cells(record: Record) -> None:
    """Take ownership, or take it back after a stop in which people were free to work on the cells."""
    run, store = record.run, record.store
    if run.cell and not is_closed(store, run.cell):
        own_cell.hold(record, record.session)
    ours = [run.epic_id] if run.epic_id and not is_closed(store, run.epic_id) else []
    for task in record.subtasks.values():
        if task.status in SETTLED or skip_if_closed(record, task):
            continue
        is_unowned = not run.hosted and owner_of(store, task.id) is None
        if is_unowned and (cell := get_cell(store, task.id))["status"] == "in_progress":
            step = "Let them finish, or release the claim, then resume."
            raise Refusal("conflict", f"{cell['assignee']} has claimed {task.id}. {step}")
        ours.append(task.id)
    _take(record, ours)


def skip_if_closed(record: Record, task: Task) -> bool:
    """Anyone may close a cell that no run owns."""
    if was_closed := owner_of(record.store, task.id) is None and is_delivered(record.store, task.id):
        record.skip(task)
        record.warn(f"{task.id} was finished outside the run, so it is skipped, and nothing has checked it.")
    return was_closed


def _take(record: Record, cells: list[str]) -> None:
    """Subagents must be able to claim their cells, so their run holds those only until it is approved."""
    if not record.run.hosted or record.run.unapproved:
        take_ownership(record.store, cells, record.run.id)
