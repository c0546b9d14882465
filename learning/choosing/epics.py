"""Past epics that resemble a task."""

import math
import sqlite3
from collections import defaultdict

from hive.words import clip
from learning.words import any_of, keywords

PER_WORD = 20  # only the latest epics with each word are looked at, which bounds the work
MIN_OVERLAP = 0.3


def similar_epics(db: sqlite3.Connection, task: str, limit: int) -> list[str]:
    """A line on how each went, the closest first."""
    terms = keywords(task, 12)
    shared: dict[int, list[float]] = defaultdict(list)
    query = "SELECT rowid FROM learning_epics WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?"
    for term in terms:
        rows = db.execute(query, (any_of([term]), PER_WORD)).fetchall()
        for (number,) in rows:
            shared[number].append(1 / math.sqrt(len(rows)))
    close = [number for number, found in shared.items() if len(found) >= min(2, len(terms))]
    lines = []
    for number in sorted(close, key=lambda number: (sum(shared[number]), number), reverse=True)[:limit]:
        words, epic = db.execute(
            "SELECT words, epic FROM learning_epics WHERE rowid = ?", (number,)
        ).fetchone()
        if len(shared[number]) >= MIN_OVERLAP * min(len(terms), len(words.split())):
            lines += _summary(db, epic)
    return lines


def _summary(db: sqlite3.Connection, epic: str) -> list[str]:
    query = "SELECT * FROM learning_outcomes WHERE epic = ? AND epic != '' AND evidence ORDER BY id"
    rows = db.execute(query, (epic,)).fetchall()
    if not rows:
        return []
    failed = [row["title"] or row["cell"] for row in rows if not row["success"]]
    plan = f"{rows[0]['strategy'] or 'no strategy'}, {len(rows) - len(failed)}/{len(rows)} subtasks succeeded"
    result = db.execute("SELECT success FROM learning_results WHERE id = ?", (rows[-1]["unit"],)).fetchone()
    if not failed and not (result and result["success"]):
        plan = f"{rows[0]['strategy'] or 'no strategy'}, which did not end in a verified result that stayed"
    line = f'{clip(epic, 40)} "{clip(rows[0]["task"], 80)}": {clip(plan, 80)}.'
    return [f"{line} Failed: {clip('; '.join(failed), 80)}" if failed else line]
