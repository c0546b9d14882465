"""Showing and changing which models do which work."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hive.config import MOST_BYTES, PROJECT_FILE, config_files, merge, read_toml, user_file
from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

if TYPE_CHECKING:
    from swarm.agents.base import AgentSpec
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
        {"tier": tier, "choice": spec.label, "installed": is_installed(spec), "cost": _cost(spec)}
        | {"needs_approval": router.needs_consent(tier)}
        for tier in dict.fromkeys([*router.tiers(), *routes.values()])
        for spec in router.listed(tier)
        if spec.agent
    ]
    shown = {"tiers": tiers, "routes": [{"work": work, "tier": tier} for work, tier in routes.items()]}
    return changed | shown | _problem(router)


def _cost(spec: "AgentSpec") -> str:
    if spec.subscription:
        return "free (subscription)"
    if spec.price:
        return f"${spec.price.input:g} in, ${spec.price.output:g} out per million"
    return "unknown" if spec.protocol == "codex" else "as reported"


def _problem(router: "Router") -> Result:
    try:
        router.check()
    except Refusal as refusal:
        return {"problem": refusal.message}
    return {}


def _change(repo: Repo, path: Path, name: str, choices: list[str]) -> None:
    """Edit the file in place, and only if the result is a config that works."""
    import tomllib

    import tomlkit

    from swarm.config import load_config
    from swarm.editing import files
    from swarm.routing.router import LADDER, Router

    config = load_config(repo)
    is_tier = name in LADDER or name in config.tiers
    if len(choices) > 1 and not is_tier:
        raise Refusal("invalid", f"{name} takes one choice. For fallbacks, set a tier and send {name} to it.")
    if not all(choice.partition(":")[0].strip() for choice in choices):
        raise Refusal("invalid", "A choice names no agent. Write AGENT or AGENT:MODEL.")

    def edit(text: str | None) -> str:
        document = tomlkit.parse(text or "")
        table: Any = (
            document if name == "agent" else document.setdefault("tiers" if is_tier else "routes", {})
        )
        key = next((key for key in table if key.lower() == name), name)
        if choices:
            table[key] = choices if is_tier else choices[0]
        elif table.pop(key, None) is None:
            raise Refusal("not_found", f"{path} does not set {name}. `--user` chooses your own config file.")
        return tomlkit.dumps(document)

    changed = files.edited(files.read(path, MOST_BYTES), edit) or b""
    merged: dict[str, Any] = {}
    for file in (user_file(), repo.root / PROJECT_FILE):
        if file == path or file in config_files(repo):
            merged = merge(
                merged, tomllib.loads(changed.decode("utf-8-sig")) if file == path else read_toml(file)
            )
    Router(type(config).model_validate(merged)).check_names()
    files.write(path, changed)
