"""Asking a planner or reviewer outside any run. As in a run, it works in a copy and not in the checkout."""

import secrets
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hive.errors import Refusal
from hive.store import Store
from swarm.agents import FAULTS, Limits
from swarm.config import load_config
from swarm.engine.inquiries import Answer, Question
from swarm.engine.machines import ThisMachine
from swarm.engine.recovery import put_away
from swarm.engine.stages import PLANNER_TRIES
from swarm.gateway.server import open_gateway
from swarm.processes import reap
from swarm.routing import Router
from swarm.runs.record import keep_lone_turn
from swarm.runs.state import Inquiry, InquiryKind, Pattern, Run, Turn
from swarm.runs.waiting import local_time
from swarm.workspace.site import Site, open_site, require_usable_git


class Desk:
    def __init__(self, store: Store, site: Site, stop: threading.Event) -> None:
        self.store = store
        self.site = site
        self.stop = stop
        self.config = load_config(store.repo)
        self.router = Router(self.config)
        self.turns: list[Turn] = []

    def why_no_agent(self) -> str:
        try:
            self.router.check()
        except Refusal as refusal:
            if refusal.code != "unavailable":
                raise
            return refusal.message
        return ""

    def ask(self, kind: InquiryKind, goal: str, base: str, head: str, context: str = "") -> Answer:
        """A usable answer. A faulty one is handed back with its faults."""
        config, router = self.config, self.router
        run = Run(
            id=self.site.run,
            created=0,
            pattern=Pattern(kind, planner=context),
            goal=goal,
            root=str(self.site.root),
            base=base,
            base_branch=None,
            head=head,
            seconds=config.timeout,
            budget_usd=config.budget.run_usd,
            budget_tokens=config.budget.run_tokens,
        )
        inquiry = Inquiry(kind=kind, worktree=1)
        tier = router.first_tier(inquiry.role)
        tier = router.tiers()[-2] if router.needs_consent(tier) else tier
        limits = Limits(run.seconds, config.silence, config.budget.attempt_usd, config.budget.attempt_tokens)
        for _ in range(PLANNER_TRIES):
            agent, number = router.choice(tier, inquiry.faults), len(self.turns) + 1
            name = f"{run.id}.{inquiry.role}"
            question = Question(run, inquiry, agent, name, number, None, limits)
            with open_gateway(self.site) as gateway:
                answer = ThisMachine(self.site, gateway).ask(question, self.stop, lambda *_: None)
            reply, usage = answer.reply, agent.priced(answer.reply.usage)
            turn = Turn(number, kind, name, agent.label, tier, self.store.now(), ending=reply.ending)
            turn.cost_usd, turn.tokens = usage.cost_usd, usage.tokens
            self.turns.append(turn)
            # On a full disk, the answer that was paid for is still shown.
            with suppress(sqlite3.OperationalError):
                keep_lone_turn(self.store, run.id, turn)
            if reply.ending == "finished" and not answer.problem:
                return answer
            inquiry.faults += reply.ending in FAULTS
            inquiry.feedback = answer.problem if reply.ending == "finished" else ""
            if reply.ending not in ("finished", *FAULTS):
                break
        why = inquiry.feedback or f"Its turn ended: {reply.ending}. {reply.detail[-500:]}"
        step = "Try again, or choose another model with `swarm models`."
        if reply.limit and reply.limit.resets_at:
            step = f"Its usage limit resets at {local_time(reply.limit.resets_at, self.store.now())}. {step}"
        raise Refusal("unavailable", f"{agent.label} gave no usable {kind}. {why[:1000]} {step}")


@contextmanager
def open_desk(store: Store, stop: threading.Event) -> Iterator[Desk]:
    repo = store.repo
    require_usable_git(repo)
    with open_site(repo, f"q-{secrets.token_hex(3)}", load_config(repo)) as site:
        try:
            yield Desk(store, site, stop)
        finally:
            reap(site.run)
            put_away(site, set())
            shutil.rmtree(site.logs, ignore_errors=True)
