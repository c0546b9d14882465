"""The models that the installed clients offer, as each of them lists its own."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field, TypeAdapter

from swarm.agents.base import AgentSpec, Price
from swarm.agents.known import CLIENTS
from swarm.agents.login import UNREADABLE, Login
from swarm.agents.prices import list_price
from swarm.routing.router import Router, is_installed

Listed = tuple[str | None, Price | None]  # a model's name in its client, and its price

_NAME = TypeAdapter(Annotated[str, Field(pattern=r"^\PC+$")])  # printable, as it is saved in the config
_DOLLARS = TypeAdapter(list[Annotated[float, Field(ge=0, allow_inf_nan=False)]])


@dataclass(frozen=True)
class Account:
    """One login and its models, the newest first. Each has its price by use, whatever the billing."""

    name: str
    models: list[AgentSpec]
    is_subscription: bool  # as far as its client tells


def find_accounts(router: Router) -> list[Account]:
    names = dict.fromkeys([*router.config.agents, *CLIENTS])
    installed = list(filter(is_installed, map(router.spec, names)))
    # In an empty folder, a client neither writes to the project nor runs the project's hooks.
    with TemporaryDirectory(prefix="hiveswarm-") as folder, ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda spec: _accounts_of(router, Login(spec, Path(folder))), installed)
        return [account for accounts in found for account in accounts]


def _accounts_of(router: Router, login: Login) -> list[Account]:
    listers = {"claude": _claude_models, "codex": _codex_models, "opencode": _opencode_models}
    listed: list[Listed] = []
    if lister := listers.get(login.spec.protocol):
        with suppress(*UNREADABLE):  # A client that answers in a new way still has its default model.
            listed = [(_NAME.validate_python(model), price) for model, price in lister(login)]
    by_account: dict[str, list[AgentSpec]] = {}
    for model, price in listed or [(None, None)]:
        spec = router.spec(f"{login.spec.agent}:{model or ''}")
        by_account.setdefault(spec.account, []).append(replace(spec, price=spec.price or price))
    return [
        Account(name, models, replace(login, spec=models[0]).is_subscription())
        for name, models in by_account.items()
    ]


def _claude_models(login: Login) -> list[Listed]:
    """Its aliases, which always stand for current models. Among equals the cheaper comes first."""
    request = {"type": "control_request", "request_id": "models", "request": {"subtype": "initialize"}}
    options = ["--input-format", "stream-json", "--output-format", "stream-json", "--strict-mcp-config"]
    printed = login.output("-p", "--verbose", *options, stdin=json.dumps(request) + "\n")
    answers = [json.loads(line) for line in printed.splitlines() if '"control_response"' in line]
    listed = [
        (model["value"], list_price(model.get("resolvedModel", "")))
        for model in answers[0]["response"]["response"]["models"]
        if model["value"].isalpha() and model["value"] != "default"
    ]
    return sorted(listed, key=lambda each: each[1].output if each[1] else 0)


def _codex_models(login: Login) -> Iterator[Listed]:
    if login.codex_uses_openai():  # Another provider need not serve the models on Codex's list.
        models = json.loads(login.output("debug", "models"))["models"]
        for model in sorted(models, key=lambda model: model["priority"]):
            if model["visibility"] == "list" and not model.get("upgrade"):
                yield model["slug"], list_price(model["slug"])


def _opencode_models(login: Login) -> Iterator[Listed]:
    if printed := login.output("models", "--verbose"):  # Version 1 prints each name and then its JSON.
        models = [json.loads(text) for text in re.findall(r"(?ms)^\{\r?$.*?^\}\r?$", printed)]
        models.sort(key=lambda model: model.get("release_date") or "", reverse=True)
    else:
        models = json.loads(login.output("api", "--standalone", "model.list"))["data"]
        models.sort(key=lambda model: model["time"]["released"], reverse=True)
    for model in models:
        can = model["capabilities"]
        if (
            can.get("toolcall", can.get("tools"))
            and model["status"] == "active"
            and model.get("enabled", True)
        ):
            name, costs = "/".join((model["providerID"], model["id"])), model["cost"]
            cost = next(iter(costs), None) if isinstance(costs, list) else costs
            if cost and cost["output"]:
                dollars = [cost["input"], cost["output"], cost["cache"]["read"]]
                yield name, Price(*_DOLLARS.validate_python(dollars))
            else:  # It gives 0 for a model on a subscription, and for one whose price it lacks.
                yield name, list_price(name)
