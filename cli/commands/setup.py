"""`swarm setup`."""

import click

from cli import dispatch, output
from cli.subcommands import example, json_option, refuse_workers
from hive.repo import Repo

TARGETS = ("opencode", "claude", "codex", "git")


@click.command(
    "setup",
    params=[json_option()],
    epilog=example(
        "swarm setup opencode\nswarm setup claude codex --global --dry-run\nswarm setup git --remove"
    ),
)
@click.argument("targets", nargs=-1, required=True, type=click.Choice(TARGETS, case_sensitive=False))
@click.option(
    "--global", "everywhere", is_flag=True, help="For all your projects, in the client's own folder."
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--remove", is_flag=True, help="Take out what set-up added.")
def command(targets: tuple[str, ...], everywhere: bool, dry_run: bool, remove: bool, as_json: bool) -> None:
    """Add the MCP server, the five hubs, agents and hooks to an agent client.

    Your own entries and comments stay as they are. `git` adds a pre-commit guard, which refuses a commit of a
    file that another agent holds.
    """
    from cli.setup.install import set_up

    refuse_workers("setup")
    root = None if everywhere else Repo.find().root
    result = set_up(list(dict.fromkeys(targets)), root, remove=remove, dry_run=dry_run)
    if as_json:
        print(dispatch.to_json(result))
        return
    lines = [
        f"{file['action']:<10} {file['path']}\n{file.get('ours', '')}".rstrip() for file in result["files"]
    ]
    ending = ["This was a dry run: nothing was changed."] if dry_run else result["next"]
    output.say("\n".join(lines + ending) if lines else "There is nothing of ours to remove.")
