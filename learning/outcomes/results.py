"""What counts as evidence: one result for each run, however many subtasks it had."""

import json
import sqlite3
from statistics import fmean
from typing import Literal, NamedTuple

# How a run stopped. "stopped" is for reasons that say nothing about its plan, such as a budget or Ctrl-C.
RunEnding = Literal["verified", "unverified", "incomplete", "failed", "stopped"]
# What became of it afterwards. "kept" is unverified work that landed, and has stayed.
Fate = Literal["landed", "kept", "rejected", "reverted", "red"]


class RunResult(NamedTuple):
    id: str
    at: float
    cell: str  # where to look for an example
    title: str
    kind: str
    strategy: str
    patterns: str  # their keys, as JSON
    success: bool
    evidence: bool
    score: float | None
    feedback: str
    cost_usd: float | None
    slipped: bool  # the checks passed it, and it proved wrong


def result_of(db: sqlite3.Connection, unit: str) -> RunResult | None:
    """The result of a run, of an epic that was done by hand, or of a lone subtask."""
    if run := db.execute("SELECT * FROM learning_runs WHERE id = ?", (unit,)).fetchone():
        fates = db.execute("SELECT fate FROM learning_fates WHERE run = ? AND holds", (unit,))
        return _of_run(run, {fate for (fate,) in fates})
    query = "SELECT * FROM learning_outcomes WHERE unit = ? ORDER BY at, id"
    if db.execute("SELECT 1 FROM learning_outcomes WHERE unit = ? AND is_part", (unit,)).fetchone():
        return None  # its run has not ended
    subtasks = db.execute(query, (unit,)).fetchall()
    return _of_subtasks(unit, subtasks) if subtasks else None


def _of_run(run: sqlite3.Row, fates: set[str]) -> RunResult:
    ending = run["ending"]
    is_red = "red" in fates and ending != "stopped"
    was_rejected = "rejected" in fates and "landed" not in fates and ending != "stopped"
    if ending == "failed" or "reverted" in fates or was_rejected or (is_red and not run["revised"]):
        feedback = "harmful"
    elif ending == "verified" or (ending == "unverified" and "kept" in fates):
        feedback = "neutral" if run["revised"] else run["feedback"]
    else:
        feedback = ""
    return RunResult(
        id=run["id"],
        at=run["at"],
        cell=run["id"],
        title=run["task"],
        kind=run["kind"],
        strategy=run["strategy"],
        patterns=run["patterns"],
        success=feedback in ("helpful", "neutral"),
        evidence=bool(run["evidence"] and feedback),
        score=run["score"],
        feedback=feedback,
        cost_usd=run["cost_usd"],
        slipped=bool(run["evidence"]) and ending == "verified" and (is_red or "reverted" in fates),
    )


def _of_subtasks(unit: str, subtasks: list[sqlite3.Row]) -> RunResult:
    """Work that was recorded by hand, or by a release that knew only subtasks. One failure fails it."""
    counted = [row for row in subtasks if row["evidence"]]
    failed = [row for row in counted if not row["success"]]
    latest, example = (counted or subtasks)[-1], (failed or counted or subtasks)[-1]
    mostly_helpful = 2 * sum(row["feedback"] == "helpful" for row in counted) >= len(counted)
    scores = [row["score"] for row in counted if row["score"] is not None]
    costs = [row["cost_usd"] for row in subtasks if row["cost_usd"] is not None]
    return RunResult(
        id=unit,
        at=latest["at"],
        cell=example["cell"],
        title=example["title"] if len(subtasks) == 1 and example["title"] else example["task"],
        kind=latest["kind"],
        strategy=next((row["strategy"] for row in reversed(counted) if row["strategy"]), ""),
        patterns=json.dumps(sorted({key for row in counted for key in json.loads(row["patterns"])})),
        success=bool(counted) and not failed,
        evidence=bool(counted),
        score=round(fmean(scores), 4) if scores else None,
        feedback="harmful" if failed else "helpful" if mostly_helpful else "neutral",
        cost_usd=sum(costs) if costs else None,
        slipped=False,
    )
