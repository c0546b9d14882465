"""`swarm mcp`."""

import click

from cli.dispatch import is_worker
from cli.registry import ROLES
from cli.subcommands import example


@click.command("mcp", epilog=example("swarm mcp --role coordinator"))
@click.option(
    "--role", type=click.Choice(list(ROLES)), default="all", help="Which tools to offer. Default: all."
)
def command(role: str) -> None:
    """Serve the tools to an agent over MCP, on standard input and output."""
    from cli.server import serve

    serve("worker" if is_worker() else role)
