"""What only a person may let through: a plan, a held change, or the use of the top tier."""

import os
from pathlib import Path

from hive.errors import Refusal
from hive.session import Session
from hive.tools import hive_close
from swarm.hosted.screening import approve_change, held_cells
from swarm.runs import cells
from swarm.runs.record import Record, find_run, run_of
from swarm.runs.summary import approval_of, plan_of


def require_person(what: str) -> None:
    """This guards against a model's mistake. It cannot stop an agent that clears its environment."""
    from swarm.agents import inside_agent

    if who := "a worker" if os.environ.get("SWARM_WORKER") else inside_agent():
        raise Refusal(
            "forbidden", f"Only a person may {what}, and this is {who}. Run it in your own terminal."
        )


def approve(
    record: Record, approver: str, *, plan_hash: str | None = None, plan_file: Path | None = None
) -> None:
    """Approve what the run waits for: its plan, or else its held changes and the use of the top tier."""
    from swarm.engine.moves import move

    require_person("approve")
    with record.editing():
        run, held = record.run, record.with_status("awaiting_approval")
        if run.unapproved and run.epic_id:
            _approve_plan(record, approver, plan_hash, plan_file)
        elif plan_hash or plan_file or not held:
            what = "no plan that awaits" if held else "nothing that awaits"
            raise Refusal(
                "conflict", f"Run {run.id} has {what} approval. See `swarm orchestrate status {run.id}`."
            )
        else:
            cells.take_cells(record)  # a cancelled run has let go of them
        for subtask in record.with_status("awaiting_approval"):
            record.tell(f"{approver} approved {subtask.title}")
            if subtask.changed_tests:
                subtask.tests_allowed_by, subtask.changed_tests = approver, ""
            run.top_tier |= subtask.asks_for_top
            move(record, subtask, "pending" if subtask.asks_for_top else "merging")
            subtask.asks_for_top, subtask.question = False, ""


def approve_hosted(session: Session, text: str | None) -> list[str]:
    """Approve the held change of a subagent's cell, or all those of a run. Returns the cells."""
    store = session.store
    if held := held_cells(store):
        require_person("approve")
        run = None if text in held else find_run(store, text)
        held = [cell for cell in held if cell == text or (run and run_of(store, cell) == run)]
    for cell in held:
        approve_change(session, cell)
    return held


def _approve_plan(record: Record, approver: str, plan_hash: str | None, plan_file: Path | None) -> None:
    from swarm.config import load_config
    from swarm.planning.validate import check_file, check_plan
    from swarm.routing import Router
    from swarm.runs.start import hand_to_host, require_agents

    run, now = record.run, approval_of(record)["hash"]
    if plan_hash and plan_hash.lower() != now:
        step = f"Read it with `swarm orchestrate plan {run.id}`, then approve it by that hash."
        raise Refusal("conflict", f"The plan is not the one with hash {plan_hash[:64]}: it has {now}. {step}")
    cells.take_cells(record)
    if plan_file:
        plan = check_file(record.store, plan_file).valid_plan(plan_file)
        if not run.hosted and not all(subtask.run for subtask in plan.subtasks):
            require_agents(Router(load_config(record.repo), run.agent), run.pattern, run.cluster)
        for cell in [*record.subtasks, str(run.epic_id)]:
            hive_close(record.session, cell, f"{approver} replaced the plan before it ran.")
        run.gates = [gate for gate in run.gates if gate.source != "plan"]
        for gate in run.gates:
            gate.required = gate.source == "option" or run.pattern.all_gates
        cells.adopt_plan(record, plan, by_person=True)
    else:
        plan = check_plan(record.store, plan_of(record), by_person=True).valid_plan("The edited plan")
        for subtask, edited in zip(record.subtasks.values(), plan.subtasks, strict=True):
            subtask.title, subtask.description, subtask.files = edited.title, edited.description, edited.files
    record.tell(f"{approver} approved plan {approval_of(record)['hash']}")
    run.unapproved = ""
    if run.hosted:
        hand_to_host(record)
