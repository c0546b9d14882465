"""What a person or a host agent should do next about a run."""

from swarm.api.plans import approval_of, turning_down
from swarm.judge.evidence import unverified_because
from swarm.model.lifecycle import DELIVERED
from swarm.records.record import Record

MAX_OFFERED = 10


def next_step(record: Record, status: str) -> str:
    run = record.run
    command = "`swarm orchestrate {}`".format
    if status == "completed":
        if run.workflow.name.startswith("ideation "):
            return "`swarm ideation status` says how to save its result, or what comes after that."
        if run.landed or run.hosted or run.head == run.base:
            return ""
        if run.is_handed_over:
            return f"Answer its checks and reviews with {command(f'follow {run.id}')}."
        if run.pull_request or run.workflow.opens_pull_request:
            return f"Push it to a pull request with {command(f'land {run.id} --pr')}."
        options = ["--onto BRANCH"] if not run.base_branch else []
        options += ["--unverified"] if unverified_because(record).stops_landing else []
        return f"Bring it onto your branch with {command(' '.join(['land', run.id, *options]))}."
    if run.hosted and not run.unapproved and status != "cancelled":
        return _next_for_host(record)
    if status == "awaiting_approval":
        pinned = f" --hash {approval_of(record)['hash']}" if run.unapproved else ""
        approve = f"A person approves with {command(f'approve {run.id}{pinned}')}, in their own terminal."
        return " ".join(filter(None, [approve, turning_down(record)]))
    if status == "over_budget":
        return f"Go on with {command(f'resume {run.id} --budget USD')} or `--tokens N`."
    steps = _steering_steps(record)
    if status != "running":
        steps.append(f"Go on with {command(f'resume {run.id}')}.")
        if any(task.work.saved and task.status not in DELIVERED for task in record.subtasks.values()):
            steps.append("To recover unmerged work, run `git switch -c NAME REF` with its saved ref.")
    return " ".join(steps)


def _steering_steps(record: Record) -> list[str]:
    if any(
        task.kind != "change" and task.question and task.question.about in ("worker", "step")
        for task in record.tasks.values()
    ):
        return [f"Use `swarm orchestrate answer {record.run.id} TEXT`."]
    steps = []
    if blocked := record.with_status("blocked"):
        steps.append(f"Use `swarm orchestrate answer {blocked[0].id} TEXT`, `retry` or `skip`.")
    if failed := record.with_status("failed"):
        steps.append(f"Use `swarm orchestrate retry {failed[0].id} [TEXT]` or `skip`.")
    return steps


def _next_for_host(record: Record) -> str:
    from swarm.engine.subagents import ready

    steps = _steering_steps(record)
    if cells := [task.id for task in ready(record)][:MAX_OFFERED]:
        steps.append(
            f"Give the prompt from swarm_spawn_subtask to a subagent for each of: {', '.join(cells)}."
        )
    if held := [task.id for task in record.with_status("awaiting_approval")]:
        steps.append(f"A person reads the change and runs `swarm orchestrate approve {held[0]}`.")
    if approved := [task.id for task in record.with_status("merging")]:
        steps.append(f"The subagent of {approved[0]} calls swarm_complete again.")
    if record.run.status == "blocked" and not any(task.question for task in record.tasks.values()):
        return "Mend that, then go on with swarm_resume."
    if not steps and record.with_status("running"):
        return "Wait for the subagents to call swarm_complete."
    return " ".join(steps) or "Go on with swarm_resume."
