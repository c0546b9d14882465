"""Finding runs, and what was spent outside those that are listed."""

from hive.errors import Refusal, did_you_mean
from hive.store import Store
from swarm.model.attempt import Attempt
from swarm.model.run import BACKLOG, PERSONS_RUN
from swarm.records.encoding import SCHEMA, load

LISTED = f"id GLOB '{PERSONS_RUN}*'"  # see `Run.is_listed`


def run_ids(store: Store, *, listed: bool = True) -> list[str]:
    """Newest first."""
    query = f"SELECT id FROM runs WHERE ({LISTED}) = ? ORDER BY number DESC"
    return [row[0] for row in store.tables(SCHEMA).execute(query, (listed,))]


def latest_backlog(store: Store) -> str | None:
    return next((id for id in run_ids(store, listed=False) if id.startswith(BACKLOG)), None)


def latest_runs_of_cells(store: Store, backlog: str) -> list[str]:
    """For each cell that a backlog has worked on, its last run. Oldest first."""
    query = """
        SELECT id, max(number) AS latest FROM runs WHERE parent = ?
        GROUP BY json_extract(state, '$.cell') ORDER BY latest"""
    return [row[0] for row in store.tables(SCHEMA).execute(query, (backlog,))]


def find_run(store: Store, text: str | None) -> str:
    """The run with this id or unique start of one; by default the latest. `backlog` is the latest backlog."""
    if text == "backlog":
        if id := latest_backlog(store):
            return id
        raise Refusal("not_found", "There is no backlog yet. Start one with `swarm orchestrate backlog`.")
    if text in run_ids(store, listed=False):
        return str(text)
    ids = run_ids(store)
    if not ids:
        raise Refusal("not_found", 'There is no run yet. Start one with `swarm orchestrate swarm "TASK"`.')
    if text is None:
        return ids[0]
    wanted = text.strip().lower().removeprefix("swarm/")
    found = [run for run in ids if run.startswith((wanted, PERSONS_RUN + wanted))]
    if len(found) > 1:
        raise Refusal("ambiguous", f"{text!r} could be {', '.join(found[:5])}. Give more of the id.")
    if not found:
        step = "`swarm orchestrate list` shows them."
        raise Refusal("not_found", f"There is no run {text[:80]!r}.{did_you_mean(wanted, ids)} {step}")
    return found[0]


def run_of(store: Store, cell: str) -> str | None:
    """The latest run that has this cell as its epic or as a subtask."""
    query = """
        SELECT id FROM runs WHERE json_extract(state, '$.epic_id') = :cell
        OR id IN (SELECT run FROM run_tasks WHERE json_extract(state, '$.id') = :cell)
        ORDER BY number DESC LIMIT 1"""
    row = store.tables(SCHEMA).execute(query, {"cell": cell}).fetchone()
    return row[0] if row else None


def other_attempts(store: Store, since: float = 0) -> list[Attempt]:
    """Those of runs that were purged or are not listed, whose cost still counts."""
    query = f"""
        SELECT state FROM run_attempts WHERE run NOT IN (SELECT id FROM runs WHERE {LISTED})
        AND json_extract(state, '$.started') >= ?"""
    return [load(Attempt, text) for (text,) in store.tables(SCHEMA).execute(query, (since,))]
