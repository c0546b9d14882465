-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.
CREATE TABLE IF NOT EXISTS "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

INSERT INTO _sqlite_migrations VALUES (NULL, 'swarm.migrations', 'create_runs', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'swarm.migrations', 'store_tasks_attempts_and_typed_events', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'swarm.migrations', 'store_as_fields_what_only_sentences_said', datetime('now'));

CREATE UNIQUE INDEX IF NOT EXISTS "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE TABLE "runs" (
   "number" INTEGER PRIMARY KEY,
   "id" TEXT,
   "revision" INTEGER,
   "state" TEXT
, "parent" TEXT);

CREATE UNIQUE INDEX "idx_runs_id"
    ON "runs" ("id");

CREATE TABLE "run_events" (
   "id" INTEGER PRIMARY KEY,
   "run" TEXT,
   "at" REAL,
   "text" TEXT
, "event" TEXT);

CREATE INDEX "idx_run_events_run_id"
    ON "run_events" ("run", "id");

CREATE TABLE "cell_work" (
   "cell" TEXT PRIMARY KEY,
   "state" TEXT
);

CREATE INDEX "idx_runs_parent"
    ON "runs" ("parent");

CREATE TABLE "run_tasks" (
   "run" TEXT,
   "position" INTEGER,
   "state" TEXT,
   PRIMARY KEY ("run", "position")
);

CREATE TABLE "run_attempts" (
   "run" TEXT,
   "position" INTEGER,
   "state" TEXT,
   PRIMARY KEY ("run", "position")
);

CREATE INDEX run_tasks_by_id ON run_tasks (json_extract(state, '$.id'));
