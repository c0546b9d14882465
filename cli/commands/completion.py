"""`swarm completion`."""

import click
from click.shell_completion import get_completion_class

from cli.subcommands import example

_EXAMPLES = """\
eval "$(swarm completion bash)"    # in ~/.bashrc
eval "$(swarm completion zsh)"     # in ~/.zshrc, after compinit
swarm completion fish | source     # in ~/.config/fish/config.fish"""


@click.command("completion", epilog=example(_EXAMPLES))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script with which bash, zsh or fish completes commands, options, cells and runs."""
    script = get_completion_class(shell)
    assert script
    print(script(context.find_root().command, {}, "swarm", "_SWARM_COMPLETE").source())
