"""`swarm mcp`."""

from pathlib import Path

import click
from click.core import ParameterSource

from cli.dispatch import MAX_MCP_WAIT, is_worker
from cli.registry import ROLES
from cli.subcommands import example
from hive.errors import Refusal

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("mcp", epilog=example("swarm mcp --role coordinator\nswarm mcp --http --port 8765"))
@click.option(
    "--role", type=click.Choice(list(ROLES)), default="all", help="Which tools to offer. Default: all."
)
@click.option(
    "--status-wait",
    type=click.IntRange(1, 86_400),
    default=MAX_MCP_WAIT,
    metavar="SECONDS",
    help=f"How long swarm_status may wait. Keep it under the client's tool timeout. Default: {MAX_MCP_WAIT}.",
)
@click.option("--http", is_flag=True, help="Serve over HTTP, to agents with a token from `swarm token`.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Listen here. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65_535), default=8765, help="0 is any. Default: 8765.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients use. Repeatable.")
@click.option("--cert", type=_FILE, help="A certificate in PEM form, for HTTPS.")
@click.option("--key", type=_FILE, help="The certificate's key, if that is in a file of its own.")
@click.option("--socket", "inherited", type=int, hidden=True)  # this and the next come from a runner
@click.option("--turn-tokens", type=Path, hidden=True)
@click.pass_context
def command(
    context: click.Context,
    role: str,
    status_wait: int,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    cert: Path | None,
    key: Path | None,
    inherited: int | None,
    turn_tokens: Path | None,
) -> None:
    """Serve the tools to agents over MCP: to one on standard input and output, or to many over HTTP."""
    if not http:
        for name in ("host", "port", "allow_host", "cert", "key"):
            if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
        from cli.server import serve

        serve("worker" if is_worker() else role, status_wait)
        return
    if context.get_parameter_source("status_wait") is not ParameterSource.DEFAULT:
        raise click.UsageError("--status-wait is for one client's own server. Leave it out with --http.")
    if key and not cert:
        raise click.UsageError("--key needs --cert.")
    if is_worker():
        raise Refusal("forbidden", "A worker cannot serve the tools to others. Do your own subtask.")

    import socket

    from cli.http import server

    with server.listen(host, port) if inherited is None else socket.socket(fileno=inherited) as listener:
        server.serve(role, listener, [host, *allow_host], cert, key, turn_tokens)
