"""The tables of runs. They are local and never pushed."""

from sqlite_utils import Database, Migrations

migrations = Migrations("swarm.migrations")


@migrations()
def create_runs(db: Database) -> None:
    db.table("runs").create({"number": int, "id": str, "revision": int, "state": str}, pk="number")
    db.table("runs").create_index(["id"], unique=True)
    for name in ("run_subtasks", "run_turns"):
        db.table(name).create({"run": str, "position": int, "state": str}, pk=("run", "position"))
    db.table("run_events").create({"id": int, "run": str, "at": float, "text": str}, pk="id")
    db.table("run_events").create_index(["run", "id"])
    db.table("cell_work").create({"cell": str, "state": str}, pk="cell")


@migrations()
def store_tasks_attempts_and_typed_events(db: Database) -> None:
    from swarm.records import first_release

    db.table("runs").add_column("parent", str)
    db.table("runs").create_index(["parent"])
    for name in ("run_tasks", "run_attempts"):
        db.table(name).create({"run": str, "position": int, "state": str}, pk=("run", "position"))
    db.execute("CREATE INDEX run_tasks_by_id ON run_tasks (json_extract(state, '$.id'))")
    db.table("run_events").add_column("event", str)
    db.execute("UPDATE run_events SET event = json_object('kind', 'notice', 'words', text)")
    first_release.convert(db)
    for name in ("run_subtasks", "run_turns"):
        db.table(name).drop()
