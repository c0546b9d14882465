"""The part of the report on what was learned about the project, what that changed and what it saved."""

import json
from collections import defaultdict

from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result
from hive.words import clip
from learning.choosing.checks import read_checks
from learning.choosing.estimates import calibration
from learning.choosing.flaky import flaky_tests
from learning.choosing.scopes import Scopes
from learning.memory.lessons import origin_of, weight_of
from learning.memory.notes import ALIVE, memories
from learning.memory.search import FADED
from learning.outcomes.ledger import ledger
from learning.settings import Settings
from learning.times import day

MAX_ROWS = 20


def effects(store: Store, settings: Settings, as_of: float) -> Result:
    query = "SELECT changes FROM learning_runs WHERE at <= ? AND changes != '[]' ORDER BY at, id"
    changes = [each for (listed,) in ledger(store).execute(query, (as_of,)) for each in json.loads(listed)]
    troubles = list(Scopes(store, settings, as_of).recurring().items())[:MAX_ROWS]
    flaky = list(flaky_tests(store, settings, as_of).items())[:MAX_ROWS]
    return {
        "saved": _saved(changes),
        "changes": _grouped(changes),
        "checks": _checks(store, settings, as_of),
        "corrections": _corrections(store, as_of),
        "files": [
            {"path": path, "conflicts": round(each.conflicts, 1), "missed": round(each.missed, 1)}
            | {"reason": each.describe()}
            for path, each in troubles
        ],
        "flaky": [{"test": test, "runs": runs, "last": day(last)} for test, (runs, last) in flaky],
        "estimates": _estimates(store, as_of),
        "lessons": _lessons(store, settings, as_of),
    }


def _saved(changes: list[Result]) -> Result:
    spared = [each for each in changes if each["saved_seconds"] is not None]
    costs = [each["saved_usd"] for each in spared if each["saved_usd"] is not None]
    return {
        "attempts": len(spared),
        "seconds": round(sum(each["saved_seconds"] for each in spared)),
        "cost_usd": round(sum(costs), 4) if costs else None,
        "reason": "This is an upper estimate. It counts one more attempt, as costly as the one that "
        "merged, for each subtask that changed a file which only learning had put within its reach.",
    }


def _grouped(changes: list[Result]) -> list[Result]:
    groups = defaultdict(list)
    for each in changes:
        groups[each["what"], each["subject"]].append(each)
    rows = [
        {
            "what": what,
            "subject": subject,
            "times": len(group),
            "paid_off": sum(each["saved_seconds"] is not None for each in group),
            "reason": group[-1]["reason"],
        }
        for (what, subject), group in groups.items()
    ]
    return sorted(rows, key=lambda row: (-row["paid_off"], -row["times"]))[:MAX_ROWS]


def _checks(store: Store, settings: Settings, as_of: float) -> list[Result]:
    checks, rows = read_checks(store, settings, as_of), []
    for kind in sorted(checks.caught.keys() | checks.missed.keys()):
        record = checks.of(kind)
        reason = (
            f"The rate takes {settings.reported_share:.0%} of misses to show, as a revert or red CI, "
            "and leans on other kinds of task where there is little evidence."
            if record.odds
            else "No verified run has been reverted, or red in CI."
        )
        counts = {"caught": round(record.caught, 1), "missed": round(record.missed, 1)}
        rows.append({"kind": kind, **counts, "miss_rate": round(record.miss_rate, 2), "reason": reason})
    return rows


def _corrections(store: Store, as_of: float) -> list[Result]:
    rows = ledger(store).execute(
        "SELECT run, task, fate, fates.at AS at, reason FROM learning_fates fates"
        " JOIN learning_runs ON id = run WHERE holds AND fate != 'landed' AND fates.at <= :as_of"
        " UNION ALL SELECT id, task, 'revised', at, 'Its first result had to be changed.' FROM learning_runs"
        f" WHERE revised AND at <= :as_of ORDER BY at DESC, run LIMIT {MAX_ROWS}",
        {"as_of": as_of},
    )
    return [dict(row) | {"task": clip(row["task"], 60), "at": iso_seconds(row["at"])} for row in rows]


def _estimates(store: Store, as_of: float) -> Result:
    time, cost = (calibration(store, measure, as_of) for measure in ("seconds", "cost_usd"))
    return {
        "runs": time.runs,
        "time_error": time.error,
        "cost_error": cost.error,
        "reason": "Each error is the median distance of a plan's estimate from what its run then took.",
    }


def _lessons(store: Store, settings: Settings, as_of: float) -> list[Result]:
    rows = memories(store).execute(
        f"SELECT * FROM learning_memories WHERE {ALIVE} AND extra != '{{}}' AND created <= ?"
        f" ORDER BY validated DESC, id LIMIT {5 * MAX_ROWS}",
        (as_of,),
    )
    return [
        {"id": row["id"], "kind": origin.kind, "text": clip(row["content"], 200), "files": list(origin.files)}
        | {"run": origin.run, "weight": round(weight, 2)}
        for row in rows.fetchall()
        if (origin := origin_of(row)) and (weight := weight_of(store, settings, row)) >= FADED
    ][: MAX_ROWS // 2]
