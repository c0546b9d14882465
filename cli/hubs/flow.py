"""What makes a group of commands a hub: a menu before, and a suggestion after."""

import click

from cli.hubs.asking import ask_line, choose, on_terminal
from cli.hubs.table import HUBS, MenuEntry, pattern_entry
from cli.output import say
from hive.errors import Refusal


def entries_of(hub: str) -> dict[str, MenuEntry]:
    """With the project's own presets."""
    entries = HUBS[hub].entries
    if hub != "orchestrate":
        return entries
    from hive.repo import Repo
    from swarm.workflows.presets import preset_files

    try:
        presets = preset_files(Repo.find())
    except Refusal:
        return entries
    return entries | {name: pattern_entry("A preset of your own") for name in presets if name not in entries}


def filled_in(hub: str, group: click.Group, context: click.Context, args: list[str]) -> list[str]:
    """The arguments, once the person has been asked for what is missing."""
    if not on_terminal():
        if not args:
            say(context.get_help())
            context.exit()
        return args
    entries = entries_of(hub)
    if not args:
        chosen = choose(f"/{hub}", {name: entry.help for name, entry in entries.items()})
        args = [chosen] if chosen else context.exit()
    if (entry := entries.get(args[0])) and entry.asks:
        from cli.typed_lines import arguments_for

        command = group.get_command(context, args[0])
        assert command
        args = [*args, *(arguments_for(command, ask_line(f"{entry.asks} ")) or context.exit())]
    return args


def suggest(hub: str, context: click.Context) -> None:
    """The shell offers the step on its next line."""
    entry, wants = HUBS[hub].entries.get(context.invoked_subcommand or ""), context.ensure_object(dict)
    if entry is None or not entry.then or wants.get("json"):
        return
    step = entry.then if isinstance(entry.then, str) else entry.then(wants["result"])
    step = step.removeprefix("swarm ")
    if "shell" in wants:
        wants["next"] = step
    else:
        say(f"Next: swarm {step}", err=True)
