"""Writes docs/reference.md from the commands and tools themselves. `make docs` runs this."""

from collections.abc import Iterator
from pathlib import Path

import click

from cli.registry import PACKAGES, tools_in
from cli.signature import doc_of, parameters_of
from cli.tree import root

PAGE = Path(__file__).with_suffix(".md")
ROLES = {"worker": "all three", "coordinator": "coordinator, all", "all": "all"}

INTRODUCTION = """\
# Reference

`make docs` generates this page from the code.

## Calling a tool

| From | How |
|---|---|
| An agent | `swarm mcp [--role worker\\|coordinator\\|all]`. A result is one JSON object, as text. |
| A script | `swarm call TOOL JSON`, or `-` for standard input. The same JSON comes back. |
| A terminal | The tool's subcommand. `--json` gives the same JSON. |
| Python | `from hive.tools import hive_ready`, and likewise `mail`, `learning` and `swarm`. |

```python
from hive.session import open_session
from hive.tools import hive_create, hive_start

with open_session(".", agent="importer") as session:
    cell = hive_create(session, "Read the old tickets", priority=1)
    print(hive_start(session, cell["id"])["assignee"])
```

A refusal is `{"error": {"code", "message"}}`, with `isError` over MCP and exit code 1 on the command line
(2 for usage). Python raises `hive.errors.Refusal`. The codes are `invalid`, `not_found`, `ambiguous`,
`conflict`, `not_ready`, `too_large`, `forbidden`, `gate_failed`, `unavailable`, `storage` and `git`.

The caller is the `agent_name` argument, else `SWARM_AGENT`, else the name from `swarmmail_init`. With none,
a command acts as the git user. `project_key` and `project_path` are accepted and ignored.

## Tools

`?` marks an optional argument. Each tool's arguments are explained under its command.

| Tool | Arguments | Roles | Purpose | Command |
|---|---|---|---|---|"""


def tool_rows() -> Iterator[str]:
    for tool in sorted(tools_in(*PACKAGES), key=lambda tool: tool.name):
        if tool.audience != "people":
            names = ", ".join(each.name + "?" * (not each.required) for each in parameters_of(tool))
            link = f"[{tool.command}](#swarm-{tool.command.replace(' ', '-')})"
            yield f"| `{tool.name}` | {names} | {ROLES[tool.audience]} | {doc_of(tool).summary} | {link} |"


def command_sections(context: click.Context) -> Iterator[str]:
    command = context.command
    if not isinstance(command, click.Group):
        text = "\n".join(
            line.rstrip() for line in command.get_help(context).splitlines() if "--help  " not in line
        )
        yield f"\n### {context.command_path}\n\n```text\n{text}\n```"
        return
    for name in command.list_commands(context):
        if (child := command.get_command(context, name)) and not child.hidden:
            yield from command_sections(click.Context(child, context, name))


def page() -> str:
    context = click.Context(root, info_name="swarm", terminal_width=110, **root.context_settings)
    return "\n".join([INTRODUCTION, *tool_rows(), "\n## Commands", *command_sections(context), ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
