"""`swarm hook` as help and usage errors show it. Real calls skip click: see `cli.main`."""

import sys

import click

from cli import hook
from cli.subcommands import example


@click.command("hook", epilog=example("swarm hook pre-commit"))
@click.argument("caller", type=click.Choice(hook.CALLERS), required=False)
def command(caller: str | None) -> None:
    """Answer an agent client's hook, given as JSON on standard input. `swarm setup` installs the calls.

    Before an edit it blocks a write to a file that another agent holds. After a tool call and on a prompt
    it tells the agent of new mail and of its cell. When the agent goes idle, it wakes it for mail.
    `pre-commit` reads nothing, and fails if a staged file is held by someone else.
    """
    sys.exit(hook.run(caller or ""))
