"""The evidence behind one pattern."""

from hive.errors import require_range
from hive.session import Session
from hive.times import iso_seconds
from hive.tool import Result, tool
from hive.words import clip
from learning.outcomes.patterns import Pattern, amount, read_patterns
from learning.outcomes.verdicts import known_pattern
from learning.reporting.report import describe, moment
from learning.settings import Settings, read_settings


@tool("learn explain", "all")
def learning_explain(
    session: Session, pattern: str, as_of: str | None = None, limit: int = 20, cursor: int = 0
) -> Result:
    """List the evidence for a pattern, latest first.

    Args:
        pattern: A pattern or a strategy.
        as_of: An ISO date or time. A date means the end of that day in UTC.
        limit: The most outcomes to list, up to 200.
        cursor: The `next` of the page before.

    Example:
        swarm learn explain file-based
    """
    require_range("limit", limit, 1, 200)
    require_range("cursor", cursor, 0, 2**31)
    store, settings = session.store, read_settings(session.store.repo)
    until = moment(store, as_of)
    found, name = known_pattern(store, pattern)
    unseen = Pattern(found, name, 0, 0, 0, "candidate", False, "", "")
    standing = read_patterns(store, settings, until).get(found, unseen)
    db, where = store.db, "WHERE pattern = ? AND seen.at <= ?"
    (total,) = db.execute(
        f"SELECT count(*) FROM learning_observations seen {where}", (found, until)
    ).fetchone()
    outcomes = db.execute(
        f"SELECT o.* FROM (SELECT outcome FROM learning_observations seen {where} ORDER BY at DESC, outcome"
        " LIMIT ? OFFSET ?) JOIN learning_results o ON id = outcome ORDER BY at DESC, id",
        (found, until, limit, cursor),
    ).fetchall()
    verdicts = db.execute(
        f"SELECT * FROM learning_verdicts seen {where} ORDER BY clock DESC LIMIT 10", (found, until)
    )
    return describe(standing) | {
        "why": _why(settings, standing),
        "verdicts": [
            {
                "at": iso_seconds(row["at"]),
                "verdict": row["verdict"],
                "by": row["actor"],
                "reason": row["reason"],
            }
            for row in verdicts
        ],
        "evidence": [
            {
                "at": iso_seconds(row["at"]),
                "cell": row["cell"],
                "feedback": row["feedback"],
                "score": row["score"],
                "weight": round(settings.decay(until - row["at"]), 2),
                "task": clip(row["title"], 60),
            }
            for row in outcomes
        ],
        "total": total,
        "next": cursor + limit if cursor + limit < total else None,
    }


def _why(settings: Settings, pattern: Pattern) -> str:
    if pattern.verdict:
        return "A person said so. `swarm learn reset` lets the evidence decide."
    if pattern.maturity == "candidate":
        return f"Its evidence weighs {pattern.total:.2f}, and it takes {settings.min_evidence:g} to judge."
    share = pattern.harmful / pattern.total if pattern.total else 0
    said = f"{amount(pattern.harmful)} of {amount(pattern.total)} outcomes ({share:.0%}) were harmful."
    if pattern.maturity == "deprecated":
        rule = f"Over {settings.deprecated_share:.0%} deprecates, and over {settings.avoid_share:.0%} warns."
    else:
        rule = f"Proven takes {settings.proven_evidence:g} helpful, and under {settings.proven_share:.0%}."
    return f"{said} {rule}"
