"""The commands of the project hub that are not tools."""

import click

from cli import dispatch, output
from cli.subcommands import example, refuse_workers


@click.command(epilog=example("swarm project workspace"))
@click.argument("run", required=False)
@click.option("--inside", is_flag=True, hidden=True, help="This is the first pane, which opens the others.")
def workspace(run: str | None, inside: bool) -> None:
    """Follow a run in tmux, by default the latest: one pane for the run, and one for each agent at work.

    A pane opens when its agent starts, and closes when that ends. Leaving tmux leaves the run going.
    """
    from cli import panes
    from swarm.records.lookup import find_run
    from swarm.records.record import Record

    refuse_workers("project workspace")
    with dispatch.session_here() as session:
        record = Record(session.store, find_run(session.store, run))
        output.say(panes.keep_panes(record) if inside else panes.open_session(record))


def commands() -> list[click.Command]:
    return [workspace]
