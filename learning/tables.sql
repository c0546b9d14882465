-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.
CREATE TABLE IF NOT EXISTS "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

INSERT INTO _sqlite_migrations VALUES (NULL, 'learning.migrations', 'create_tables', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'learning.migrations', 'count_each_run_once', datetime('now'));

CREATE UNIQUE INDEX IF NOT EXISTS "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE TABLE learning_outcomes (
    id TEXT PRIMARY KEY, clock TEXT NOT NULL, at REAL NOT NULL, cell TEXT, epic TEXT, task TEXT, title TEXT,
    kind TEXT, strategy TEXT, patterns TEXT, success INTEGER, evidence INTEGER, score REAL, feedback TEXT,
    seconds REAL, cost_usd REAL, digest TEXT, unit TEXT, is_part INTEGER, complexity INTEGER, attempt_seconds REAL, files TEXT, missed TEXT);

CREATE INDEX learning_outcomes_by_epic ON learning_outcomes (epic) WHERE epic != '';

CREATE VIRTUAL TABLE learning_epics USING fts5 (words, epic UNINDEXED, tokenize = 'porter unicode61');

CREATE TABLE learning_attempts (
    id TEXT PRIMARY KEY, clock TEXT NOT NULL, at REAL NOT NULL, cell TEXT, kind TEXT, retry INTEGER,
    tier TEXT, model TEXT, success INTEGER, evidence INTEGER, cost_usd REAL, digest TEXT, run TEXT);

CREATE INDEX learning_attempts_by_cell ON learning_attempts (cell);

CREATE INDEX learning_attempts_by_kind ON learning_attempts (tier, retry, kind, at, id) WHERE evidence;

CREATE INDEX learning_attempts_by_tier ON learning_attempts (tier, retry, at, id) WHERE evidence;

CREATE TABLE learning_conflicts (
    attempt TEXT, path TEXT, at REAL, cell TEXT, PRIMARY KEY (attempt, path)) WITHOUT ROWID;

CREATE INDEX learning_conflicts_by_time ON learning_conflicts (at);

CREATE TABLE learning_names (key TEXT PRIMARY KEY, outline TEXT NOT NULL, pattern TEXT NOT NULL);

CREATE INDEX learning_names_by_outline ON learning_names (outline);

CREATE TABLE learning_patterns (
    pattern TEXT PRIMARY KEY, name TEXT NOT NULL, named TEXT NOT NULL, forgotten REAL NOT NULL DEFAULT -1);

CREATE TABLE learning_verdicts (
    id TEXT PRIMARY KEY, pattern TEXT, clock TEXT, at REAL, verdict TEXT, reason TEXT, actor TEXT);

CREATE TABLE learning_observations (
    pattern TEXT, feedback TEXT, at REAL, outcome TEXT, PRIMARY KEY (pattern, feedback, at, outcome))
    WITHOUT ROWID;

CREATE INDEX learning_observations_by_time ON learning_observations (at);

CREATE TABLE learning_tallies (
    pattern TEXT, feedback TEXT, era INTEGER, weight INTEGER, PRIMARY KEY (pattern, feedback, era))
    WITHOUT ROWID;

CREATE TABLE learning_half_life (seconds REAL NOT NULL);

INSERT INTO learning_half_life VALUES (7776000.0);

CREATE TABLE learning_memories (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, content TEXT NOT NULL DEFAULT '',
    tags TEXT NOT NULL DEFAULT '[]', created REAL, validated REAL NOT NULL DEFAULT 0,
    stored TEXT NOT NULL DEFAULT '', removed TEXT NOT NULL DEFAULT '', extra TEXT NOT NULL DEFAULT '{}');

CREATE VIRTUAL TABLE learning_memory_words USING fts5 (words, tags, tokenize = 'porter unicode61');

CREATE TABLE learning_memory_vectors (model TEXT, id TEXT, vector BLOB, PRIMARY KEY (model, id));

CREATE INDEX learning_outcomes_by_unit ON learning_outcomes (unit);

CREATE INDEX learning_outcomes_by_time ON learning_outcomes (at, id);

CREATE INDEX learning_attempts_failed ON learning_attempts (at, id) WHERE evidence AND NOT success;

CREATE TABLE learning_runs (
    id TEXT PRIMARY KEY, clock TEXT NOT NULL, at REAL NOT NULL, task TEXT, kind TEXT, ending TEXT,
    revised INTEGER, strategy TEXT, patterns TEXT, evidence INTEGER, score REAL, feedback TEXT, cost_usd REAL,
    branch TEXT, cells TEXT, commits TEXT, flaky TEXT, changes TEXT, estimate TEXT, digest TEXT);

CREATE INDEX learning_runs_by_time ON learning_runs (at, id);

CREATE TABLE learning_fates (
    run TEXT, fate TEXT, clock TEXT NOT NULL, at REAL NOT NULL, holds INTEGER, reason TEXT,
    PRIMARY KEY (run, fate)) WITHOUT ROWID;

CREATE TABLE learning_results (
    id TEXT PRIMARY KEY, at REAL NOT NULL, cell TEXT, title TEXT, kind TEXT, strategy TEXT, patterns TEXT,
    success INTEGER, evidence INTEGER, score REAL, feedback TEXT, cost_usd REAL, slipped INTEGER);

CREATE INDEX learning_results_by_kind ON learning_results (kind, at, id) WHERE evidence AND strategy != '';

CREATE INDEX learning_results_slipped ON learning_results (at, id) WHERE slipped
;
