"""`swarm menu`."""

import click

from cli import dispatch, output
from cli.hubs.menus import menu, search
from cli.hubs.table import HUBS
from cli.subcommands import example, json_option
from hive.errors import Refusal


@click.command("menu", params=[json_option()], epilog=example("swarm menu\nswarm menu stale branch"))
@click.argument("words", nargs=-1)
def command(words: tuple[str, ...], as_json: bool) -> None:
    """List the entries of all five hubs, or those that match WORDS, however loosely they are spelt."""
    items = search([item for hub in HUBS for item in menu(hub)], " ".join(words))
    if as_json:
        print(dispatch.to_json({"entries": [item._asdict() for item in items]}))
    elif items:
        rows = ({"command": item.command, "does": item.help} for item in items)
        output.say(output.table(rows, ["command", "does"]))
    else:
        raise Refusal("not_found", "No entry matches all of those words. `swarm menu` lists every entry.")
