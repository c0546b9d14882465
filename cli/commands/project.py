"""The commands of the project hub that are not tools."""

from functools import partial

import click

from cli import dispatch, output
from cli.subcommands import LazyCommand, example, refuse_workers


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


def _workflow_command(name: str) -> click.Command:
    from cli.commands.orchestrate import pattern_command
    from hive.config import read_toml
    from swarm.project.side_runs import JOBS

    path = JOBS / f"{name}.toml"
    command = pattern_command(name, f"{read_toml(path)['summary']} TASK narrows it.", {}, path)
    command.epilog = example(f'swarm project {name}\nswarm project {name} "the parser"')
    unused = ("plan_file", "epic", *(() if name == "tests" else ("gates", "cluster", "land", "pr")))
    command.params = [param for param in command.params if param.name not in unused]
    return command


def commands() -> list[click.Command | LazyCommand]:
    names = ("audit", "analyze", "tests")
    return [workspace, *(LazyCommand(name, partial(_workflow_command, name)) for name in names)]
