"""Which tier of model to give a task to.

Tiers are judged by cost per success. With a gate that catches failures, trying them in that order is the
cheapest way to a success, however often the first one fails.
"""

import random
import sqlite3

from hive.errors import Refusal
from hive.store import Store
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


def choose_tier(store: Store, task: str, tiers: list[str]) -> str:
    """The tier to start with, from `tiers` listed cheapest first.

    A task that has failed once is a harder one, so retries tell a tier's cost but not its success rate.
    """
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
        return tiers[0]
    dice = random.Random(ascii((task, latest)))
    return max(tiers, key=lambda tier: beliefs[tier].draw(dice, settings.exploration) / prices[tier])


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
