"""The commands of the init-project hub that change the clients' files."""

import click

from cli import dispatch, output
from cli.hubs.flow import show_own
from cli.subcommands import example, json_option, refuse_workers
from hive.repo import Repo


@click.command(epilog=example("swarm init-project refresh"), params=[json_option()])
def refresh(as_json: bool) -> None:
    """Detect again and update the workers' instructions, and the files of each client that is set up here.

    What you have edited or removed in .swarm/worker.md stays that way.
    """
    from cli.setup.install import is_set_up, set_up
    from cli.views.project import project_provision
    from swarm.agents.places import HOOK_FILES
    from swarm.project.provision import refresh_instructions

    refuse_workers("init-project refresh")
    repo = Repo.find()
    instructions = refresh_instructions(repo)
    clients = [client for client in HOOK_FILES if is_set_up(client, repo.root)]
    files = set_up(clients, repo.root, remove=False, dry_run=False)["files"]
    if as_json:
        print(dispatch.to_json({"instructions": instructions, "clients": clients, "files": files}))
        return
    changed = [f"{file['action']:<10} {file['path']}" for file in files if file["action"] != "unchanged"]
    ending = f"Up to date: {', '.join(clients)}." if clients else "No client is set up in this project."
    output.say("\n".join([project_provision(instructions), *changed, ending]))


@click.command(epilog=example("swarm init-project reset --dry-run"), params=[json_option()])
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
def reset(dry_run: bool, as_json: bool) -> None:
    """Undo this project's set-up: clients' files, the git guard, detected instructions and caches.

    The hive, memories, runs with their branches and unsaved work, plans, config and your own words all stay.
    Each file is copied into .git/hive/resets before it changes.
    """
    from cli.setup import reset

    refuse_workers("init-project reset")
    with dispatch.session_here() as session:
        show_own("project_reset", reset.reset(session.store, dry_run=dry_run), as_json)


def commands() -> list[click.Command]:
    return [refresh, reset]
