"""What a workflow needs before it can run: a number of workers within limits, its agents and its tiers."""

from hive.errors import Refusal, require_range
from swarm.config import Config
from swarm.model.workflow import (
    Ask,
    ByAgents,
    Review,
    Verify,
    Vote,
    Workflow,
)
from swarm.routing import Router
from swarm.routing.router import LADDER

MAX_WORKERS = 64
MAX_ON_A_CLUSTER = 1000
MAX_TEAM = 20


def require_workers(workflow: Workflow, cluster: str | None) -> None:
    most = MAX_ON_A_CLUSTER if cluster else MAX_WORKERS
    require_range("workers", workflow.workers, 1, MAX_TEAM if workflow.build.open_list else most)


def require_agents(router: Router, workflow: Workflow, cluster: str | None, *, plans: bool = False) -> None:
    """With a cluster, only the planner and the reviewers run on this machine."""
    if cluster is None:
        router.check()
        return
    reviews = bool(workflow.find(Review) or (workflow.find(Verify) or Verify(always=False)).always)
    here = [router.first_tier("planner")] if plans else []
    if reviews or workflow.may_take(Ask, Vote):
        here.append(router.first_tier("reviewer"))
    try:
        router.check_tiers(here)
    except Refusal as refusal:
        why = "Planners and reviewers run on this machine. The ultrawork pattern with --plan needs neither."
        raise Refusal(refusal.code, f"{refusal} {why}") from None


def require_tiers(config: Config, workflow: Workflow) -> None:
    known = list(dict.fromkeys([*LADDER, *config.tiers]))
    named = {step.tier for step in workflow.may_take(ByAgents, Vote) if step.tier}
    if unknown := sorted(named.difference(known)):
        step = f"Use one of {', '.join(known)}, or add it under [tiers] in swarm.toml."
        raise Refusal(
            "invalid", f"{workflow.name} names the tier {', '.join(unknown)}, which is not set. {step}"
        )
