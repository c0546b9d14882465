"""The list of runs, one run, and one of its tasks."""

import json
import math
from collections import Counter
from dataclasses import asdict
from sqlite3 import Row
from typing import TypeVar

from cli.report import runs as shared
from cli.ui.pages.home import briefly
from cli.ui.reader import UNDER_WAY, Page, Query, Reader, number_in
from cli.ui.transcript import OUTPUT_SECONDS, transcript
from hive.errors import Refusal
from hive.tool import Result
from swarm.api.inspection import commit_of, last_line
from swarm.api.plans import plan_of
from swarm.model import stack
from swarm.model.attempt import Attempt
from swarm.model.events import AttemptEnded
from swarm.model.task import Task
from swarm.records.lookup import find_run, run_ids
from swarm.records.record import Record
from swarm.workspace.places import gate_log, log_folder, turn_log

RUNS_ON_A_PAGE = 25
TASKS_ON_A_PAGE = 100
LATEST_EVENTS = 12
EVENTS_ON_A_PAGE = 300
MAX_IN_FORM = 50  # a larger plan is edited as JSON

Item = TypeVar("Item")


def listing(reader: Reader, query: Query) -> Page:
    ids = run_ids(reader.store)
    shown, pages = one_page(ids, query, RUNS_ON_A_PAGE)
    return Page("runs.html", {"runs": [briefly(reader.run(id)) for id in shown], "pages": pages})


def one_page(items: list[Item], query: Query, size: int) -> tuple[list[Item], Result]:
    count = max(math.ceil(len(items) / size), 1)
    number = min(number_in(query, "page", 1), count)
    return items[(number - 1) * size : number * size], {"number": number, "count": count}


def open_run(reader: Reader, text: str) -> tuple[Record, Result]:
    """With the data for the heading that all of a run's pages have."""
    id = find_run(reader.store, text)
    return reader.record(id), {"run": briefly(reader.run(id))}


def overview(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    tasks, now = shared.in_order_of_start(record), record.now()
    is_live = data["run"]["status"] in UNDER_WAY
    wanted = [task for task in tasks if query.get("status") in (None, task.status)]
    shown, pages = one_page(wanted, query, TASKS_ON_A_PAGE)
    dollars, _ = record.spent()
    data |= {
        "timeline": shared.timeline_of(record, shown, _critical(record, data["run"])),
        "pages": pages,
        "statuses": dict(Counter(task.status for task in tasks)),
        "at_work": [
            _at_work(record, attempt, now) for attempt in record.attempts if is_live and attempt.ended is None
        ],
        "is_trying_gates": is_live
        and not record.run.hosted
        and any(gate.is_untried for gate in record.run.gates),
        "queue": _queue(record),
        "budget": {"spent": dollars, "usd": record.run.budget_usd},
        "events": _events(record, record.story()[-LATEST_EVENTS:]),
    }
    return Page(
        "run.html", data, stale_after=2 * OUTPUT_SECONDS if data["at_work"] and len(tasks) < 100 else None
    )


def _queue(record: Record) -> list[Result]:
    places = {task.id: "the gates judge it" for task in stack.stacked(record)}
    held = {task.id: "waits for work that was sent back" for task in stack.held_back(record)}
    order = dict.fromkeys([*places, *(task.id for task in record.with_status("merging"))])
    said = places | held
    return [{"id": id, "title": record.tasks[id].title, "state": said.get(id, "in line")} for id in order]


def _critical(record: Record, run: Result) -> list[Attempt]:
    """The path is known once the run has stopped."""
    return [] if run["status"] in UNDER_WAY else shared.critical_attempts(record)


def _at_work(record: Record, attempt: Attempt, now: float) -> Result:
    log = turn_log(log_folder(record.store.repo, record.run.id), attempt.number)
    return shared.describe_attempt(attempt, now) | {
        "id": attempt.task,
        "title": shared.title_of(record.tasks[attempt.task]),
        "action": attempt.action or last_line(log),
    }


def _events(record: Record, rows: list[Row]) -> list[Result]:
    """Newest first."""
    typed = dict(record.events(rows[0]["id"] - 1)) if rows else {}
    shown = []
    for row in reversed(rows):
        event, task = typed[row["id"]], getattr(typed[row["id"]], "task", None)
        if isinstance(event, AttemptEnded):
            status = shared.outcome_of(record.attempts[event.attempt - 1])
        else:
            status = "paused" if event.kind == "warning" else getattr(event, "status", "")
        shown.append({**row, "status": status, "task": task if task in record.tasks else None})
    return shown


def graph(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    return Page("graph.html", data | {"graph": shared.graph_of(record, _critical(record, data["run"]))})


def log(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    rows, pages = one_page(record.story()[::-1], query, EVENTS_ON_A_PAGE)
    logs = log_folder(reader.store.repo, record.run.id)
    # Gates that overlap write to different files.
    latest = max(logs.glob("gates*.log"), key=lambda path: path.stat().st_mtime, default=gate_log(logs))
    gates = transcript(latest, raw=True)
    return Page("log.html", data | {"events": _events(record, rows[::-1]), "pages": pages, "output": gates})


def plan(reader: Reader, query: Query, run: str) -> Page:
    record, data = open_run(reader, run)
    planned = plan_of(record) if record.run.epic_id else {}
    editor = query.get("edit") if "approval" in data["run"] else None
    if editor and len(planned["subtasks"]) > MAX_IN_FORM:
        editor = "json"
    text = json.dumps(planned, indent=2, ensure_ascii=False) if editor == "json" else ""
    return Page("plan.html", data | {"plan": planned, "editor": editor, "text": text})


def open_task(reader: Reader, run: str, id: str) -> tuple[Record, Task, Result]:
    record, data = open_run(reader, run)
    if (task := record.tasks.get(id)) is None:
        raise Refusal("not_found", f"Run {record.run.id} has no task {id[:80]!r}. Its timeline lists them.")
    data["need"] = next((each for each in reader.run(record.run.id)["needs"] if each["id"] == id), None)
    data["task"] = {
        "id": id,
        "title": shared.title_of(task),
        "status": task.status,
        "is_subtask": task.kind == "change",
        "has_changes": bool(commit_of(task)),
        "brief": asdict(task.brief),
        "needs": [
            {"id": other.id, "title": other.title, "status": other.status}
            for other in filter(None, map(record.tasks.get, task.needs))
        ],
    }
    return record, task, data


def one_task(reader: Reader, query: Query, run: str, task: str) -> Page:
    record, found, data = open_task(reader, run, task)
    now, wanted = record.now(), number_in(query, "attempt", 0)
    data |= {"attempts": [shared.describe_attempt(each, now) for each in found.attempts], "attempt": None}
    if not found.attempts:
        return Page("task.html", data)
    attempt = next((each for each in found.attempts if each.number == wanted), found.last)
    log = turn_log(log_folder(reader.store.repo, record.run.id), attempt.number)
    data |= {
        "attempt": shared.describe_attempt(attempt, now) | {"action": attempt.action},
        "report": asdict(attempt.report),
        "feedback": found.feedback if found.status in ("pending", "running") else "",
        "output": transcript(log, raw="raw" in query),
    }
    is_live = attempt.ended is None and data["run"]["status"] in UNDER_WAY
    return Page("task.html", data, stale_after=OUTPUT_SECONDS if is_live else None)
