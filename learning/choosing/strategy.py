"""Which strategy to plan a task with."""

import random
from collections import Counter
from typing import NamedTuple

from hive.store import Store
from learning.choosing.sampling import TrackRecord
from learning.kinds import STRATEGIES, Kind, kind_of
from learning.outcomes.ledger import find_pattern
from learning.outcomes.patterns import TOLERANCE, Pattern, amount
from learning.settings import Settings

# Besides its age, an outcome fades with each newer one of its kind, and faster with each of its own strategy,
# so that a long good record cannot hide a change. The window is where that leaves little weight; it also
# makes the cost of a choice constant.
WINDOW = 120
FADE = 0.98
OWN_FADE = 0.94
# What is believed before any evidence, as (successes, failures).
KEYWORD_PRIOR = (4.55, 1.75)
OTHER_PRIOR = (4.35, 1.95)
RESEARCH_PRIOR = (4.2, 2.1)  # it puts off changing code, so it is the last resort
HOPELESS = 0.9  # the share of failures, over all kinds of task, that rules a strategy out
REWARD = {"helpful": 1.0, "neutral": 0.7, "harmful": 0.0}


class Choice(NamedTuple):
    strategy: str
    reasons: list[str]


def pick_strategy(store: Store, settings: Settings, patterns: dict[str, Pattern], task: str) -> Choice:
    """The same task and evidence give the same choice, in any clone."""
    kind, now = kind_of(task), store.now()
    ids = {name: find_pattern(store.db, name) for name in STRATEGIES}
    overall = {name: patterns[found] for name, found in ids.items() if found in patterns}
    query = "SELECT pattern, forgotten FROM learning_patterns WHERE pattern IN (?, ?, ?, ?)"
    forgotten = dict(store.db.execute(query, (*ids.values(),)).fetchall())
    rows = store.db.execute(
        "SELECT strategy, feedback, at FROM learning_results WHERE evidence AND strategy != ''"
        " AND kind = ? AND at <= ? ORDER BY at DESC, id DESC LIMIT ?",
        (kind.name, now, WINDOW),
    ).fetchall()

    seen = {name: TrackRecord() for name in STRATEGIES}  # as people are told it
    beliefs = {name: TrackRecord() for name in STRATEGIES}
    newer_of: Counter[str] = Counter()
    for newer, (name, feedback, at) in enumerate(rows):
        if name in seen and at > forgotten.get(ids[name], -1):
            weight = settings.decay(now - at)
            seen[name].add(feedback != "harmful", weight)
            beliefs[name].add(REWARD[feedback], weight * FADE**newer * OWN_FADE ** newer_of[name])
            newer_of[name] += 1
    priors = {name: _prior(settings, name, kind, overall.get(name)) for name in STRATEGIES}
    for name, prior in priors.items():
        beliefs[name].add(prior.rate, prior.total)

    allowed = [name for name in STRATEGIES if not _ruled_out(settings, seen[name], overall.get(name))]
    allowed = allowed or list(STRATEGIES)
    if sum(record.total for record in seen.values()) < settings.min_evidence - TOLERANCE:
        chosen = best = max(allowed, key=lambda name: priors[name].rate)
    else:
        dice = random.Random(ascii((task, rows[0]["at"] if rows else 0)))
        chosen = max(allowed, key=lambda name: beliefs[name].draw(dice, settings.exploration))
        best = max(allowed, key=lambda name: beliefs[name].rate)

    reasons = [f"Kind of task, by its wording: {kind.name}. The usual strategy for that is {kind.strategy}."]
    tallies = [
        f"{name} succeeded {amount(record.successes)}/{amount(record.total)} times"
        for name, record in seen.items()
        if record.total >= 0.05
    ]
    reasons.append(f"In recent tasks of this kind, {'; '.join(tallies)}." if tallies else "")
    if ruled_out := [name for name in STRATEGIES if name not in allowed]:
        reasons.append(f"Ruled out by failures or by a person: {', '.join(ruled_out)}.")
    if chosen != best:
        reasons.append(f"{best} looks best so far, but not surely, so this plan tries {chosen}.")
    elif chosen != kind.strategy:
        reasons.append(f"Given what has been recorded, {chosen} is the better bet.")
    return Choice(chosen, [reason for reason in reasons if reason])


def _prior(settings: Settings, strategy: str, kind: Kind, overall: Pattern | None) -> TrackRecord:
    """Keywords, raised if the strategy is proven over all kinds of task."""
    otherwise = RESEARCH_PRIOR if strategy == "research-based" else OTHER_PRIOR
    prior = TrackRecord(*(KEYWORD_PRIOR if strategy == kind.strategy else otherwise))
    if overall and overall.verdict == "promote":
        prior.add(1, settings.proven_evidence * settings.proven_weight)
    elif overall and overall.maturity == "proven":
        prior.add(1, settings.proven_weight / 4)
    return prior


def _ruled_out(settings: Settings, seen: TrackRecord, overall: Pattern | None) -> bool:
    """Failures in other kinds of task say little, unless it has hardly ever worked and does not here."""
    if overall is None:
        return False
    works_here = seen.total > 0 and seen.rate >= 1 - settings.avoid_share
    return overall.verdict == "deprecate" or (
        overall.avoid and overall.harmful > HOPELESS * overall.total and not works_here
    )
