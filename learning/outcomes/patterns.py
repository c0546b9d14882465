"""How far each pattern can be trusted."""

import sqlite3
from typing import NamedTuple

from hive.store import Store
from hive.words import clip
from learning.outcomes.ledger import ledger
from learning.outcomes.tally import Tally
from learning.settings import Settings

TOLERANCE = 0.01  # three outcomes of a minute ago still count as three


class Pattern(NamedTuple):
    id: str
    name: str
    helpful: float
    harmful: float
    neutral: float
    maturity: str
    avoid: bool
    verdict: str  # "promote" or "deprecate" while a person's word overrides the evidence
    reason: str

    @property
    def total(self) -> float:
        return self.helpful + self.harmful

    def weight(self, settings: Settings) -> float:
        return float(getattr(settings, f"{self.maturity}_weight"))


def maturity_of(settings: Settings, helpful: float, harmful: float) -> tuple[str, bool]:
    """The maturity that decayed counts give, and whether the pattern is one to avoid."""
    total = helpful + harmful
    if total < settings.min_evidence - TOLERANCE:
        return "candidate", False
    avoid = harmful > settings.avoid_share * total + TOLERANCE
    if harmful > settings.deprecated_share * total + TOLERANCE:
        return "deprecated", avoid
    if (
        helpful >= settings.proven_evidence - TOLERANCE
        and harmful < settings.proven_share * total - TOLERANCE
    ):
        return "proven", avoid
    return "established", avoid


def read_patterns(store: Store, settings: Settings, as_of: float) -> dict[str, Pattern]:
    """Every pattern that had evidence or a verdict at that time, by id, most evidence first."""
    db = ledger(store)
    tally = Tally(db)
    if tally.half_life != settings.half_life:
        with store.transaction():
            tally.set_half_life(settings.half_life)
    counts = tally.read(as_of)
    query = "SELECT * FROM learning_verdicts WHERE at <= ? ORDER BY clock"
    latest = {row["pattern"]: row for row in db.execute(query, (as_of,))}
    found = []
    for pattern, name in db.execute("SELECT pattern, name FROM learning_patterns"):
        said = latest.get(pattern)
        verdict = said["verdict"] if said and said["verdict"] in ("promote", "deprecate") else ""
        if pattern not in counts and not verdict:
            continue
        helpful, harmful, neutral = (counts[pattern][word] for word in ("helpful", "harmful", "neutral"))
        maturity, avoid = maturity_of(settings, helpful, harmful)
        if verdict:
            maturity, avoid = ("proven", False) if verdict == "promote" else ("deprecated", avoid)
        reason = said["reason"] if said and verdict else ""
        found.append(Pattern(pattern, name, helpful, harmful, neutral, maturity, avoid, verdict, reason))
    return {pattern.id: pattern for pattern in sorted(found, key=lambda p: (-round(p.total, 2), p.name))}


def failed_cells(db: sqlite3.Connection, pattern: Pattern, as_of: float) -> list[str]:
    """The runs or cells of the latest failures."""
    rows = db.execute(
        "SELECT (SELECT cell FROM learning_results WHERE id = outcome) FROM learning_observations"
        " WHERE pattern = ? AND feedback = 'harmful' AND at <= ? ORDER BY at DESC, outcome DESC LIMIT 20",
        (pattern.id, as_of),
    )
    return [cell for (cell,) in rows if cell][:3]


def amount(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def warnings_about(store: Store, patterns: dict[str, Pattern], as_of: float, limit: int) -> list[str]:
    """What not to do: people's verdicts first, then the patterns with the most failures."""
    bad = [pattern for pattern in patterns.values() if pattern.avoid or pattern.verdict == "deprecate"]
    lines = []
    for pattern in sorted(bad, key=lambda p: (not p.verdict, -round(p.harmful, 2)))[:limit]:
        parts = [f"AVOID: {pattern.name}."]
        if pattern.avoid:
            share = pattern.harmful / pattern.total
            parts.append(f"Failed {amount(pattern.harmful)}/{amount(pattern.total)} times ({share:.0%}).")
            if cells := failed_cells(store.db, pattern, as_of):
                parts.append(f"Examples: {', '.join(clip(cell, 40) for cell in cells)}.")
        if pattern.verdict:
            parts.append(f"Deprecated by a person: {clip(pattern.reason, 120)}")
        lines.append(" ".join(parts))
    return lines
