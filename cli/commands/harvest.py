"""`swarm harvest-context export`. It takes a file, since the shell has no redirection."""

from pathlib import Path

import click

from cli import dispatch, output
from cli.subcommands import example, refuse_workers
from hive.errors import Refusal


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


def commands() -> list[click.Command]:
    return [export]
