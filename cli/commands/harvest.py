"""The commands of the harvest-context hub that are not tools."""

from pathlib import Path

import click

from cli import dispatch, output
from cli.hubs.flow import show_own
from cli.subcommands import example, json_option, refuse_workers
from hive.errors import Refusal
from swarm.agents.places import HOOK_FILES


@click.command(epilog=example("swarm harvest-context export memories.jsonl"))
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False), required=False)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(file: Path | None, force: bool) -> None:
    """Write every memory as JSON Lines, to FILE or else to standard output."""
    from cli.views.learning import memory_export as as_lines
    from learning.tools import memory_export
    from swarm.editing import files

    refuse_workers("harvest-context export")
    if file and file.exists() and not (force and file.is_file()):
        step = ", or add --force" if file.is_file() else ""
        raise Refusal("conflict", f"{file} exists. Name another file{step}.")
    with dispatch.session_here() as session:
        result = memory_export(session)
    if file:
        files.write(file, f"{as_lines(result)}\n".lstrip().encode())
    output.say(f"Wrote {len(result['memories']):,} memories to {file}." if file else as_lines(result))


_DEFINITIONS = {
    "skill": ("a procedure that agents load when they need it", "How to add a database migration"),
    "rule": ("an instruction that agents get with every task", "Money is never a float"),
    "agent": ("a subagent with one job", "Checks a change for slow queries"),
    "command": ("a slash command", "Explain a failing test"),
}


def _definition_command(kind: str) -> click.Command:
    what, sample = _DEFINITIONS[kind]
    about = (
        f"Write {what}, from your words, the code and the memory.\n\n"
        "It is saved in the format of each client that is set up. No file is replaced or committed."
    )
    shown = example(f'swarm harvest-context {kind} "{sample}"')
    clients = click.Choice(list(HOOK_FILES), case_sensitive=False)

    @click.command(kind, help=about, epilog=shown, params=[json_option()])
    @click.argument("text", nargs=-1, required=True)
    @click.option("--client", type=clients, multiple=True, help="Write it for this client only. Repeatable.")
    @click.option("--dry-run", is_flag=True, help="Show it, and write nothing.")
    def write(text: tuple[str, ...], client: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
        from cli.setup.definitions import write_definition

        refuse_workers(f"harvest-context {kind}")
        with dispatch.session_here() as session:
            result = write_definition(session, kind, " ".join(text), client, dry_run=dry_run)
        show_own("harvest_definition", result, as_json)

    return write


def commands() -> list[click.Command]:
    return [export, *map(_definition_command, _DEFINITIONS)]
