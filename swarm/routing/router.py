"""From a role or category to a tier, and from a tier to an agent and model."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from hive.errors import Refusal, did_you_mean
from swarm.agents.base import PLACEHOLDER, AgentSpec, Price
from swarm.agents.known import CLIENTS, inside_agent
from swarm.model.job import Role
from swarm.routing.config import AgentConfig, ModelConfig, RoutingConfig

LADDER = ("fast", "mid", "top")
ROLE_ROUTES: dict[Role, str] = {"planner": "mid", "worker": "fast", "reviewer": "mid"}
CATEGORY_ROUTES = {"quick": "fast", "deep": "mid", "visual": "mid", "writing": "fast"}


class Router:
    def __init__(
        self, config: RoutingConfig, agent: str | None = None, has: Callable[[AgentSpec], bool] | None = None
    ) -> None:
        """`agent`, as "name" or "name:model", does every job, whatever the tiers and routes say.

        `has` says whether an agent is there where the jobs run. By default that is this machine.
        """
        self.config = config
        self._has = has or is_installed
        self.routes = {} if agent else config.routes
        given = {} if agent else config.tiers
        self._lists = {name: self._ordered(choices) for name, choices in given.items()}
        if "mid" not in given and (config.agent or "fast" not in given):
            self._lists["mid"] = [self.spec(agent or config.agent or self._default_agent())]
        for to in self.routes.values():
            if to.lower() not in (*LADDER, *given):
                self._lists[to] = [self.spec(to)]
        if config.effort and not agent:
            self._set_efforts()

    def _set_efforts(self) -> None:
        """A tier with an effort and no choices of its own has its neighbour's, at that effort."""
        self._lists |= {
            tier: [replace(spec, effort=effort) for spec in self.listed(tier)]
            for tier, effort in self.config.effort.items()
            if tier in (*LADDER, *self._lists)
        }

    def check(self) -> None:
        """Refuse a run that could not start its agents."""
        self.check_names()
        self.check_tiers(list(self._lists))

    def check_tiers(self, tiers: list[str]) -> None:
        for tier in tiers:
            if not any(map(is_installed, specs := self._lists[tier])):
                raise Refusal("unavailable", _how_to_install(specs[0], tier))

    def check_names(self) -> None:
        tiers = [*LADDER, *self.config.tiers]
        for name in self.config.effort.keys() - tiers:
            step = f"The keys of [effort] are tiers: {', '.join(dict.fromkeys(tiers))}."
            raise Refusal("not_found", f"There is no tier {name!r}.{did_you_mean(name, tiers)} {step}")
        known = list(dict.fromkeys([*self.config.agents, *CLIENTS]))
        for spec in (spec for specs in self._lists.values() for spec in specs):
            if spec.label and spec.agent not in known:
                raise Refusal(
                    "not_found",
                    f"There is no agent {spec.agent!r}.{did_you_mean(spec.agent, [*known, *LADDER])} "
                    f"Write AGENT or AGENT:MODEL with one of {', '.join(known)}, "
                    "or add an [agents.NAME] table with a command to swarm.toml.",
                )

    def first_tier(self, role: Role, category: str | None = None) -> str:
        """Where a job starts. What the user wrote, for the category and then the role, beats the defaults."""
        kind = (category or "").lower() if role == "worker" else ""
        to = self.routes.get(kind) or self.routes.get(role) or CATEGORY_ROUTES.get(kind) or ROLE_ROUTES[role]
        return self._standing_for(to)

    def is_routed(self, category: str | None) -> bool:
        """Whether the user has said where such a subtask starts."""
        return "worker" in self.routes or (category or "").lower() in self.routes

    def tiers(self) -> list[str]:
        """The tiers that really differ, cheapest first."""
        return list(dict.fromkeys(map(self._standing_for, LADDER)))

    def next_tier(self, tier: str) -> str | None:
        """The tier to try after a real failure. One of the user's own has none."""
        ladder, tier = self.tiers(), self._standing_for(tier)
        return ladder[ladder.index(tier) + 1] if tier in ladder[:-1] else None

    def needs_consent(self, tier: str) -> bool:
        return self._standing_for(tier) == "top" and not self.config.allow_top

    def listed(self, tier: str) -> list[AgentSpec]:
        return self._lists[self._standing_for(tier)]

    def choices(self, tier: str) -> list[AgentSpec]:
        """A tier's first choice and then its fallbacks, leaving out agents that are not there."""
        return list(filter(self._has, self.listed(tier))) or self.listed(tier)

    def choice(self, tier: str, faults: int = 0) -> AgentSpec:
        """Who works after that many provider faults."""
        specs = self.choices(tier)
        return specs[faults % len(specs)]

    def has_room(self, spec: AgentSpec, running: list[AgentSpec]) -> bool:
        limits = self.config.concurrency
        for scope, name in enumerate(_scopes(spec)):
            if name in limits:
                return sum(_scopes(other)[scope] == name for other in running) < limits[name]
        same = sum(other.label == spec.label for other in running)
        return "default" not in limits or same < limits["default"]

    def spec(self, choice: str) -> AgentSpec:
        name, _, model = (part.strip() for part in choice.partition(":"))
        name = name.lower()
        own = self.config.agents.get(name, AgentConfig())
        # Only a plain command takes placeholders, even if it has a known client's name.
        is_template = any(map(PLACEHOLDER.search, own.command))
        protocol = own.protocol or (
            CLIENTS[name].protocol if name in CLIENTS and not is_template else "command"
        )
        client = CLIENTS.get(name) or CLIENTS.get(protocol)
        names = _scopes(AgentSpec(name, model or None))
        terms = next((self.config.models[n] for n in names if n in self.config.models), ModelConfig())
        price = None
        if terms.input is not None and terms.output is not None:
            price = Price(terms.input, terms.output, terms.input if terms.cached is None else terms.cached)
        return AgentSpec(
            name,
            model or None,
            protocol,
            command=tuple(own.command) or (client.command if client else ()),
            env=tuple(own.env.items()),
            mcp=own.mcp or (client.mcp if client else "stdio"),
            price=price,
            subscription=False if price and terms.subscription is None else terms.subscription,
            response_seconds=self.config.response_seconds,
        )

    def _ordered(self, choices: list[str]) -> list[AgentSpec]:
        """A subscription costs nothing at the margin, so it goes first."""
        return sorted(map(self.spec, dict.fromkeys(choices)), key=lambda spec: not spec.subscription)

    def _default_agent(self) -> str:
        """One that the user described, else the client that they are working in, else any that is there."""
        routed = {self.spec(to).agent for to in self.routes.values()}  # these have their own work
        routed |= {spec.label for specs in self._lists.values() for spec in specs}
        general = [name for name in self.config.agents if name not in routed]
        names = [*general, *filter(None, [inside_agent()]), *CLIENTS, *self.config.agents]
        # One that is the top tier would do all the work, with nobody asked.
        names.sort(key=lambda name: name in [spec.label for spec in self._lists.get("top", [])])
        return next(
            (name for name in names if self._has(self.spec(name))), next(iter(self.config.agents), "")
        )

    def _standing_for(self, tier: str) -> str:
        """A tier that is not set, or that repeats a cheaper one, is served by its neighbour."""
        tier = tier if tier in self._lists else tier.lower()
        if tier in self._lists and tier not in LADDER:
            return tier
        present = [name for name in LADDER if name in self._lists]
        # A resumed run may name a tier that has since left the config.
        height = LADDER.index(tier) if tier in LADDER else 0
        nearest = [present[0], *(name for name in present if LADDER.index(name) <= height)][-1]
        return next(name for name in present if self._lists[name] == self._lists[nearest])


def _scopes(spec: AgentSpec) -> list[str]:
    """The names under which a setting may apply to a choice, the most specific first."""
    account = spec.account if spec.account != spec.agent else ""
    names = (spec.label if spec.model else "", spec.model or "", account, spec.provider, spec.agent)
    return [name.lower() for name in names]


def is_installed(spec: AgentSpec) -> bool:
    return bool(spec.command and shutil.which(spec.command[0], path=dict(spec.env).get("PATH")))


def _how_to_install(spec: AgentSpec, tier: str) -> str:
    if not spec.agent:
        return (
            f"No coding agent is installed (looked for {', '.join(CLIENTS)}). Install one, such as "
            f"`{CLIENTS['opencode'].install}`, or give each subtask a `run` command."
        )
    if not spec.command:
        return f'[agents.{spec.agent}] has no command. Add one in swarm.toml, such as command = ["my-agent"].'
    client = CLIENTS.get(spec.agent)
    step = f"Run `{client.install}`" if client else "Install it or correct its command"
    return f"{spec.label} cannot serve the {tier} tier: {spec.command[0]} is not on PATH. {step}."
