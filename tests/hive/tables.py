"""`python -m tests.hive.tables` writes each package's `tables.sql` from its migrations."""

from importlib import import_module

from sqlite_utils import Database

from hive.journal import log
from learning import schema as learning
from learning.memory import private
from mail import schema as mail
from swarm.gateway import tokens
from swarm.records import encoding

SCHEMAS = (log.SCHEMA, mail.SCHEMA, learning.SCHEMA, encoding.SCHEMA, tokens.SCHEMA, private.SCHEMA)
HEADING = "-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.\n"
# A full-text table makes and fills its own shadow tables.
PARTS = """
    SELECT name, type, tbl_name, sql FROM sqlite_master
    WHERE sql IS NOT NULL AND name NOT GLOB 'sqlite_*'
    AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')"""


def migrated(schema):
    db = Database(memory=True)
    import_module(schema.module).migrations.apply(db)
    return db


def dump(schema):
    db, statements = migrated(schema), []
    for name, kind, table, sql in db.execute(PARTS).fetchall():
        if table == "_sqlite_migrations":  # all packages share it
            sql = sql.replace(f"{kind.upper()} ", f"{kind.upper()} IF NOT EXISTS ", 1)
        statements.append(sql)
        if kind == "table":
            statements += _inserts(db, name)
    return HEADING + "\n\n".join(f"{statement};" for statement in statements) + "\n"


def _inserts(db, table):
    for row in db.table(table).rows:
        values = {column: db.execute("SELECT quote(?)", [row[column]]).fetchone()[0] for column in row}
        if table == "_sqlite_migrations":
            values |= {"id": "NULL", "applied_at": "datetime('now')"}
        yield f"INSERT INTO {table} VALUES ({', '.join(values.values())})"


if __name__ == "__main__":
    for schema in SCHEMAS:
        schema.dump.write_text(dump(schema))
