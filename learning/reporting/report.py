"""The data of the report: maturity, trend, decay, warnings, and success and cost."""

import math
import sqlite3
from typing import NamedTuple

from hive.errors import require_range
from hive.session import Session
from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result, tool
from hive.words import clip
from learning.memory.notes import ALIVE, memories
from learning.memory.search import FADED
from learning.outcomes.patterns import TOLERANCE, Pattern, read_patterns, warnings_about
from learning.reporting.effects import MAX_ROWS, effects
from learning.reporting.sections import markdown_of
from learning.settings import DAY, Settings, read_settings
from learning.times import day, parse_time

SOON_DAYS = 30
TREND_DAYS = 30
TREND_STEP = 0.15  # the change in the share of helpful outcomes that counts as a trend
CURVE_DAYS = range(-180, 91, 5)
# An attempt that merged is no success if its run proved wrong afterwards.
_ATTEMPTS = (
    "(SELECT model, tier, at, evidence, cost_usd, success"
    " AND run NOT IN (SELECT id FROM learning_results WHERE slipped) AS success FROM learning_attempts)"
)


class _Day(NamedTuple):
    at: float
    helpful: int
    harmful: int


def report_data(store: Store, as_of: float | None = None, limit: int = 50, *, curves: bool = False) -> Result:
    """All that the report shows, for the `limit` patterns with the most evidence.

    With `curves`, each pattern has a `curve` of `{date, helpful, harmful, projected}`: its decayed counts
    over the past half year, and where they go in the next quarter with no new outcome.
    """
    settings, db = read_settings(store.repo), store.db
    as_of = store.now() if as_of is None else as_of
    patterns = read_patterns(store, settings, as_of)
    shown = []
    for pattern in list(patterns.values())[:limit]:
        days = _days(db, pattern, as_of)
        shown.append(describe(pattern) | {"trend": _trend(settings, days, as_of)})
        if curves:
            shown[-1]["curve"] = _curve(settings, days, as_of)
    query = "SELECT count(*), total(evidence) FROM learning_results WHERE at <= ?"
    outcomes, evidence = db.execute(query, (as_of,)).fetchone()
    lapses = (lapse for pattern in patterns.values() if (lapse := _next_lapse(settings, pattern)))
    soon = [lapse for lapse in lapses if lapse["in_days"] <= SOON_DAYS] + _fading(store, settings, as_of)
    return {
        "as_of": iso_seconds(as_of),
        "outcomes": outcomes,
        "evidence": int(evidence),
        "total": len(patterns),
        "patterns": shown,
        "warnings": warnings_about(store, patterns, as_of, MAX_ROWS),
        "decaying": sorted(soon, key=lambda lapse: lapse["in_days"])[:MAX_ROWS],
        "strategies": _results(db, "learning_results", "strategy", as_of),
        "models": _results(db, _ATTEMPTS, "model", as_of),
        "tiers": _results(db, _ATTEMPTS, "tier", as_of),
        **effects(store, settings, as_of),
    }


def describe(pattern: Pattern) -> Result:
    counts = {name: round(getattr(pattern, name), 2) for name in ("helpful", "harmful", "neutral")}
    said = {"verdict": pattern.verdict, "reason": clip(pattern.reason, 200)} if pattern.verdict else {}
    return {"name": pattern.name, "maturity": pattern.maturity, **counts, "avoid": pattern.avoid, **said}


def _days(db: sqlite3.Connection, pattern: Pattern, as_of: float) -> list[_Day]:
    rows = db.execute(
        "SELECT avg(at), sum(feedback = 'helpful'), sum(feedback = 'harmful') FROM learning_observations"
        f" WHERE pattern = ?1 AND at <= ?2 GROUP BY CAST((?2 - at) / {DAY} AS INTEGER)",
        (pattern.id, as_of),
    )
    return [_Day(*row) for row in rows]


def _decayed(settings: Settings, days: list[_Day], until: float) -> tuple[float, float]:
    weighed = [(settings.decay(until - each.at), each) for each in days if each.at <= until]
    return sum(w * each.helpful for w, each in weighed), sum(w * each.harmful for w, each in weighed)


def _trend(settings: Settings, days: list[_Day], as_of: float) -> str:
    """How the last month compares with the time before it."""
    start = as_of - TREND_DAYS * DAY
    before = _decayed(settings, days, start)
    recent = _decayed(settings, [each for each in days if each.at > start], as_of)
    if not sum(recent):
        return "idle"
    if not sum(before):
        return "new"
    change = recent[0] / sum(recent) - before[0] / sum(before)
    return "improving" if change > TREND_STEP else "worsening" if change < -TREND_STEP else "steady"


def _curve(settings: Settings, days: list[_Day], as_of: float) -> list[Result]:
    """Each point decays the one before and adds the days since, so a day is weighed only once."""
    points, counts, last = [], (0.0, 0.0), -math.inf
    for offset in CURVE_DAYS:
        at = as_of + offset * DAY
        kept = settings.decay(at - last)
        new = _decayed(settings, [each for each in days if each.at > last], at)
        counts, last = (kept * counts[0] + new[0], kept * counts[1] + new[1]), at
        helpful, harmful = (round(count, 2) for count in counts)
        points.append(
            {"date": day(max(at, 0)), "helpful": helpful, "harmful": harmful, "projected": offset > 0}
        )
    return points


def _next_lapse(settings: Settings, pattern: Pattern) -> Result | None:
    """What the pattern will lose next, if no outcome is added."""
    if pattern.verdict or pattern.maturity == "candidate":
        return None
    proven = pattern.maturity == "proven" and settings.proven_evidence >= settings.min_evidence
    count, least = (
        (pattern.helpful, settings.proven_evidence) if proven else (pattern.total, settings.min_evidence)
    )
    if least <= TOLERANCE:
        return None
    days = settings.half_life_days * math.log2(count / (least - TOLERANCE))
    becomes = "established" if proven else "candidate, with no warning" if pattern.avoid else "candidate"
    return {"name": pattern.name, "becomes": becomes, "in_days": math.ceil(days)}


def _fading(store: Store, settings: Settings, as_of: float) -> list[Result]:
    oldest = as_of + settings.half_life * math.log2(FADED)
    rows = memories(store).execute(
        f"SELECT * FROM learning_memories WHERE {ALIVE} AND validated BETWEEN ? AND ?"
        " ORDER BY validated LIMIT ?",
        (oldest, min(oldest + SOON_DAYS * DAY, as_of), MAX_ROWS),
    )
    return [
        {
            "name": f"{row['id']} {clip(row['content'], 40)}",
            "becomes": "faded",
            "in_days": math.ceil((row["validated"] - oldest) / DAY),
        }
        for row in rows
    ]


def _results(db: sqlite3.Connection, table: str, column: str, as_of: float) -> list[Result]:
    """Plain counts. Cost per success is over the tries whose cost is known; an unknown cost is not zero."""
    rows = db.execute(
        f"SELECT {column}, sum(evidence), sum(evidence AND success), sum(cost_usd),"
        " sum(evidence AND success AND cost_usd IS NOT NULL), sum(evidence AND cost_usd IS NULL)"
        f" FROM {table} WHERE {column} != '' AND at <= ? GROUP BY 1 HAVING sum(evidence)"
        " ORDER BY 2 DESC, 1 LIMIT ?",
        (as_of, MAX_ROWS),
    )
    return [
        {
            "name": name,
            "tries": tries,
            "successes": successes,
            "success_rate": round(successes / tries, 3),
            "cost_usd": None if cost is None else round(cost, 4),
            "cost_per_success": round(cost / priced, 4) if priced else None,
            "unpriced": unpriced,
        }
        for name, tries, successes, cost, priced, unpriced in rows
    ]


def moment(store: Store, as_of: str | None) -> float:
    return parse_time("as_of", as_of, end_of_day=True) if as_of else store.now()


@tool("learn report", "coordinator")
def learning_report(
    session: Session, as_of: str | None = None, limit: int = 50, markdown: bool = False
) -> Result:
    """What has worked, what to avoid, and what learning has changed.

    Helpful and harmful counts are decayed. Strategies are listed as patterns too.

    Args:
        as_of: An ISO date or time, past or future. A date means the end of that day in UTC.
        limit: The most patterns to list, up to 1000.
        markdown: Write it as Markdown.

    Example:
        swarm learn report --markdown
    """
    require_range("limit", limit, 1, 1000)
    data = report_data(session.store, moment(session.store, as_of), limit)
    return {"markdown": markdown_of(data)} if markdown else data
