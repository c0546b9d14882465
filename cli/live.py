"""The live table of a run."""

from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from cli.output import one_line
from cli.views.swarm import cost, quota_left
from learning.money import dollars
from swarm.api.costs import cost_of
from swarm.api.inspection import last_line
from swarm.api.summary import question_of, quotas_of, waiting_because
from swarm.model.attempt import Attempt
from swarm.model.lifecycle import ASKING
from swarm.model.result import wanted_count
from swarm.records.record import Record
from swarm.workspace.places import log_folder, turn_log

BAR = 16
OTHER_LINES = 6  # of the screen, which the table leaves free
_STYLES = {"running": "cyan", "blocked": "red", "approval": "red"}


def show_live(record: Record, news: Callable[[], list[str]], wait_for_end: Callable[[], bool]) -> None:
    console = Console(stderr=True, highlight=False)
    with Live(console=console, auto_refresh=False, transient=True) as live:
        ended = False
        while not ended:
            ended = wait_for_end()
            for line in news():
                console.print(Text.assemble((line[:8], "dim"), line[8:]))
            record.reload()
            live.update(frame(record, console.height - OTHER_LINES), refresh=True)


def frame(record: Record, most_rows: int) -> RenderableType:
    """Each cell is a Text, so that brackets in a title are not read as markup."""
    run, now = record.run, record.store.now()
    rows: list[tuple[Attempt | None, str, str, str]] = [
        (
            task.last if task.attempts else None,
            task.title,
            "blocked" if task.status == "blocked" else "approval",
            question_of(record, task),
        )
        for task in record.with_status(*ASKING)
    ]
    rows += [
        (task.last, task.title, "running", "") for task in record.tasks.values() if task.status == "running"
    ]

    columns = [Column(name, no_wrap=True, ratio=ratio) for name, ratio in _COLUMNS]
    table = Table(*columns, box=None, expand=True, pad_edge=False, header_style="dim")
    logs = log_folder(record.store.repo, run.id)
    for attempt, title, state, question in rows[: max(most_rows, 1)]:
        cells = ["", title, state, question, "", ""]
        if attempt:
            cells[0] = attempt.worker.rpartition(".")[2]
            cells[3] = question or (
                attempt.action if attempt.agent else last_line(turn_log(logs, attempt.number))
            )
            cells[4] = _clock((attempt.ended or now) - attempt.started)
            cells[5] = "" if attempt.cost_usd is None else dollars(attempt.cost_usd)
        styles = ("bold", "", _STYLES[state], "dim", "", "")
        table.add_row(*(Text(one_line(cell), style) for cell, style in zip(cells, styles, strict=True)))
    unshown = len(rows) - table.row_count
    more = [Text(f"and {unshown} more", "dim")] if unshown else []
    limits = [Text(one_line(line), "dim") for line in map(quota_left, quotas_of(record))]
    if wait := waiting_because(record):
        limits.append(Text(one_line(wait), "yellow"))
    return Group(Text(), _heading(record), *([table] if rows else []), *more, _queue(record), *limits)


def _heading(record: Record) -> Text:
    merged, total = len(record.with_status("merged")), wanted_count(record)
    filled = BAR * merged // max(total, 1)
    others = [f"{n} {status}" for status in ("pending", "failed") if (n := len(record.with_status(status)))]
    progress = ", ".join([f"{merged} of {total} merged" if total else "planning", *others])
    return Text.assemble(
        (f"{record.run.id}  ", "bold"),
        ("#" * filled, "green"),
        ("." * (BAR - filled), "dim"),
        f"  {progress}  cost {cost(cost_of(record.attempts))}",
        no_wrap=True,
        overflow="ellipsis",
    )


def _queue(record: Record) -> Text:
    waiting = one_line([subtask.title for subtask in record.with_status("merging")])
    untried = any(gate.is_untried for gate in record.run.gates)
    queue = "trying the gates on the base" if untried else waiting or "empty"
    return Text.assemble(("merge queue: ", "yellow"), queue, no_wrap=True, overflow="ellipsis")


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(int(seconds), 60))


_COLUMNS = (
    ("WORKER", None),
    ("SUBTASK", 1),
    ("STATE", None),
    ("LAST ACTION", 1),
    ("TIME", None),
    ("COST", None),
)
