"""Where a run's time and money went."""

from collections import defaultdict
from typing import TYPE_CHECKING

from hive.tool import Result
from swarm.api.costs import cost_of
from swarm.model.attempt import Attempt
from swarm.records.record import Record

if TYPE_CHECKING:
    from swarm.routing import Router


def last_moment(record: Record) -> float:
    """When the run was last known to be at work."""
    from swarm.records.liveness import true_status

    if true_status(record) == "running" and not record.run.hosted:
        return record.store.now()
    marks = (turn.ended or turn.started for turn in record.attempts)
    return max(record.run.created, record.run.ended or 0, record.run.last_seen, *marks)


def critical_path(record: Record, until: float) -> list[Attempt]:
    """The turns that set the run's length, in order: from the last one, back through what each waited for."""

    def end(turn: Attempt) -> float:
        return turn.ended or until

    path = sorted(record.attempts, key=end)[-1:]
    while path:
        turn = path[-1]
        before = [each for each in record.attempts if each.number < turn.number and end(each) <= turn.started]
        if not before:
            break
        causes = [each for each in before if _waits_for(record, turn, each)]
        latest = max(before, key=end)
        busy = sum(each.started < end(latest) <= end(each) for each in record.attempts)
        # What merely ended last is the cause only if it freed a worker, or if nothing else explains the wait.
        path.append(max(causes, key=end) if causes and busy < record.run.workflow.workers else latest)
    return path[::-1]


def _waits_for(record: Record, turn: Attempt, earlier: Attempt) -> bool:
    own, other = record.tasks[turn.task], record.tasks[earlier.task]
    if own.kind != "change" or other.kind != "change":  # these stand between all that is before and after
        return True
    return other is own or other.id in own.needs or other.batch < own.batch


def by_model(turns: list[Attempt]) -> list[Result]:
    groups: dict[str, list[Attempt]] = defaultdict(list)
    for turn in turns:
        if turn.agent:
            groups[turn.agent].append(turn)
    rows = [
        {"model": model, "tiers": sorted({str(turn.tier) for turn in own}), "turns": len(own), **cost_of(own)}
        for model, own in groups.items()
    ]
    return sorted(rows, key=lambda row: -(row["cost_usd"] or 0))


def saving(turns: list[Attempt], router: "Router") -> Result:
    """An estimate of what the same tokens would have cost on the top tier, or why there is none."""
    if "top" not in router.tiers():
        return {"why_not": "No top tier is set. `swarm models top AGENT:MODEL` sets one."}
    top = router.listed("top")[0]
    paid = [turn for turn in turns if turn.agent and turn.tokens and turn.cost_usd is not None]
    if not paid:
        return {"why_not": "No turn has reported both its tokens and its cost."}
    seen = [turn for turn in paid if turn.agent == top.label]
    if top.subscription:
        return {"why_not": f"{top.label} is on a subscription, so it has no price to compare with."}
    if top.price:
        rate, basis = top.price.blended / 1e6, "its configured price"
    elif seen:
        rate = sum(turn.cost_usd or 0 for turn in seen) / sum(turn.tokens or 0 for turn in seen)
        basis = "what its own turns cost for each token"
    else:
        return {
            "why_not": f'{top.label} has no price. Give it one under [models."{top.label}"] in swarm.toml.'
        }

    def on_top(turn: Attempt) -> float:
        own = router.spec(str(turn.agent))
        if turn.agent == top.label:
            return turn.cost_usd or 0
        if top.price and own.price and turn.cost_usd and own.price.blended:
            # This keeps the turn's real mix of tokens.
            return turn.cost_usd * top.price.blended / own.price.blended
        return (turn.tokens or 0) * rate

    spent, would = sum(turn.cost_usd or 0 for turn in paid), sum(map(on_top, paid))
    return {
        "model": top.label,
        "basis": basis,
        "turns": len(paid),
        "spent_usd": round(spent, 4),
        "top_usd": round(would, 4),
        "saved_usd": round(would - spent, 4),
    }
