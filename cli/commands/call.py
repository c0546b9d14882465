"""`swarm call`: a tool with the JSON that it takes and gives over MCP."""

import json
import sys
from typing import Any

import click

from cli import dispatch, output
from cli.invocation import current_invocation
from cli.registry import find_tool, tools_for
from cli.signature import doc_of
from cli.subcommands import example
from hive.errors import Refusal


@click.command("call", epilog=example("""swarm call hive_create '{"title": "Fix the login form"}'"""))
@click.argument("name", metavar="[TOOL]", required=False)
@click.argument("text", metavar="[JSON|-]", default="{}")
def command(name: str | None, text: str) -> None:
    """Call a tool with JSON and get JSON. `-` reads standard input. With no tool, list the tools."""
    role = "worker" if dispatch.is_worker() else "all"
    if name is None:
        rows = [{"tool": tool.name, "purpose": doc_of(tool).summary} for tool in tools_for(role)]
        output.say(output.table(rows, ["tool", "purpose"]))
        return
    from cli.arguments import checked

    current_invocation().as_json = True
    tool = find_tool(name, role)
    arguments = checked(tool, _parse(text))
    print(dispatch.to_json(dispatch.call_here(tool, arguments)))


def _parse(text: str) -> dict[str, Any]:
    data = sys.stdin.buffer.read(dispatch.MAX_REQUEST_BYTES + 1) if text == "-" else text
    if len(data) > dispatch.MAX_REQUEST_BYTES:
        raise Refusal("too_large", f"The arguments are over {dispatch.MAX_REQUEST_BYTES:,} bytes. Send less.")
    try:
        arguments = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(
            "invalid", f"The arguments are not valid JSON: {error}. Pass one JSON object."
        ) from None
    if not isinstance(arguments, dict):
        raise Refusal("invalid", 'The arguments are not a JSON object. Pass one, such as {"limit": 5}.')
    return arguments
