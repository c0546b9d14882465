"""The table of tokens. It is local and never pushed."""

from sqlite_utils import Database, Migrations

migrations = Migrations("swarm.cluster.migrations")  # databases store this name


@migrations()
def create_tokens(db: Database) -> None:
    columns = {"hash": str, "name": str, "role": str, "run": str, "created": float, "expires": float}
    db.table("tokens").create(columns, pk="hash")
