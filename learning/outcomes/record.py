"""Journalling the outcomes of attempts, subtasks and runs."""

import os
from dataclasses import dataclass, field
from typing import Any

from hive.credentials import scrub
from hive.session import Session
from hive.tool import Result
from hive.words import clip
from learning import fields
from learning.kinds import STRATEGIES
from learning.outcomes.ledger import (
    ATTEMPT,
    FATE,
    MAX_LISTED,
    MAX_NAME,
    MAX_PATHS,
    MAX_PATTERNS,
    OUTCOME,
    RUN,
    digest,
    ledger,
)
from learning.outcomes.names import key_of
from learning.outcomes.results import Fate, RunEnding
from learning.outcomes.score import score_outcome
from learning.settings import read_settings

_IDS = ("cell", "cells", "commits", "epic", "run")
_BY_KEY = {key_of(spelling): name for name in STRATEGIES for spelling in (name, name.partition("-")[0])}


@dataclass(frozen=True)
class AttemptOutcome:
    run: str
    cell: str
    number: int  # from 1
    task: str
    ending: str
    success: bool
    evidence: bool  # False for provider faults, cancellations, command workers, and work that nothing checks
    seconds: float
    tier: str | None = None
    model: str | None = None
    cost_usd: float | None = None
    tokens: int | None = None
    conflicts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SubtaskOutcome:
    run: str
    epic: str
    cell: str
    task: str  # the goal of the whole run
    title: str
    success: bool
    evidence: bool
    seconds: float
    errors: int = 0
    retries: int = 0
    strategy: str | None = None
    patterns: list[str] = field(default_factory=list)
    cost_usd: float | None = None
    is_part: bool = False  # `record_run` follows, and until then it counts for nothing
    complexity: int | None = None
    attempt_seconds: float | None = None  # of one attempt that ran to its end
    files: list[str] = field(default_factory=list)  # what it changed of the files that its plan listed
    missed: list[str] = field(default_factory=list)  # what it had to change besides


@dataclass(frozen=True)
class LearnedChange:
    """Something that a run did differently because of what had been learned."""

    what: str
    subject: str
    reason: str
    saved_seconds: float | None = None  # if it spared an attempt: what the subtask's own attempt took
    saved_usd: float | None = None


@dataclass(frozen=True)
class RunOutcome:
    run: str
    task: str
    ending: RunEnding
    evidence: bool = True  # False if no agent worked in it
    seconds: float = 0  # for each subtask, on average
    errors: int = 0  # failed attempts for each subtask, likewise
    revised: bool = False
    strategy: str | None = None
    patterns: list[str] = field(default_factory=list)
    cost_usd: float | None = None
    branch: str | None = None  # where it is meant to land
    cells: list[str] = field(default_factory=list)  # those that its commits name
    commits: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    changes: list[LearnedChange] = field(default_factory=list)
    estimate: dict[str, float | None] | None = None  # with the keys of ESTIMATE


def strategy_name(text: str) -> str:
    """A built-in strategy's own spelling; any other name as it is."""
    return _BY_KEY.get(key_of(text), clip(text, MAX_NAME))


def record_attempt(session: Session, attempt: AttemptOutcome) -> None:
    """Record one attempt. Repeating the call changes nothing."""
    data = _storable(session, vars(attempt) | {"conflicts": attempt.conflicts[:MAX_PATHS]})
    # A provider fault uses up no attempt, so one number can have several endings.
    names = {name: data.get(name) for name in ("run", "cell", "number", "ending", "model")}
    # Nor does the number tell whether the task has already beaten a worker, which makes it a harder one.
    failed = "SELECT 1 FROM learning_attempts WHERE cell = ? AND evidence AND NOT success"
    data["retry"] = bool(ledger(session.store).execute(failed, (data.get("cell"),)).fetchone())
    _record(session, ATTEMPT, "attempts", f"attempt-{digest(names)}", data)


def record_subtask(session: Session, subtask: SubtaskOutcome, at: float | None = None) -> Result:
    """Record a subtask's final outcome, in place of any earlier one for its cell."""
    settings = read_settings(session.store.repo)
    score, feedback = score_outcome(
        settings, subtask.success, subtask.seconds, subtask.errors, subtask.retries
    )
    result = {"score": score, "feedback": feedback}
    paths = {"files": subtask.files[:MAX_PATHS], "missed": subtask.missed[:MAX_PATHS]}
    data = _storable(session, vars(subtask) | result | paths | _names(subtask))
    _record(session, OUTCOME, "outcomes", data.get("cell") or f"outcome-{os.urandom(8).hex()}", data, at)
    return result


def record_run(session: Session, run: RunOutcome, at: float | None = None) -> None:
    """Record how a run stopped, in place of any earlier stop. It is the one outcome of its plan."""
    settings, is_whole = read_settings(session.store.repo), run.ending in ("verified", "unverified")
    score, feedback = score_outcome(settings, is_whole, run.seconds, run.errors, run.errors)
    whole = vars(run) | {"changes": list(map(vars, run.changes))}
    data = {name: value[:MAX_LISTED] if isinstance(value, list) else value for name, value in whole.items()}
    data = _storable(session, data | _names(run) | {"score": score, "feedback": feedback})
    _record(session, RUN, "runs", run.run, data, at)


def record_fate(session: Session, run: str, fate: Fate, reason: str, *, holds: bool = True) -> None:
    """Record what became of a run's result, or that this no longer holds. Repeating it changes nothing."""
    store = session.store
    query = "SELECT 1 FROM learning_fates WHERE run = ? AND fate = ? AND holds"
    if bool(ledger(store).execute(query, (run, fate)).fetchone()) != holds:
        data = _storable(session, {"fate": fate, "reason": reason, "holds": holds, "at": store.now()})
        store.record(FATE, run, data, session.name)


def _names(outcome: SubtaskOutcome | RunOutcome) -> dict[str, Any]:
    return {
        "strategy": _BY_KEY.get(key_of(outcome.strategy or ""), outcome.strategy),
        "patterns": outcome.patterns[:MAX_PATTERNS],
    }


def _storable(session: Session, data: dict[str, Any]) -> dict[str, Any]:
    """Short, and free of credentials, so that recording never fails a run."""
    data = session.store.secrets.mask_data(data, keep=_IDS)  # before a cut splits one

    def clean(value: Any) -> Any:
        if isinstance(value, list):
            return [clean(item) for item in value]
        if isinstance(value, dict):
            return {name: clean(item) for name, item in value.items() if item not in (None, "", [])}
        if isinstance(value, str):  # the cut may leave text that only now looks like a credential
            return scrub(clip(scrub(value.encode(errors="replace").decode()), 300))
        return fields.number(round(value, 6)) if isinstance(value, float) else value

    return dict(clean(data))


def _record(
    session: Session, kind: str, table: str, target: str, data: dict[str, Any], at: float | None = None
) -> None:
    store = session.store
    ledger(store)
    with store.transaction():
        old = store.db.execute(f"SELECT digest, at FROM learning_{table} WHERE id = ?", (target,)).fetchone()
        if not old or old["digest"] != digest(data) or at not in (None, old["at"]):
            store.record(kind, target, data | {"at": store.now() if at is None else at}, session.name)
            ledger(store)
