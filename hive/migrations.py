"""The tables of the journal and the tracker."""

import time

from sqlite_utils import Database, Migrations

from hive.cells import index

migrations = Migrations("hive.migrations")

JOURNAL = """
CREATE TABLE operations (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, target TEXT NOT NULL,
    line TEXT NOT NULL
);
CREATE INDEX operations_by_target ON operations (target, id);
CREATE INDEX operations_by_kind ON operations (kind);
CREATE TABLE unflushed (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE followers (name TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE journal_facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID
"""

# Derived from the operations. `state` is the whole cell; the other columns are there to be searched.
INDEX = """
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
CREATE VIRTUAL TABLE cell_text USING fts5(title, body, tokenize='porter unicode61')
"""

# Local to this clone.
LOCAL = """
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
"""

_COUNT_IN = """
INSERT INTO cell_counts VALUES (new.stage, new.issue_type, new.ready_at IS 0, 1)
ON CONFLICT DO UPDATE SET count = count + 1;
"""
_COUNT_OUT = """
UPDATE cell_counts SET count = count - 1
WHERE stage = old.stage AND issue_type = old.issue_type AND ready = (old.ready_at IS 0);
"""
TRIGGERS = (
    f"CREATE TRIGGER cells_count_insert AFTER INSERT ON cells BEGIN {_COUNT_IN} END",
    f"CREATE TRIGGER cells_count_update AFTER UPDATE OF stage, issue_type, ready_at ON cells "
    f"BEGIN {_COUNT_OUT} {_COUNT_IN} END",
)


@migrations()
def create_tables(db: Database) -> None:
    for statement in (*f"{JOURNAL};{INDEX};{LOCAL}".split(";"), *TRIGGERS):
        db.execute(statement)


@migrations()
def hold_parents_and_index_text_again(db: Database) -> None:
    db.execute("UPDATE cells SET ready_at = NULL WHERE id IN (SELECT parent_id FROM cells WHERE stage < 3)")
    db.execute("DELETE FROM followers WHERE name = 'hive.text'")


@migrations()
def index_cells_in_review(db: Database) -> None:
    """An earlier release indexed as blocked the cells that a teammate's later release put in review."""
    query = """SELECT min(seq) FROM operations WHERE kind GLOB 'cell.*' AND instr(line, '"review":{')"""
    if first := db.execute(query).fetchone()[0]:
        index.catch_up(db.conn, first - 1, time.time())


@migrations()
def order_closed_cells(db: Database) -> None:
    order = "stage, json_extract(state, '$.closed_at') DESC, born"
    db.execute(f"CREATE INDEX IF NOT EXISTS cells_lately_closed ON cells ({order}) WHERE stage = 3")
