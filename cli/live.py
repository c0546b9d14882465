"""The live table of a run."""

from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from cli.output import one_line
from cli.views.swarm import cost
from swarm.runs.record import Record
from swarm.runs.state import Turn
from swarm.runs.summary import cost_of

_STYLES = {"running": "cyan", "merging": "yellow", "blocked": "red", "awaiting_approval": "red"}


def show_live(record: Record, news: Callable[[], list[str]], wait_for_end: Callable[[], bool]) -> None:
    console = Console(stderr=True, highlight=False)
    with Live(console=console, auto_refresh=False, transient=True) as live:
        ended = False
        while not ended:
            ended = wait_for_end()
            for line in news():
                console.print(Text.assemble((line[:8], "dim"), line[8:]))
            record.reload()
            live.update(frame(record), refresh=True)


def frame(record: Record) -> RenderableType:
    """Each cell is a Text, so that brackets in a title are not read as markup."""
    run, now = record.run, record.store.now()
    columns = [Column(name, no_wrap=True, ratio=ratio) for name, ratio in _COLUMNS]
    table = Table(*columns, box=None, expand=True, pad_edge=False, header_style="dim")

    def add(turn: Turn, title: str, state: str) -> None:
        minutes, seconds = divmod(int((turn.ended or now) - turn.started), 60)
        spent = cost(cost_of([turn])) if turn.agent else ""
        cells = (turn.worker.rpartition(".")[2], title, state, turn.action, f"{minutes}:{seconds:02}", spent)
        styles = ("bold", "", _STYLES[state], "dim", "", "")
        table.add_row(*(Text(one_line(cell), style) for cell, style in zip(cells, styles, strict=True)))

    latest = {turn.subject: turn for turn in record.turns}
    for inquiry in run.inquiries:
        if inquiry.running:
            add(latest[inquiry.kind], inquiry.kind, "running")
    for subtask in record.with_status("running", "blocked", "awaiting_approval"):
        if subtask.id in latest:
            add(latest[subtask.id], subtask.title, subtask.status)

    waiting = ", ".join(subtask.title for subtask in record.with_status("merging"))
    untried = any(gate.green is None for gate in run.gates)
    queue = "trying the gates on the base" if untried else one_line(waiting) or "empty"
    progress = (
        f"{len(record.with_status('merged'))} of {len(record.subtasks)} merged, {cost(cost_of(record.turns))}"
    )
    return Group(
        Text.assemble("\n", (run.id, "bold"), f"  {progress}"),
        table,
        Text.assemble(("merge queue: ", "yellow"), queue, no_wrap=True, overflow="ellipsis"),
    )


_COLUMNS = (
    ("WORKER", None),
    ("SUBTASK", 3),
    ("STATE", None),
    ("LAST ACTION", 2),
    ("TIME", None),
    ("COST", None),
)
