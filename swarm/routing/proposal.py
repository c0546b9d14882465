"""Proposing tiers from the models at hand. A model's price stands for its strength."""

from dataclasses import replace
from typing import Literal

from swarm.agents.base import AgentSpec
from swarm.routing.catalog import Account
from swarm.routing.router import LADDER

Billing = Literal["subscription", "metered", "skip"]

# Dollars for a million output tokens. A dearer model is left for a person to choose.
MAX_OUTPUT_PRICE = {"fast": 6, "mid": 16, "top": 80}
MAX_CHOICES = 3


def likely_billing(account: Account, accounts: list[Account]) -> Billing:
    """What to suggest. An account of which nothing is known is used only if there is no better one."""

    def is_known(each: Account) -> bool:
        return each.is_subscription or any(
            spec.price or spec.subscription is not None for spec in each.models
        )

    stated = account.models[0].subscription
    if account.is_subscription if stated is None else stated:
        return "subscription"
    return "metered" if is_known(account) or not any(map(is_known, accounts)) else "skip"


def propose(accounts: list[Account], billing: dict[str, Billing]) -> dict[str, list[AgentSpec]]:
    """Each account's newest model for each tier, with what adds least to the bill first."""
    tiers: dict[str, list[AgentSpec]] = {tier: [] for tier in LADDER}
    for account in accounts:
        if billing[account.name] == "skip":
            continue
        is_free = billing[account.name] == "subscription"
        best = _best_by_tier(account)
        if is_free and "mid" in best:  # It costs less than anyone's small model.
            best.setdefault("fast", best["mid"])
        for tier, spec in best.items():
            tiers[tier].append(replace(spec, subscription=is_free))
    if not (tiers["fast"] or tiers["mid"]):  # All work would wait for an approval.
        tiers["mid"], tiers["top"] = tiers["top"], []
    return {tier: sorted(specs, key=_effective_cost)[:MAX_CHOICES] for tier, specs in tiers.items() if specs}


def _best_by_tier(account: Account) -> dict[str, AgentSpec]:
    best: dict[str, AgentSpec] = {}
    for spec in account.models:
        fitting = [
            tier for tier, most in MAX_OUTPUT_PRICE.items() if spec.price and spec.price.output <= most
        ]
        if fitting:
            best.setdefault(fitting[0], spec)
    return best or {"mid": account.models[0]}


def _effective_cost(spec: AgentSpec) -> float:
    if spec.subscription:
        return 0
    return spec.price.blended if spec.price else float("inf")
