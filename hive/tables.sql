-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.
CREATE TABLE IF NOT EXISTS "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

INSERT INTO _sqlite_migrations VALUES (NULL, 'hive.migrations', 'create_tables', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'hive.migrations', 'hold_parents_and_index_text_again', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'hive.migrations', 'index_cells_in_review', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'hive.migrations', 'order_closed_cells', datetime('now'));

CREATE UNIQUE INDEX IF NOT EXISTS "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE TABLE operations (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, target TEXT NOT NULL,
    line TEXT NOT NULL
);

CREATE INDEX operations_by_target ON operations (target, id);

CREATE INDEX operations_by_kind ON operations (kind);

CREATE TABLE unflushed (id TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE followers (name TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE journal_facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID
;

CREATE TABLE cells (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, stage INTEGER NOT NULL,
    issue_type TEXT NOT NULL, priority INTEGER NOT NULL, born TEXT NOT NULL, parent_id TEXT, assignee TEXT,
    defer_until INTEGER NOT NULL, words TEXT, words_reversed TEXT, hold INTEGER NOT NULL, ready_at INTEGER,
    state TEXT NOT NULL
);

CREATE INDEX cells_in_order ON cells (stage, priority, born);

CREATE INDEX cells_ready ON cells (ready_at, priority, born) WHERE ready_at IS NOT NULL;

CREATE INDEX cells_by_parent ON cells (parent_id, stage) WHERE parent_id IS NOT NULL;

CREATE INDEX cells_by_assignee ON cells (assignee, stage) WHERE assignee IS NOT NULL;

CREATE INDEX cells_by_words ON cells (words) WHERE words IS NOT NULL;

CREATE INDEX cells_by_words_reversed ON cells (words_reversed) WHERE words_reversed IS NOT NULL;

CREATE TABLE cell_links (
    cell TEXT NOT NULL, target TEXT NOT NULL, type TEXT NOT NULL, blocks INTEGER NOT NULL,
    PRIMARY KEY (cell, target, type)
) WITHOUT ROWID;

CREATE INDEX cell_links_by_target ON cell_links (target, blocks);

CREATE TABLE cell_labels (cell TEXT NOT NULL, label TEXT NOT NULL, PRIMARY KEY (cell, label)) WITHOUT ROWID;

CREATE INDEX cell_labels_by_label ON cell_labels (label COLLATE NOCASE);

CREATE TABLE cell_counts (
    stage INTEGER, issue_type TEXT, ready INTEGER, count INTEGER NOT NULL,
    PRIMARY KEY (stage, issue_type, ready)
) WITHOUT ROWID;

CREATE VIRTUAL TABLE cell_text USING fts5(title, body, tokenize='porter unicode61');

CREATE TABLE leases (
    cell TEXT PRIMARY KEY, claim TEXT NOT NULL, holder TEXT NOT NULL, expires REAL NOT NULL
) WITHOUT ROWID;

CREATE INDEX leases_by_expiry ON leases (expires);

CREATE INDEX leases_by_holder ON leases (holder);

CREATE TABLE custody (cell TEXT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE cell_conflicts (
    operation TEXT NOT NULL, field TEXT NOT NULL, cell TEXT NOT NULL, loser TEXT NOT NULL, text TEXT NOT NULL,
    told INTEGER NOT NULL DEFAULT 0, reported INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (cell, operation, field)
) WITHOUT ROWID;

CREATE INDEX cell_conflicts_untold ON cell_conflicts (loser) WHERE NOT told
;

CREATE TRIGGER cells_count_insert AFTER INSERT ON cells BEGIN 
INSERT INTO cell_counts VALUES (new.stage, new.issue_type, new.ready_at IS 0, 1)
ON CONFLICT DO UPDATE SET count = count + 1;
 END;

CREATE TRIGGER cells_count_update AFTER UPDATE OF stage, issue_type, ready_at ON cells BEGIN 
UPDATE cell_counts SET count = count - 1
WHERE stage = old.stage AND issue_type = old.issue_type AND ready = (old.ready_at IS 0);
 
INSERT INTO cell_counts VALUES (new.stage, new.issue_type, new.ready_at IS 0, 1)
ON CONFLICT DO UPDATE SET count = count + 1;
 END;

CREATE INDEX cells_lately_closed ON cells (stage, json_extract(state, '$.closed_at') DESC, born) WHERE stage = 3;
