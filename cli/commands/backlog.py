"""`swarm orchestrate backlog`."""

from typing import Any

import click

from cli import dispatch
from cli.foreground import drive_and_report, last_event
from cli.subcommands import example, json_option, refuse_workers
from swarm.model.backlog import BacklogOptions

_EXAMPLES = (
    "swarm orchestrate backlog --land\nswarm orchestrate backlog --label agent --watch --pr --budget 50"
)


@click.command(epilog=example(_EXAMPLES), params=[json_option()])
@click.option("--label", help="Only cells with this label.")
@click.option("--watch", is_flag=True, help="Go on as work arrives, until it is stopped.")
@click.option("--land", is_flag=True, help="Bring each result onto the branch that you are on now.")
@click.option("--pr", is_flag=True, help="Open a pull request for each cell. --watch follows them.")
@click.option("--budget", type=float, metavar="USD", help="For all of the cells together.")
@click.option("--workers", type=int, help="How many cells at once.")
@click.option("--pattern", metavar="NAME", help="Run each cell with this pattern, and its planner.")
@click.option("--gate", "gates", metavar="CMD", multiple=True, help="A check that must pass. Repeatable.")
@click.option("--attempts", type=int, help="For each cell.")
@click.option("--agent", metavar="NAME[:MODEL]", help="Use this agent for every role.")
@click.option("--timeout", type=float, metavar="SECONDS", help="For each attempt.")
@click.option(
    "--interval",
    type=float,
    default=BacklogOptions.interval,
    metavar="SECONDS",
    help=f"Between two looks at the remote. Default: {BacklogOptions.interval}.",
)
@click.option("--no-sync", is_flag=True, help="Leave the remote alone, as when you cannot push to it.")
@click.option("--no-verify", is_flag=True, help="Skip the pre-push hook when the hive syncs.")
def backlog(
    as_json: bool,
    budget: float | None,
    workers: int | None,
    gates: tuple[str, ...],
    no_sync: bool,
    **given: Any,
) -> None:
    """Work the ready cells in priority order, each as a short run, and end with a digest.

    It syncs and claims first, so that several clones can share one backlog. A stuck cell is marked
    blocked, with the reason as a comment. After a kill or Ctrl-C, the same command goes on.
    """
    from swarm.api.backlog import open_backlog

    refuse_workers("orchestrate backlog")
    options = BacklogOptions(gates=list(gates), sync=not no_sync, **given)
    with dispatch.session_here() as session:
        record = open_backlog(session.store, options, budget=budget, workers=workers)
        drive_and_report(session, record, as_json, after=last_event(record))
