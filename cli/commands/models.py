"""`swarm models`, whose `setup` asks questions and so is no tool."""

from typing import TYPE_CHECKING, Any, cast

import click

from cli import dispatch, output
from cli.hubs.asking import ask_line, choose, on_terminal
from cli.registry import tools_in
from cli.subcommands import refuse_workers, subcommand
from hive.config import PROJECT_FILE, read_toml, user_file
from hive.errors import Refusal
from hive.repo import Repo

if TYPE_CHECKING:
    from swarm.routing.proposal import Billing

_BILLING = {
    "subscription": "A flat fee, or a local model: a call adds nothing to the bill.",
    "metered": "Paid by the token.",
    "skip": "Do not use it.",
}

command = subcommand(next(tool for tool in tools_in("swarm") if tool.command == "models"))
command.params.insert(-1, click.Option(["--yes"], is_flag=True, help="With setup: ask nothing, and save."))
_show_or_change: Any = command.callback


def _run(yes: bool, **values: Any) -> None:
    is_setup = (values["name"] or "").lower() == "setup"
    if is_setup and not (values["choices"] or values["reset"]):
        _set_up(yes, values["as_json"])
    elif yes:
        raise click.UsageError("--yes is only for `swarm models setup`.")
    else:
        _show_or_change(**values)


command.callback = _run


def _set_up(yes: bool, as_json: bool) -> None:
    from swarm.api.models import cost_in_words, save_setup
    from swarm.config import load_config
    from swarm.routing.catalog import find_accounts
    from swarm.routing.proposal import likely_billing, propose
    from swarm.routing.router import Router

    refuse_workers("models setup")
    repo = Repo.find()
    project = repo.root / PROJECT_FILE
    projects = read_toml(project) if project.is_file() else {}
    config = load_config(repo)
    # The result is for all projects, so it cannot name an agent that only this one describes.
    config.agents = {
        name: agent
        for name, agent in config.agents.items()
        if name not in map(str.lower, projects.get("agents", ()))
    }
    if not (accounts := find_accounts(Router(config))):
        raise Refusal("unavailable", "No coding agent is installed. Install one, then run this again.")
    billing = {account.name: likely_billing(account, accounts) for account in accounts}
    asks = not (yes or as_json)
    if asks:
        billing = {name: _ask_billing(name, likely) for name, likely in billing.items()}
    if not (tiers := propose(accounts, billing)):
        raise Refusal("invalid", "Every account is skipped, so nothing was changed. Use at least one.")
    rows = [
        {"tier": tier, "choice": spec.label, "cost": cost_in_words(spec)}
        for tier, specs in tiers.items()
        for spec in specs
    ]
    if not as_json:
        output.say(output.table(rows, ["tier", "choice", "cost"]))
    saves = yes or (asks and _ask(f"Save this in {user_file()}?", {"yes": "", "no": ""}, "no") == "yes")
    if saves:
        save_setup(repo, accounts, billing, tiers)
    if as_json:
        print(
            dispatch.to_json(
                {"billing": billing, "tiers": rows, "changed": str(user_file()) if saves else None}
            )
        )
    elif not saves:
        output.say("Nothing was saved. `swarm models setup --yes` saves without asking.")
    elif "tiers" in projects:
        output.say(f"Saved in {user_file()}. In this project, the tiers in {PROJECT_FILE} still come first.")
    else:
        output.say(f"Saved in {user_file()}. Change a tier with `swarm models TIER CHOICE... --user`.")


def _ask_billing(account: str, likely: "Billing") -> "Billing":
    return cast("Billing", _ask(f"How is {account} billed?", {likely: ""} | _BILLING, likely))


def _ask(question: str, options: dict[str, str], default: str) -> str:
    """From a menu on a terminal. Elsewhere it is a line, and an empty or missing one means the default."""
    if on_terminal():
        if (chosen := choose(output.one_line(question), options)) is None:
            raise click.Abort
        return chosen
    output.say(f"{question} ({', '.join(options)}) [{default}]", err=True)
    try:
        answer = ask_line("").lower() or default
    except EOFError:
        return default
    if len(found := [option for option in options if option.startswith(answer)]) != 1:
        raise Refusal("invalid", f"{answer[:40]!r} is not one of {', '.join(options)}. Nothing was changed.")
    return found[0]
