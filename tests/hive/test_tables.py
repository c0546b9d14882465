"""A new database, which is made from dumps, against one that went through every migration."""

import pytest

from hive import database
from tests.hive.tables import SCHEMAS, dump, migrated


def contents(db):
    tables = {table.name: (table.schema, list(table.rows)) for table in db.tables}
    _, applied = tables.pop("_sqlite_migrations")
    others = db.execute("SELECT sql FROM sqlite_master WHERE type != 'table' ORDER BY name").fetchall()
    return tables, [sql for (sql,) in others], [(row["migration_set"], row["name"]) for row in applied]


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda schema: schema.module)
def test_new_tables_are_what_the_migrations_would_make(schema, tmp_path):
    assert schema.dump.read_text() == dump(schema), "Run `python -m tests.hive.tables`."
    db = database.connect(tmp_path / "new.db")
    database.migrate(db, schema, tmp_path / "lock")
    assert contents(database.with_utils(db)) == contents(migrated(schema))
    assert database.version_of(db, schema) == schema.version
