"""`swarm shell`, which is also what `swarm` alone runs."""

import sys

import click

from cli.hubs.asking import on_terminal
from cli.subcommands import example, refuse_workers


@click.command("shell", epilog=example("swarm\necho 'hive ready' | swarm shell"))
def command() -> None:
    """Open the shell: completion, menus, and runs in the background.

    Piped input is run as a script, a command a line. It exits 1 if any line failed.
    """
    refuse_workers("shell")
    if on_terminal():
        from cli.shell.prompt import Shell

        Shell().converse()
    else:
        from cli.shell.script import run_script

        sys.exit(run_script())
