"""A client's conversation, which one turn hands to the next as a string."""

import json
from dataclasses import astuple, dataclass

from swarm.agents.base import Usage


@dataclass
class Conversation:
    """Most clients count usage from its start, so it carries their latest totals."""

    agent: str
    id: str = ""
    total: Usage = Usage()  # noqa: RUF009 (it is frozen)

    @classmethod
    def resumed(cls, agent: str, handed: str | None) -> "Conversation":
        """Another agent's is no use after a failover."""
        try:
            owner, id, total = json.loads(handed or "")
        except ValueError:
            return cls(agent)
        return cls(agent, id, Usage(*total)) if owner == agent else cls(agent)

    def handed_on(self) -> str | None:
        return json.dumps([self.agent, self.id, astuple(self.total)]) if self.id else None


def since(before: Usage, total: Usage) -> Usage:
    """A total that has fallen comes from a client that has started to count afresh."""
    tokens, cost = total.tokens, total.cost_usd
    if cost is not None and cost >= (before.cost_usd or 0):
        cost -= before.cost_usd or 0
    if tokens is None or tokens < (before.tokens or 0):
        return Usage(tokens, cost, total.output, total.cached)
    output, cached = max(total.output - before.output, 0), max(total.cached - before.cached, 0)
    return Usage(tokens - (before.tokens or 0), cost, output, cached)
