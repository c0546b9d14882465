"""`swarm harvest-context export`. It takes a file, since the shell has no redirection."""

from pathlib import Path

import click

from cli import dispatch, output
from cli.subcommands import example, refuse_workers
from hive.errors import Refusal


@click.command(epilog=example("swarm harvest-context export memories.jsonl"))
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(file: Path | None, force: bool) -> None:
    """Write every memory as JSON Lines, to FILE or else to standard output."""
    from cli.views.learning import memory_export as as_lines
    from learning.tools import memory_export

    refuse_workers("harvest-context export")
    if file and file.exists() and not force:
        raise Refusal("conflict", f"{file} exists. Name another file, or add --force.")
    with dispatch.session_here() as session:
        result = memory_export(session)
    if file:
        file.write_text(f"{as_lines(result)}\n".lstrip(), encoding="utf-8")
    output.say(f"Wrote {len(result['memories']):,} memories to {file}." if file else as_lines(result))


def commands() -> list[click.Command]:
    return [export]
