"""Everything that the report shows. Each part is bounded, and says how much it leaves out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cli.output import safe
from cli.report.graph import lay_out
from hive.cells.cell import CLOSED, DELETED, STAGES
from hive.cells.changes import catch_up_with_time
from hive.cells.ownership import READY
from hive.credentials import scrub
from hive.database import with_utils
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tool import Result
from learning.tools import report_data
from mail.reservations.holds import near
from mail.schema import tables
from swarm.api.summary import cost_of, summarise
from swarm.config import load_config
from swarm.model.attempt import Attempt
from swarm.project.analysis import by_model, critical_path, last_moment, saving
from swarm.records.lookup import find_run, other_attempts, run_ids
from swarm.records.record import Record
from swarm.routing import Router

MAX_RUNS = 20  # in full; cost covers them all
MAX_CELLS = 10_000  # in a column
MAX_MESSAGES = 500
MAX_BODY = 2_000
MAX_HOLDS = 200
MAX_PATTERNS = 24
LONG_PAUSE = 600  # seconds

_COLUMNS = {
    "Ready": READY,
    "In progress": f"stage = {STAGES['in_progress']}",
    "Waiting": f"stage IN ({STAGES['open']}, {STAGES['blocked']}) AND ({READY}) IS NOT TRUE",
    "Closed": f"stage = {CLOSED}",
}
_STATUS = {stage: status for status, stage in STAGES.items()}
_FAMILY = """id IN (WITH RECURSIVE family (id) AS (
    VALUES (:epic) UNION SELECT cells.id FROM cells JOIN family ON parent_id = family.id
) SELECT id FROM family)"""


def gather(session: Session, run: str | None) -> Result:
    store = session.store
    catch_up_with_time(store)
    ids = [find_run(store, run)] if run else run_ids(store)
    runs: list[Result] = []
    turns = [] if run else other_attempts(store)
    for id in ids:
        record = Record(store, id)
        turns += record.attempts
        if len(runs) < MAX_RUNS:
            runs.append(_run(record))
    only = runs[0] if run else None
    report = {
        "project": store.repo.root.name,
        "at": store.now(),
        "run": only and only["run"],
        "runs": runs,
        "run_count": len(ids),
        "board": _board(store, only),
        "graph": None if only else _hive_graph(store),
        "mail": _mail(store, only),
        "holds": _holds(store, only),
        "cost": {**cost_of(turns), "models": by_model(turns), "saving": _saving(store, turns)},
        "learning": report_data(store, limit=MAX_PATTERNS, curves=True),
    }
    return dict(_shown(store.secrets.mask_data(report)))


def _shown(value: Any) -> Any:
    """With control codes spelled out, in whatever it holds."""
    if isinstance(value, str):
        return value if value.isprintable() else safe(value)
    if isinstance(value, dict):
        return {key: _shown(part) for key, part in value.items()}
    return list(map(_shown, value)) if isinstance(value, list | tuple) else value


def _run(record: Record) -> Result:
    run, until = record.run, last_moment(record)
    summary = summarise(record)
    path = critical_path(record, until)
    critical, pauses = {turn.number for turn in path}, list(_pauses(record, until))
    turns: dict[str, list[Result]] = defaultdict(list)
    for turn in record.attempts:
        turns[turn.task].append(
            {
                "start": turn.started - run.created,
                "drawn_at": turn.started
                - run.created
                - sum(long for at, long in pauses if at <= turn.started),
                "seconds": max((turn.ended or until) - turn.started, 0),
                "worker": turn.worker.rpartition(".")[2],
                "model": turn.agent,
                "ending": turn.ending or ("waiting" if turn.ended else "running"),
                "critical": turn.number in critical,
            }
        )
    titles = {
        id: task.title if task.kind == "change" else task.step.capitalize()
        for id, task in record.tasks.items()
    }
    on_path = {turn.task for turn in path}
    nodes = [
        {key: each[key] for key in ("id", "title", "status")}
        | {"critical": each["id"] in on_path}
        | {"needs": record.tasks[each["id"]].needs}
        for each in summary["subtasks"]
    ]
    notes = [summary.get("reason"), *summary.get("warnings", ())]
    notes += [f"{each['title']}: {each['question']}" for each in summary["subtasks"] if "question" in each]
    return {
        **{key: summary[key] for key in ("run", "status", "pattern", "epic_id", "verification")},
        "goal": scrub(summary["goal"])[:MAX_BODY],
        **cost_of(record.attempts),
        "gates": [gate | {"command": scrub(gate["command"])} for gate in summary["gates"]],
        "created": run.created,
        "seconds": max(until - run.created, 0.001),
        "paused": sum(long for _, long in pauses),
        "done": sum(each["status"] == "merged" for each in summary["subtasks"]),
        "subtasks": len(nodes),
        "notes": [scrub(note)[:MAX_BODY] for note in notes if note],
        "timeline": [{"title": titles[subject], "turns": own} for subject, own in turns.items()],
        "critical_path": list(dict.fromkeys(titles[turn.task] for turn in path)),
        "graph": lay_out(nodes),
    }


def _pauses(record: Record, until: float) -> Iterator[tuple[float, float]]:
    """When each long pause ended, and how much of it to cut. A night's wait would flatten the timeline."""
    busy_until = record.run.created
    for start, end in sorted(
        [(until, until), *((turn.started, turn.ended or until) for turn in record.attempts)]
    ):
        if start - busy_until > LONG_PAUSE:
            yield start, start - busy_until - LONG_PAUSE / 20
        busy_until = max(busy_until, end)


def _board(store: Store, only: Result | None) -> list[Result]:
    """A card is [id, title, priority, type, assignee]."""
    cells, columns = with_utils(store.tables()).table("cells"), []
    values = {"epic": only["epic_id"]} if only else {}
    for name, test in _COLUMNS.items():
        where = f"{test} AND {_FAMILY}" if only else test
        order = "born DESC" if name == "Closed" else "issue_type = 'epic', priority, born"
        card = "id, substr(json_extract(state, '$.title'), 1, 200), priority, issue_type, assignee"
        rows = cells.rows_where(where, values, order_by=order, select=card, limit=MAX_CELLS)
        cards = [tuple(row.values()) for row in rows]
        columns.append({"name": name, "total": cells.count_where(where, values), "cards": cards})
    return columns


def _hive_graph(store: Store) -> Result:
    """The most pressing unclosed cells that wait for another unclosed one, and what they wait for."""
    rows = store.tables().execute(
        f"""SELECT a.id, a.stage, json_extract(a.state, '$.title'),
        b.id, b.stage, json_extract(b.state, '$.title')
        FROM cells a JOIN cell_links ON cell = a.id AND blocks JOIN cells b ON b.id = target
        WHERE a.stage < {CLOSED} AND b.stage NOT IN ({CLOSED}, {DELETED})
        ORDER BY a.stage, a.priority, a.born"""
    )
    nodes: dict[str, Result] = {}
    for row in rows:
        for id, stage, title in (row[3:], row[:3]):
            nodes.setdefault(id, {"id": id, "title": title, "status": _STATUS[stage], "needs": []})
        nodes[row[0]]["needs"].append(row[3])
    return lay_out(list(nodes.values()))


def _mail(store: Store, only: Result | None) -> Result:
    # A run's workers are named after it, and its cells after its epic.
    ours = "instr(sender, :run) OR instr(addressed, :run) OR instr(thread_id, :epic)"
    where = f"thread_id IN (SELECT thread_id FROM mail_messages WHERE {ours})" if only else "1"
    values = {"run": only["run"], "epic": only["epic_id"]} if only else {}
    messages = with_utils(tables(store)).table("mail_messages")
    to = "SELECT group_concat(recipient, ', ') FROM mail_deliveries WHERE message_id = id"
    columns = f"*, ({to}) AS recipients"
    threads: dict[str, list[Result]] = defaultdict(list)
    for row in messages.rows_where(where, values, order_by="id DESC", select=columns, limit=MAX_MESSAGES):
        body = scrub(row["body"])
        if len(body) > MAX_BODY:
            body = f"{body[:MAX_BODY]}\n[The rest: swarm mail read {row['id']}]"
        message = {
            "from": row["sender"],
            "to": (row["recipients"] or "nobody")[:200],
            "at": row["sent_at"],
            "subject": scrub(row["subject"]),
            "body": body,
        }
        threads[row["thread_id"]].insert(0, message)
    total = messages.count_where(where, values)
    return {"threads": list(threads.values()), "total": total, "left_out": max(total - MAX_MESSAGES, 0)}


def _holds(store: Store, only: Result | None) -> Result:
    holds = sorted(hold for hold in near(store, "") if not only or hold.agent.startswith(only["run"]))
    rows = [hold._asdict() | {"reason": scrub(hold.reason)} for hold in holds[:MAX_HOLDS]]
    return {"rows": rows, "left_out": len(holds) - len(rows)}


def _saving(store: Store, turns: list[Attempt]) -> Result:
    try:
        return saving(turns, Router(load_config(store.repo)))
    except Refusal:
        return {"why_not": "The config has a fault. `swarm models` names it."}
