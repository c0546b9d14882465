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
