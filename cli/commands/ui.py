"""`swarm ui`."""

import click

from cli import dispatch
from cli.subcommands import example, refuse_workers
from hive.errors import Refusal
from hive.repo import Repo

USUAL_PORT = 8766


@click.command("ui", epilog=example("swarm ui\nswarm ui --port 0 --no-open"))
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    help=f"0 is any free one. Default: {USUAL_PORT}, or any if that is taken.",
)
@click.option("--no-open", is_flag=True, help="Only print the address.")
def command(port: int | None, no_open: bool) -> None:
    """Watch, review and steer in your browser, until Ctrl-C.

    The first line holds the address. It works once, and then another is printed. Runs go on without the page.
    """
    from cli.ui.server import serve
    from swarm.gateway.listening import listen_on

    refuse_workers("ui")
    dispatch.require_own_hive()
    repo, step = Repo.find(), "Choose another --port, or 0 for any free one."
    try:
        listener = listen_on("127.0.0.1", USUAL_PORT if port is None else port, step)
    except Refusal:
        if port is not None:
            raise
        listener = listen_on("127.0.0.1", 0, step)
    with listener:
        serve(repo, listener, opens_browser=not no_open)
