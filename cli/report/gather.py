"""Everything that the report shows. Each part is bounded, and says how much it leaves out."""

import json
from collections import defaultdict
from itertools import chain, islice, zip_longest
from typing import Any

from cli.output import safe
from cli.report.graph import lay_out
from cli.report.runs import (
    critical_attempts,
    describe_run,
    graph_of,
    in_order_of_start,
    timeline_of,
    title_of,
)
from hive.cells.board import COLUMNS
from hive.cells.cell import CLOSED, DELETED, STAGES
from hive.cells.changes import catch_up_with_time
from hive.cells.landing.noticing import notice_landings
from hive.cells.show import in_depth
from hive.credentials import scrub
from hive.database import with_utils
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tool import Result
from learning.tools import learning_explain, report_data
from mail.reservations.holds import near
from mail.schema import tables
from swarm.api.costs import cost_of
from swarm.config import load_config
from swarm.model.attempt import Attempt
from swarm.project.analysis import by_model, saving
from swarm.records.lookup import find_run, other_attempts, run_ids
from swarm.records.record import Record
from swarm.routing import Router

MAX_RUNS = 20  # in full; cost covers them all
MAX_CELLS = 10_000  # in a column
MAX_MESSAGES = 500
MAX_BODY = 2_000
MAX_HOLDS = 200
MAX_PATTERNS = 24
MAX_RANKED_PATTERNS = 1_000
MAX_DETAILS = 5_000  # cards that open with their description and comments

_STATUS = {stage: status for status, stage in STAGES.items()}
_FAMILY = """id IN (WITH RECURSIVE family (id) AS (
    VALUES (:epic) UNION SELECT cells.id FROM cells JOIN family ON parent_id = family.id
) SELECT id FROM family)"""


def gather(session: Session, run: str | None) -> Result:
    store = session.store
    catch_up_with_time(store)
    notice_landings(session)
    ids = [find_run(store, run)] if run else run_ids(store)
    runs: list[Result] = []
    attempts = [] if run else other_attempts(store)
    for id in ids:
        record = Record(store, id)
        attempts += record.attempts
        if len(runs) < MAX_RUNS:
            runs.append(_run(record))
    only = runs[0] if run else None
    board = _board(store, only)
    report = {
        "project": store.repo.root.name,
        "at": store.now(),
        "run": only and only["run"],
        "runs": runs,
        "run_count": len(ids),
        "board": board,
        "details": _details(store, board),
        "graph": None if only else _hive_graph(store),
        "mail": _mail(store, only),
        "holds": reservations(store, only["run"] if only else ""),
        "cost": spending(store, attempts),
        "learning": lessons(session),
    }
    return for_display(store, report)


def for_display(store: Store, data: Result) -> Result:
    """With secrets masked and control codes spelled out, in whatever it holds."""
    return dict(_spelled_out(store.secrets.mask_data(data)))


def _spelled_out(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isprintable() else safe(value)
    if isinstance(value, dict):
        return {key: _spelled_out(part) for key, part in value.items()}
    return list(map(_spelled_out, value)) if isinstance(value, list | tuple) else value


def _run(record: Record) -> Result:
    path = critical_attempts(record)
    return describe_run(record) | {
        "timeline": timeline_of(record, in_order_of_start(record), path),
        "critical_path": list(dict.fromkeys(title_of(record.tasks[attempt.task]) for attempt in path)),
        "graph": graph_of(record, path),
    }


def _board(store: Store, only: Result | None) -> list[Result]:
    """A card is [id, title, priority, type, assignee, labels]."""
    cells, columns = with_utils(store.tables()).table("cells"), []
    values = {"epic": only["epic_id"]} if only else {}
    card = (
        "id, json_extract(state, '$.title'), priority, issue_type, assignee, json_extract(state, '$.labels')"
    )
    for name, (test, order) in COLUMNS.items():
        where = f"{test} AND {_FAMILY}" if only else test
        rows = cells.rows_where(where, values, order_by=order, select=card, limit=MAX_CELLS)
        cards = [[*fields, json.loads(labels or "[]")] for *fields, labels in map(dict.values, rows)]
        columns.append({"name": name, "total": cells.count_where(where, values), "cards": cards})
    return columns


def _details(store: Store, board: list[Result]) -> dict[str, Result]:
    """What the cards show when they open, for those nearest the top of each column."""
    cards = filter(None, chain(*zip_longest(*(column["cards"] for column in board))))
    details = {}
    for id, *_ in islice(cards, MAX_DETAILS):
        cell = in_depth(store, id)
        details[id] = {key: cell[key] for key in ("status", "blockers", "files") if key in cell} | {
            "description": _excerpt(cell["description"], f"swarm hive show {id}"),
            "comments": [note | {"text": scrub(note["text"])} for note in cell["comments"]],
        }
    return details


def _excerpt(text: str, command: str) -> str:
    text = scrub(text)
    return f"{text[:MAX_BODY]}\n[The rest: {command}]" if len(text) > MAX_BODY else text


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
    if not only:
        return mail_threads(store, "1", {})
    # A run's workers are named after it, and its cells after its epic.
    ours = "instr(sender, :run) OR instr(addressed, :run) OR instr(thread_id, :epic)"
    return mail_threads(store, ours, {"run": only["run"], "epic": only["epic_id"]})


def mail_threads(store: Store, test: str, values: Result, limit: int = MAX_MESSAGES) -> Result:
    """The latest messages of the threads in which one passes the SQL test. This marks nothing as read."""
    where = f"thread_id IN (SELECT thread_id FROM mail_messages WHERE {test})" if values else test
    messages = with_utils(tables(store)).table("mail_messages")
    to = "SELECT group_concat(recipient, ', ') FROM mail_deliveries WHERE message_id = id"
    columns = f"*, ({to}) AS recipients"
    threads: dict[str, list[Result]] = defaultdict(list)
    for row in messages.rows_where(where, values, order_by="id DESC", select=columns, limit=limit):
        message = {
            "id": row["id"],
            "thread": row["thread_id"],
            "from": row["sender"],
            "to": (row["recipients"] or "nobody")[:200],
            "at": row["sent_at"],
            "subject": scrub(row["subject"]),
            "body": _excerpt(row["body"], f"swarm mail read {row['id']}"),
        }
        threads[row["thread_id"]].insert(0, message)
    total = messages.count_where(where, values)
    return {"threads": list(threads.values()), "total": total, "left_out": max(total - limit, 0)}


def reservations(store: Store, run: str = "") -> Result:
    holds = sorted(hold for hold in near(store, "") if hold.agent.startswith(run))
    rows = [hold._asdict() | {"reason": scrub(hold.reason)} for hold in holds[:MAX_HOLDS]]
    return {"rows": rows, "left_out": len(holds) - len(rows)}


def spending(store: Store, attempts: list[Attempt]) -> Result:
    try:
        saved = saving(attempts, Router(load_config(store.repo)))
    except Refusal:
        saved = {"why_not": "The config has a fault. `swarm models` names it."}
    return {**cost_of(attempts), "models": by_model(attempts), "saving": saved}


def lessons(session: Session) -> Result:
    """The learning report. Patterns with a standing come before candidates, and each has its reason."""
    data = report_data(session.store, limit=MAX_RANKED_PATTERNS, curves=True)
    ranked = sorted(data["patterns"], key=lambda pattern: pattern["maturity"] == "candidate")
    shown = [
        pattern | {"why": learning_explain(session, pattern["name"], limit=1)["why"]}
        for pattern in ranked[:MAX_PATTERNS]
    ]
    return data | {"patterns": shown}
