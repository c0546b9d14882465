"""`swarm report`."""

from pathlib import Path

import click

from cli import dispatch, output
from cli.subcommands import example, json_option, refuse_workers
from hive.errors import Refusal

_FILE = click.Path(path_type=Path, dir_okay=False)


def _require_replaceable(path: Path) -> None:
    from cli.report.render import MARK

    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if (start := file.read(1_000)) == b"" or MARK.encode() in start:
                return
    raise Refusal("conflict", f"{path} exists and is not a report. Name another file, or delete it first.")


@click.command(
    "report",
    params=[json_option()],
    epilog=example("swarm report --html report.html\nswarm report > report.md"),
)
@click.argument("run", required=False)
@click.option("--html", type=_FILE, help="Write one page that loads nothing from the network.")
@click.option("--markdown", type=_FILE, help="Write the Markdown here, and not to standard output.")
def command(run: str | None, html: Path | None, markdown: Path | None, as_json: bool) -> None:
    """Show timelines, dependencies, the hive, mail, cost and what was learned.

    With RUN it covers that run, and else the whole project. It holds this clone's mail, so read it before you
    pass it on.
    """
    from cli.report.gather import gather
    from cli.report.render import as_html, as_markdown
    from swarm.editing import files

    refuse_workers("report")
    for given in filter(None, (html, markdown)):
        _require_replaceable(given)
    with dispatch.session_here() as session:
        report = gather(session, run)
    for path, render in ((html, as_html), (markdown, as_markdown)):
        if path:
            files.write(path, render(report).encode())
            output.say(f"Wrote {path}.", err=True)
    if as_json:
        print(dispatch.to_json(report))
    elif not (html or markdown):
        output.say(as_markdown(report).rstrip())
