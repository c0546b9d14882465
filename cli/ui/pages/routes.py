"""The addresses."""

from collections.abc import Callable

from cli.ui.pages import hive, home, learning, mail, menus, review, runs
from cli.ui.reader import Page, Query, Reader
from hive.errors import Refusal


def _nowhere(reader: Reader, query: Query, rest: str) -> Page:
    raise Refusal("not_found", "There is no page at this address.")


ROUTES: dict[str, Callable[..., Page]] = {
    "/": home.needs_you,
    "/new": home.new_run,
    "/workflows/{name}": home.workflow,
    "/runs": runs.listing,
    "/runs/{run}": runs.overview,
    "/runs/{run}/graph": runs.graph,
    "/runs/{run}/log": runs.log,
    "/runs/{run}/plan": runs.plan,
    "/runs/{run}/candidates": review.candidates,
    "/runs/{run}/changes": review.of_run,
    "/runs/{run}/tasks/{task:path}/changes": review.of_task,
    "/runs/{run}/tasks/{task:path}": runs.one_task,
    "/hive": hive.board,
    "/hive/new": hive.new_cell,
    "/cells/{id:path}": hive.one_cell,
    "/mail": mail.mailbox,
    "/learning": learning.report,
    "/learning/pattern": learning.pattern,
    "/commands": menus.listing,
    "/commands/{id}": menus.output,
    "/{rest:path}": _nowhere,
}
