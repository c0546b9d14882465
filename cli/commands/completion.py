"""`swarm completion`."""

import os

import click

from cli.subcommands import example

VARIABLE = "_SWARM_COMPLETE"  # while it is set, click prints a script or completions and runs no command

_EXAMPLES = """\
eval "$(swarm completion bash)"    # in ~/.bashrc
eval "$(swarm completion zsh)"     # in ~/.zshrc, after compinit
swarm completion fish | source     # in ~/.config/fish/config.fish"""


@click.command("completion", epilog=example(_EXAMPLES))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script with which bash, zsh or fish completes commands, options, cells and runs."""
    os.environ[VARIABLE] = f"{shell}_source"
    try:
        context.find_root().command.main([], "swarm", complete_var=VARIABLE)
    finally:
        del os.environ[VARIABLE]  # our own shell goes on to other commands
