"""Showing and changing which models do which work."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.config import MAX_BYTES, PROJECT_FILE, config_files, merge, read_toml, user_file
from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

if TYPE_CHECKING:
    from swarm.agents.base import AgentSpec
    from swarm.routing.catalog import Account
    from swarm.routing.proposal import Billing
    from swarm.routing.router import Router


@tool("models", "people", positional=("name", "choices"))
def swarm_models(
    session: Session,
    name: str | None = None,
    choices: list[str] | None = None,
    reset: bool = False,
    user: bool = False,
) -> Result:
    """Show which agent and model do each kind of work, or change that.

    `swarm models setup` finds the installed clients and their models, asks how each is billed, and proposes
    tiers for your own config file.

    Args:
        name: What to change: a tier (fast, mid, top), a role, a category, or `agent` for the default.
        choices: For a tier, AGENT or AGENT:MODEL and then its fallbacks. Otherwise one of those, or a tier.
        reset: Remove the setting.
        user: Write to your own config file, not the project's swarm.toml.

    Example:
        swarm models
    """
    from swarm.config import load_config
    from swarm.routing.router import CATEGORY_ROUTES, ROLE_ROUTES, Router, is_installed

    repo, changed = session.store.repo, {}
    if name is not None or reset:
        if not name or bool(choices) == reset:
            raise Refusal(
                "invalid", "Give a name and then choices or --reset: `swarm models fast claude:haiku`."
            )
        path = user_file() if user else repo.root / PROJECT_FILE
        _change(repo, path, name.strip().lower(), choices or [])
        changed = {"changed": str(path)}

    router = Router(load_config(repo))
    routes: dict[str, str] = {role: router.first_tier(role) for role in ROLE_ROUTES}
    for category in [*CATEGORY_ROUTES, *router.routes]:
        routes.setdefault(category, router.first_tier("worker", category))
    tiers = [
        {"tier": tier, "choice": spec.label, "installed": is_installed(spec), "effort": spec.effort}
        | {"cost": cost_in_words(_as_billed(spec, repo)), "needs_approval": router.needs_consent(tier)}
        for tier in dict.fromkeys([*router.tiers(), *routes.values()])
        for spec in router.listed(tier)
        if spec.agent
    ]
    shown = {"tiers": tiers, "routes": [{"work": work, "tier": tier} for work, tier in routes.items()]}
    return changed | shown | _problem(router)


def _as_billed(spec: "AgentSpec", repo: Repo) -> "AgentSpec":
    """With what its client and the price list add to the config."""
    from swarm.agents.login import Login
    from swarm.agents.prices import list_price

    if spec.subscription is None and Login(spec, repo.root).is_subscription():
        return replace(spec, subscription=True)
    return replace(spec, price=spec.price or (list_price(spec.model) if spec.model else None))


def cost_in_words(spec: "AgentSpec") -> str:
    if spec.subscription:
        return "free (subscription)"
    if spec.price:
        return f"${spec.price.input:g} in, ${spec.price.output:g} out per million"
    return "the list price of its model" if spec.protocol == "codex" else "as reported"


def _problem(router: "Router") -> Result:
    try:
        router.check()
    except Refusal as refusal:
        return {"problem": refusal.message}
    return {}


def _change(repo: Repo, path: Path, name: str, choices: list[str]) -> None:
    from swarm.config import load_config
    from swarm.routing.router import LADDER

    config = load_config(repo)
    is_tier = name in LADDER or name in config.tiers
    if len(choices) > 1 and not is_tier:
        raise Refusal("invalid", f"{name} takes one choice. For fallbacks, set a tier and send {name} to it.")
    if not all(choice.partition(":")[0].strip() for choice in choices):
        raise Refusal("invalid", "A choice names no agent. Write AGENT or AGENT:MODEL.")

    def edit(document: Any) -> None:
        table = document if name == "agent" else document.setdefault("tiers" if is_tier else "routes", {})
        if choices:
            table[_key_in(table, name)] = choices if is_tier else choices[0]
        elif table.pop(_key_in(table, name), None) is None:
            raise Refusal("not_found", f"{path} does not set {name}. `--user` chooses your own config file.")

    _edit_config(repo, path, edit)


def save_setup(
    repo: Repo,
    accounts: "list[Account]",
    billing: "dict[str, Billing]",
    tiers: "dict[str, list[AgentSpec]]",
) -> None:
    """Write the tiers to the user's own config, with any billing that a client cannot tell by itself."""
    from swarm.routing.router import LADDER

    def edit(document: Any) -> None:
        table = document.setdefault("tiers", {})
        for tier in LADDER:
            if tier in tiers:
                table[_key_in(table, tier)] = [spec.label for spec in tiers[tier]]
            else:
                table.pop(_key_in(table, tier), None)
        for account in accounts:
            is_free, spec = billing[account.name] == "subscription", account.models[0]
            # What a client tells is not written down, since it would go stale when the login changes.
            assumed = account.is_subscription if spec.subscription is None else spec.subscription
            if billing[account.name] != "skip" and (is_free != assumed or spec.protocol == "acp"):
                models = document.setdefault("models", {})
                models.setdefault(_key_in(models, account.name), {})["subscription"] = is_free

    _edit_config(repo, user_file(), edit)


def _key_in(table: Any, name: str) -> str:
    """The name as the table spells it."""
    return next((str(key) for key in table if key.lower() == name.lower()), name)


def _edit_config(repo: Repo, path: Path, edit: Callable[[Any], None]) -> None:
    """Edit the file in place, and only if the result is a config that works."""
    import tomllib

    import tomlkit

    from swarm.config import Config
    from swarm.editing import files
    from swarm.routing.router import Router

    def edit_text(text: str | None) -> str:
        edit(document := tomlkit.parse(text or ""))
        return tomlkit.dumps(document)

    changed = files.edited(files.read(path, MAX_BYTES), edit_text) or b""
    merged: dict[str, Any] = {}
    for file in (user_file(), repo.root / PROJECT_FILE):
        if file == path or file in config_files(repo):
            merged = merge(
                merged, tomllib.loads(changed.decode("utf-8-sig")) if file == path else read_toml(file)
            )
    Router(Config.model_validate(merged)).check_names()
    files.write(path, changed)
