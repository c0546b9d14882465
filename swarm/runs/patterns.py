"""The named policies."""

from dataclasses import replace

from hive.errors import Refusal, did_you_mean
from swarm.runs.state import Pattern

PATTERNS = {
    "swarm": Pattern("swarm", review_rounds=2, verify_rounds=2),
    "team": Pattern("team", open_list=True, shares_handoffs=True, verify_rounds=3),
    "hive": Pattern("hive", approval=True, batches=True, shares_handoffs=True),
}


def find_pattern(name: str) -> Pattern:
    if (pattern := PATTERNS.get(name.strip().lower())) is None:
        hint = did_you_mean(name, PATTERNS)
        raise Refusal(
            "invalid", f"There is no pattern {name[:80]!r}.{hint} Use one of {', '.join(PATTERNS)}."
        )
    return replace(pattern)
