"""Which tier of model to give a task to.

Tiers are judged by cost per success. With checks that catch failures, trying them in that order is the
cheapest way to a success, however often the first one fails. A failure that the checks miss gets no second
try, so a tier may start only while few subtasks are likely to be lost that way.
"""

import random
import sqlite3
from typing import NamedTuple

from hive.errors import Refusal
from hive.store import Store
from learning.choosing.checks import read_checks
from learning.choosing.sampling import TrackRecord
from learning.kinds import kind_of
from learning.outcomes.ledger import ledger
from learning.outcomes.patterns import TOLERANCE
from learning.settings import Settings, read_settings

WINDOW = 40  # attempts read per tier, of this kind and of all kinds
OTHER_KINDS = 6  # the most that attempts at any kind of task weigh, in attempts at this kind
STEP = 3  # how much dearer than the one before a tier is taken to be, until its cost is known
OVERHEAD_USD = 0.01  # even a free attempt takes time and a run of the gates
PRIOR = (1.2, 0.8)
RESCUE_PRIOR = (3.0, 1.0)  # how often the highest tier succeeds where another has failed


class TierChoice(NamedTuple):
    tier: str
    reason: str = ""  # why it is not the cheapest


def choose_tier(store: Store, task: str, tiers: list[str]) -> str:
    """The tier to start with, from `tiers` listed cheapest first."""
    return pick_tier(store, task, tiers).tier


def pick_tier(store: Store, task: str, tiers: list[str]) -> TierChoice:
    """A task that has failed once is a harder one, so retries tell a tier's cost but not its success rate."""
    if not tiers:
        raise Refusal("invalid", "There is no tier to choose from. Configure at least one.")
    db, settings, now = ledger(store), read_settings(store.repo), store.now()
    kind = kind_of(task).name
    beliefs, prices = {}, {}
    price, evidence, latest = 0.0, 0.0, 0.0
    for rank, tier in enumerate(tiers):
        alike = _latest(db, now, tier)
        general, own = _record(settings, now, alike), _record(settings, now, _latest(db, now, tier, kind))
        belief = beliefs[tier] = TrackRecord(*PRIOR)
        if general.total:
            belief.add(general.rate, min(max(general.total - own.total, 0), OTHER_KINDS))
        if own.total:
            belief.add(own.rate, own.total)
        paid = _mean_cost(settings, now, alike + _latest(db, now, tier, retry=True))
        price = price * STEP if paid is None else paid
        prices[tier] = price + OVERHEAD_USD * STEP ** min(rank, 10)
        evidence += general.total
        latest = max(latest, alike[0]["at"] if alike else 0)
    if evidence < settings.min_evidence - TOLERANCE:
        return TierChoice(tiers[0])

    checks = read_checks(store, settings, now).of(kind)
    rescues = _record(settings, now, _latest(db, now, tiers[-1], retry=True))
    rescue_rate = TrackRecord(rescues.successes + RESCUE_PRIOR[0], rescues.failures + RESCUE_PRIOR[1]).rate
    # The share of subtasks whose wrong work would pass the checks, and which the highest would get right.
    losses = {tier: checks.odds * (1 - beliefs[tier].rate) * rescue_rate for tier in tiers[:-1]}
    deserving = [tier for tier in tiers if losses.get(tier, 0) <= settings.tolerated_loss]
    dice = random.Random(ascii((task, latest)))
    chosen = max(deserving, key=lambda tier: beliefs[tier].draw(dice, settings.exploration) / prices[tier])
    if chosen == tiers[0]:
        return TierChoice(chosen)
    if tiers[0] in deserving:
        rate = f"{tiers[0]} succeeds at {beliefs[tiers[0]].rate:.0%} of {kind} tasks here"
        return TierChoice(chosen, f"{rate}, so {chosen} is likely to cost less for each success.")
    missed = f"The checks miss about {checks.miss_rate:.0%} of failures in {kind} tasks here"
    return TierChoice(
        chosen, f"{missed}, so starting on {tiers[0]} would lose {losses[tiers[0]]:.0%} of subtasks."
    )


def _latest(
    db: sqlite3.Connection, now: float, tier: str, kind: str = "", retry: bool = False
) -> list[sqlite3.Row]:
    return db.execute(
        "SELECT at, success, cost_usd FROM learning_attempts WHERE evidence AND tier = :tier"
        f" AND retry = :retry {'AND kind = :kind' if kind else ''} AND at <= :now"
        f" ORDER BY at DESC, id DESC LIMIT {WINDOW}",
        {"tier": tier, "retry": retry, "kind": kind, "now": now},
    ).fetchall()


def _record(settings: Settings, now: float, attempts: list[sqlite3.Row]) -> TrackRecord:
    record = TrackRecord()
    for at, success, _ in attempts:
        record.add(success, settings.decay(now - at))
    return record


def _mean_cost(settings: Settings, now: float, attempts: list[sqlite3.Row]) -> float | None:
    known = [(settings.decay(now - at), cost) for at, _, cost in attempts if cost is not None]
    total = sum(weight for weight, _ in known)
    return sum(weight * cost for weight, cost in known) / total if total else None
