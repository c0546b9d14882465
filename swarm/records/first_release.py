"""Converting the runs that release 0.1.0 stored. It works on plain JSON, so later models cannot break it."""

import json
from typing import Any

from sqlite_utils import Database

Json = dict[str, Any]

_ENDINGS = {"finished": "answered", "weakens_gates": "changed_tests"}
_STEPS = {"plan": "build", "review": "review fix", "fix": "gate fix"}
_KINDS = {"plan": "plan", "code review": "report", "security review": "report", "verification": "verdict"}
_CHECKS = {"code review": ["code"], "security review": ["security"], "verification": ["acceptance"]}


def convert(db: Database) -> None:
    def rows(table: str, run: str) -> list[Json]:
        query = f"SELECT state FROM {table} WHERE run = ? ORDER BY position"
        return [json.loads(text) for (text,) in db.execute(query, [run]).fetchall()]

    def write(table: str, run: str, items: list[Json]) -> None:
        for position, item in enumerate(items):
            db.execute(f"INSERT INTO {table} VALUES (?, ?, ?)", [run, position, json.dumps(item)])

    delivered = {
        cell for (cell,) in db.execute("SELECT cell FROM cell_work WHERE json_extract(state, '$.ended')")
    }
    for id, text in db.execute("SELECT id, state FROM runs").fetchall():
        run, attempts = json.loads(text), list(map(_attempt, rows("run_turns", id)))
        tasks = [_subtask(each, attempts) for each in rows("run_subtasks", id)]
        for task in tasks:  # a run of subagents left its subtasks as they were planned
            if run["hosted"] and task["id"] in delivered:
                task["status"] = "merged"
        write("run_tasks", id, [*tasks, *_other_tasks(run, attempts)])
        write("run_attempts", id, attempts)
        db.execute("UPDATE runs SET state = ? WHERE id = ?", [json.dumps(_run(run, attempts)), id])
    for (id,) in db.execute("SELECT DISTINCT run FROM run_turns WHERE run GLOB 'lone:*'").fetchall():
        write("run_attempts", id, list(map(_attempt, rows("run_turns", id))))


def _run(run: Json, attempts: list[Json]) -> Json:
    old = run["pattern"]
    build = {"instructions": old["worker"], "by_level": old["batches"]}
    build |= {key: old[key] for key in ("open_list", "shares_handoffs", "test_first")}
    steps = [
        (old["plans"], {"name": "plan", "instructions": old["planner"]}),
        (old["approval"], {"name": "approve"}),
        (True, {"name": "build", **build}),
        (True, {"name": "prove", "rounds": old["gate_rounds"], "all_gates": old["all_gates"]}),
        (old["review_rounds"], {"name": "review", "rounds": old["review_rounds"]}),
        (True, {"name": "next batch"}),
        (old["verify_rounds"], {"name": "verify", "rounds": old["verify_rounds"]}),
        (old["land"], {"name": "land"}),
    ]
    workflow = {key: old[key] for key in ("name", "summary", "workers", "attempts")}
    # A red gate compared no tests then, so it must not pass for one that has only old failures.
    gates = [
        gate | {"unusable": gate["green"] is False, "flaky_tests": [gate["command"]] if gate["flaky"] else []}
        for gate in run["gates"]
    ]
    return run | {
        "workflow": workflow | {"steps": [step for is_wanted, step in steps if is_wanted]},
        "gates": gates,
        "batch_base": run["review_from"],
        "last_seen": max((attempt["ended"] or attempt["started"] for attempt in attempts), default=0),
    }


def _attempt(turn: Json) -> Json:
    ending = _ENDINGS.get(turn["ending"], turn["ending"])
    return turn | {"task": turn["subject"], "ending": ending}


def _subtask(old: Json, attempts: list[Json]) -> Json:
    own = [attempt for attempt in attempts if attempt["task"] == old["id"]]
    if own:
        work = {key: old[key] for key in ("commit", "saved", "message", "changed", "conflicts")}
        own[-1] |= {key: old[key] for key in ("conversation", "guidance_given", "merged_as")}
        own[-1] |= {"workspace": old["worktree"], "work": work | {"warnings": old["warned"]}}
        own[-1]["report"] = {key: old[key] for key in ("summary", "verification", "handoff")}
    if old["status"] == "awaiting_approval":
        about = "top tier" if old["asks_for_top"] else "change"
    else:
        about = "provider" if old["faults"] > 3 else "worker"
    brief = {key: old[key] for key in ("description", "files", "complexity", "category", "skills", "verify")}
    kept = ("id", "title", "needs", "outside_needs", "batch", "status", "feedback", "guidance", "also_held")
    return {key: old[key] for key in (*kept, "extra_attempts", "by_hand")} | {
        "step": _STEPS[old["origin"]],
        "brief": brief | {"command": old["run"]},
        "route": {key: old[key] for key in ("tier", "fallback", "faults")},
        "question": {"about": about, "text": old["question"]} if old["question"] else None,
    }


def _other_tasks(run: Json, attempts: list[Json]) -> list[Json]:
    """Done tasks stand for the counters of plans and reviews. Open ones are asked again."""
    tasks: list[Json] = []

    def add(step: str, status: str, batch: int, at: str | None) -> Json:
        id = f"{step.replace(' ', '-')}-{sum(task['step'] == step for task in tasks) + 1}"
        since = run["base"] if step == "verification" else run["review_from"] or run["base"]
        reads = None if step == "plan" else {"since": since, "at": at or run["base"]}
        tasks.append({"id": id, "kind": _KINDS[step], "step": step, "title": f"the {step}", "status": status})
        tasks[-1] |= {"batch": batch, "reads": reads, "checks": _CHECKS.get(step, [])}
        if step == "verification":
            tasks[-1]["criteria"] = run["acceptance"] or [run["goal"]]
        elif step == "security review":  # it belongs to the round of the code review before it
            tasks[-1]["cause"] = next(
                (each["id"] for each in tasks[::-1] if each["step"] == "code review"), None
            )
        return tasks[-1]

    for step in _KINDS:
        own = [attempt for attempt in attempts if attempt["task"] == step]
        if own:  # in no batch, so that it uses up no round
            id = add(step, "done", -1, run["accepted"] if step == "verification" else run["reviewed"])["id"]
            for attempt in own:
                attempt |= {"task": id, "ending": attempt["ending"] or "cancelled"}
    for _ in range(run["reviews"]):
        for step in ("code review", "security review"):
            add(step, "done", run["batch"], run["reviewed"])
    for inquiry in run["inquiries"]:
        add(inquiry["kind"], "pending", run["batch"], inquiry["head"])
    if not run["epic_id"] and not run["inquiries"] and tasks:  # its planner had failed
        add("plan", "pending", 0, None)
    return tasks
