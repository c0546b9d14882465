"""For each route of `swarm ui`, a function that gives one of its addresses."""

from benchmarks.hive import DICE, WORDS


def _of_long_run(rest):
    return lambda p: f"/runs/{p.long_run}{rest}"


def _of_large_change(rest):
    return lambda p: f"/runs/{p.large_change}/tasks/{p.first_subtask(p.large_change)}{rest}"


PAGES = {
    **{path: lambda p, path=path: path for path in ("/", "/new", "/runs", "/hive", "/hive/new")},
    **{path: lambda p, path=path: path for path in ("/mail", "/learning", "/commands")},
    "/workflows/{name}": lambda p: "/workflows/best-of",
    **{f"/runs/{{run}}{rest}": _of_long_run(rest) for rest in ("", "/graph", "/log", "/plan")},
    "/runs/{run}/candidates": lambda p: f"/runs/{p.run_with_candidates}/candidates",
    "/runs/{run}/changes": lambda p: f"/runs/{p.large_change}/changes",
    **{f"/runs/{{run}}/tasks/{{task}}{rest}": _of_large_change(rest) for rest in ("", "/changes")},
    "/hive?text": lambda p: f"/hive?text={WORDS[0]}",
    "/cells/{id}": lambda p: f"/cells/{DICE.choice(p.epics)}",
    "/mail?text": lambda p: "/mail?text=nowhere",
    "/learning/pattern": lambda p: "/learning/pattern?name=file-based",
    "/commands/{id}": lambda p: p.command_page,
}
