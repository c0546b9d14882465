"""Going on from a finished run, with more that the person wants."""

import re

from hive.credentials import refuse_credentials
from hive.errors import Refusal, require_text
from hive.session import Session
from hive.tool import Result, tool
from hive.tools import hive_update
from swarm.api.summary import paged, summarise
from swarm.model.events import Steered
from swarm.model.lifecycle import SETTLED
from swarm.model.task import PLANNED, Brief, Task
from swarm.model.workflow import MakePlan, Once
from swarm.planning.decompose import MAX_TASK
from swarm.records.liveness import sole_runner, true_status
from swarm.records.lookup import find_run
from swarm.records.record import Record
from swarm.records.sharing import is_closed
from swarm.workspace.commits import branch_tip, is_ancestor


def prepare_revision(record: Record, person: str, text: str) -> None:
    """Reopen the run, for the runner that the caller is about to give it."""
    from swarm.api.requirements import require_agents
    from swarm.config import load_config
    from swarm.engine.effects import add_tasks
    from swarm.routing import Router

    require_text("text", text, MAX_TASK)
    refuse_credentials(text)
    if record.run.hosted:
        raise Refusal("invalid", f"Run {record.run.id} worked in your checkout. Start another for this.")
    if (status := true_status(record)) not in ("completed", "failed"):
        step = "Let it finish first, or guide one of its subtasks with `swarm orchestrate answer`."
        raise Refusal("not_ready", f"Run {record.run.id} is {status.replace('_', ' ')}. {step}")
    workflow = record.run.workflow
    if not workflow.has_workers or (status == "failed" and not record.run.epic_id and workflow.find(Once)):
        step = f"Start a new run, such as `swarm orchestrate {workflow.name} TEXT`."
        raise Refusal("invalid", f"Run {record.run.id} has no branch to go on from. {step}")
    require_agents(
        Router(load_config(record.repo), record.run.agent), record.run.workflow, record.run.cluster
    )
    with sole_runner(record), record.editing():
        run = record.run
        _take_later_commits(record)
        if run.epic_id and is_closed(record.store, run.epic_id):
            hive_update(record.session, run.epic_id, status="open")
        for task in record.tasks.values():
            is_replaced = task.cause == PLANNED and run.workflow.find(MakePlan)
            if task.kind == "plan" and task.status not in SETTLED:  # or two planners would each plan it all
                record.skip(task)
            elif task.status == "failed" and task.kind == "change" and task.attempts and not is_replaced:
                record.retry(task)
        run.given_up = ""
        record.reopen()
        run.revisions, run.rounds_from, run.answer = [*run.revisions, text], len(record.tasks), ""
        run.batch = max((task.batch for task in record.tasks.values()), default=0) + 1
        run.batch_base = run.head
        record.emit(Steered(person=person, action="revised", title=f"run {run.id}", words=text))
        task = Task(title=_title_of(text), brief=Brief(description=text), batch=run.batch)
        if run.workflow.find(MakePlan):
            task.kind, task.step, task.title = "plan", "revise", "the plan for the revision"
        add_tasks(record, [task])


def _title_of(text: str) -> str:
    """Its first words. A comment on a line opens with that line's place and its quoted code."""
    words = re.sub(r"\A(?=.*:\d).*\n>.*\n\s*", "", text.strip())
    return words.splitlines()[0]


def _take_later_commits(record: Record) -> None:
    """Go on from what the person has committed since: on the run's branch, or else on their own."""
    run, root = record.run, record.repo.root
    for branch in filter(None, [run.branch, run.landed] if run.epic_id else [run.base_branch]):
        tip = branch_tip(root, branch)
        if tip and tip != run.head and is_ancestor(root, run.head, tip):
            run.head = tip
            if branch == run.branch:
                run.landed = None
            else:
                run.base = tip
            run.forget_gates()


@tool("work revise", "coordinator", slow=True, positional=("text",))
def swarm_revise(session: Session, text: str, run: str | None = None) -> Result:
    """Go on from a finished or landed run, on its branch, in the background.

    Args:
        text: What the person wants changed, in their own words.
        run: By default, the latest.

    Example:
        swarm work revise "Also accept a trailing slash"
    """
    from swarm.api.launch import launch

    if session.fixed:  # the caller has a token, and the workers would have a shell
        raise Refusal("forbidden", "A run cannot be revised over HTTP. Start a new one with swarm_run.")
    record = Record(session.store, find_run(session.store, run))
    prepare_revision(record, session.name, text)
    launch(record)
    return paged(summarise(record))
