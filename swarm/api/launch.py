"""Starting a run that outlives whoever asked for it."""

import subprocess
from typing import Any

from hive.private import open_private
from hive.session import Session
from hive.tool import Result, tool
from swarm.records.record import Record
from swarm.workspace.places import log_folder


def launch(record: Record) -> None:
    """Give the run a runner in the background."""
    from swarm.processes import own_command

    with record.editing():
        record.reopen()
    logs = log_folder(record.store.repo, record.run.id)
    with open_private(logs / "runner.log") as log:
        # The shell exits at once, so the runner is nobody's child when a client ends its own children.
        subprocess.run(
            [
                "sh",
                "-c",
                '"$@" &',
                "sh",
                *own_command(),
                "orchestrate",
                "resume",
                "--reopened",
                record.run.id,
            ],
            cwd=record.repo.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            check=True,
        )


@tool("work run", "coordinator", slow=True, positional=())
def swarm_run(
    session: Session,
    plan: dict[str, Any] | str | None = None,
    epic_id: str | None = None,
    pattern: str = "swarm",
    workers: int | None = None,
    task: str = "",
    hosted: bool = False,
    inputs: dict[str, Any] | None = None,
) -> Result:
    """Run a plan or epic in the background; follow it with swarm_status. hosted: use my own subagents.

    Shell commands in a plan that arrives this way wait for a person's approval.

    Args:
        plan: The plan, or a model's answer that holds one.
        epic_id: An epic whose open cells are the subtasks.
        pattern: A workflow's name.
        workers: How many work at once.
        task: What the person asked for. With no plan or epic, a headless agent plans it.
        hosted: Start no runner. Subagents take the cells with swarm_spawn_subtask and swarm_complete.
        inputs: The workflow's own options.

    Example:
        swarm work run --epic-id EPIC --pattern team
    """
    from hive.errors import Refusal
    from swarm.api.start import Request, create_run
    from swarm.api.summary import paged, summarise

    if hosted and plan is None and epic_id is None:
        raise Refusal("invalid", "A hosted run needs a plan or an epic_id. Make one with swarm_decompose.")
    request = Request(pattern=pattern, task=task, plan=plan, epic=epic_id, workers=workers, hosted=hosted)
    request.inputs, request.by_model = inputs or {}, True
    request.from_afar = session.fixed  # only a token fixes a coordinator's name
    record = create_run(session.store, request)
    if record.run.status == "running" and not hosted:
        launch(record)
    return paged(summarise(record))
