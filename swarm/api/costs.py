"""What attempts have cost."""

from collections.abc import Sequence

from hive.tool import Result
from swarm.model.attempt import Attempt

_UNSERVED = ("provider_fault", "client_fault", "usage_limit")


def cost_of(attempts: Sequence[Attempt]) -> Result:
    """Unknown cost is null, never zero. If only some is known, `unpriced_turns` counts the rest."""
    paid = [attempt for attempt in attempts if attempt.agent]
    known = [attempt.cost_usd for attempt in paid if attempt.cost_usd is not None]
    tokens = [attempt.tokens for attempt in paid if attempt.tokens is not None]
    # A provider that answered nothing charged nothing.
    unpriced = sum(
        each.cost_usd is None and (each.ending not in _UNSERVED or bool(each.tokens)) for each in paid
    )
    cost = {
        "cost_usd": round(sum(known), 6) if sum(known) or not unpriced else None,
        "tokens": sum(tokens) if tokens or not paid else None,
    }
    return cost | ({"unpriced_turns": unpriced} if unpriced else {})
