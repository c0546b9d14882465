-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.
CREATE TABLE IF NOT EXISTS "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

INSERT INTO _sqlite_migrations VALUES (NULL, 'swarm.cluster.migrations', 'create_tokens', datetime('now'));

CREATE UNIQUE INDEX IF NOT EXISTS "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE TABLE "tokens" (
   "hash" TEXT PRIMARY KEY,
   "name" TEXT,
   "role" TEXT,
   "run" TEXT,
   "created" REAL,
   "expires" REAL
);
