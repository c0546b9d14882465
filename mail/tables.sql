-- Written by `python -m tests.hive.tables` from migrations.py. Do not edit.
CREATE TABLE IF NOT EXISTS "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);

INSERT INTO _sqlite_migrations VALUES (NULL, 'mail.migrations', 'create', datetime('now'));

INSERT INTO _sqlite_migrations VALUES (NULL, 'mail.migrations', 'index_words_apart_from_messages', datetime('now'));

CREATE UNIQUE INDEX IF NOT EXISTS "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");

CREATE TABLE mail_agents (
        name TEXT PRIMARY KEY COLLATE NOCASE, task TEXT NOT NULL DEFAULT '', person INTEGER NOT NULL,
        last_seen REAL NOT NULL, idle_until REAL NOT NULL DEFAULT 0, retired INTEGER NOT NULL DEFAULT 0,
        unread INTEGER NOT NULL DEFAULT 0, urgent INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;

CREATE TABLE mail_messages (
        id INTEGER PRIMARY KEY, sender TEXT NOT NULL COLLATE NOCASE, addressed TEXT NOT NULL,
        subject TEXT NOT NULL, thread_id TEXT NOT NULL, importance INTEGER NOT NULL,
        ack_required INTEGER NOT NULL, sent_at REAL NOT NULL, key TEXT, body TEXT NOT NULL
    );

CREATE INDEX mail_threads ON mail_messages (thread_id);

CREATE UNIQUE INDEX mail_keys ON mail_messages (sender, key) WHERE key IS NOT NULL;

CREATE TABLE mail_deliveries (
        message_id INTEGER NOT NULL, recipient TEXT NOT NULL COLLATE NOCASE, importance INTEGER NOT NULL,
        owes_ack INTEGER NOT NULL, read_at REAL, acked_at REAL, PRIMARY KEY (message_id, recipient)
    ) WITHOUT ROWID;

CREATE INDEX mail_unread ON mail_deliveries (recipient, importance, message_id) WHERE read_at IS NULL;

CREATE INDEX mail_owed ON mail_deliveries (message_id) WHERE owes_ack;

CREATE TRIGGER mail_delivered AFTER INSERT ON mail_deliveries BEGIN
        UPDATE mail_agents SET unread = unread + 1, urgent = urgent + (new.importance = 3)
        WHERE name = new.recipient;
    END;

CREATE TRIGGER mail_read AFTER UPDATE OF read_at ON mail_deliveries
    WHEN old.read_at IS NULL AND new.read_at IS NOT NULL BEGIN
        UPDATE mail_agents SET unread = unread - 1, urgent = urgent - (new.importance = 3)
        WHERE name = new.recipient;
    END;

CREATE TABLE mail_holds (
        agent TEXT NOT NULL COLLATE NOCASE, pattern TEXT NOT NULL, prefix TEXT NOT NULL,
        exclusive INTEGER NOT NULL, reason TEXT NOT NULL, expires_at REAL NOT NULL,
        PRIMARY KEY (agent, pattern)
    ) WITHOUT ROWID;

CREATE INDEX mail_holds_by_prefix ON mail_holds (prefix);

CREATE INDEX mail_holds_by_expiry ON mail_holds (expires_at);

CREATE TABLE mail_waiters (
        ticket INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL COLLATE NOCASE, patterns TEXT NOT NULL,
        exclusive INTEGER NOT NULL, waiting_until REAL NOT NULL, UNIQUE (agent, patterns)
    );

CREATE TABLE mail_conversations (
        id TEXT PRIMARY KEY, agent TEXT, former TEXT, told INTEGER NOT NULL DEFAULT 0,
        reminded_at REAL NOT NULL DEFAULT 0, turn INTEGER NOT NULL DEFAULT 0,
        woken INTEGER NOT NULL DEFAULT 0, wakes INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;

CREATE VIRTUAL TABLE mail_words USING fts5 (subject, body, content='', tokenize='porter unicode61');
