"""What makes a group of commands a hub: a menu before, and a suggestion after."""

import sys

import click

from cli.dispatch import to_json
from cli.hubs.asking import ask_line, on_terminal
from cli.hubs.menus import menu
from cli.hubs.table import HUBS
from cli.invocation import current_invocation
from cli.output import say, show
from hive.tool import Result


def filled_in(hub: str, group: click.Group, context: click.Context, args: list[str]) -> list[str]:
    """The arguments, once the person has been asked for what is missing."""
    if not on_terminal():
        if not args:
            say(context.get_help())
            context.exit()
        return args
    if not args:
        from cli.hubs.picker import Picker

        chosen = Picker(f"/{hub}", menu(hub)).run() or context.exit()
        say(f"/{chosen.command}")
        args = [chosen.name]
    entry = HUBS[hub].entries.get(args[0])  # most are in the table, which saves reading the files
    question = entry.asks if entry else next((each.asks for each in menu(hub) if each.name == args[0]), "")
    if question:
        from cli.typed_lines import arguments_for, option_named

        command = group.get_command(context, args[0])
        assert command
        given = arguments_for(command, ask_line(f"{question} ")) or context.exit()
        if entry and entry.needs and entry.needs not in (word.partition("=")[0] for word in given):
            option = option_named(command, entry.needs)
            say((option and option.help) or "")
            given.insert(0, f"{entry.needs}={ask_line(f'{entry.needs} ')}")
        args = [*args, *given]
    return args


def show_own(view: str, result: Result, as_json: bool) -> None:
    """The result of an entry that is not a tool."""
    current_invocation().result = result
    if as_json:
        print(to_json(result))
    else:
        show("project", view, result)


def finish(hub: str, context: click.Context) -> None:
    """Set the exit code, and suggest the next step. The shell offers that on its next line."""
    entry, invocation = HUBS[hub].entries.get(context.invoked_subcommand or ""), current_invocation()
    if entry and entry.succeeded and not invocation.result[entry.succeeded]:
        sys.exit(1)
    if entry is None or not entry.then or invocation.as_json or invocation.result.get("dry_run"):
        return
    step = entry.then if isinstance(entry.then, str) else entry.then(invocation.result)
    if not (step := step.removeprefix("swarm ")):
        return
    if invocation.in_shell:
        invocation.next_step = step
    else:
        say(f"Next: swarm {step}", err=True)
