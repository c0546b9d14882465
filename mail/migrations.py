"""How mail's tables are made."""

from sqlite_utils import Database, Migrations

migrations = Migrations("mail.migrations")

_TABLES = (
    # `unread` and `urgent` are kept by the triggers below, so that a notice costs the same in any mailbox.
    """CREATE TABLE mail_agents (
        name TEXT PRIMARY KEY COLLATE NOCASE, task TEXT NOT NULL DEFAULT '', person INTEGER NOT NULL,
        last_seen REAL NOT NULL, idle_until REAL NOT NULL DEFAULT 0, retired INTEGER NOT NULL DEFAULT 0,
        unread INTEGER NOT NULL DEFAULT 0, urgent INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID""",
    """CREATE TABLE mail_messages (
        id INTEGER PRIMARY KEY, sender TEXT NOT NULL COLLATE NOCASE, addressed TEXT NOT NULL,
        subject TEXT NOT NULL, thread_id TEXT NOT NULL, importance INTEGER NOT NULL,
        ack_required INTEGER NOT NULL, sent_at REAL NOT NULL, key TEXT, body TEXT NOT NULL
    )""",
    "CREATE INDEX mail_threads ON mail_messages (thread_id)",
    "CREATE UNIQUE INDEX mail_keys ON mail_messages (sender, key) WHERE key IS NOT NULL",
    """CREATE TABLE mail_deliveries (
        message_id INTEGER NOT NULL, recipient TEXT NOT NULL COLLATE NOCASE, importance INTEGER NOT NULL,
        owes_ack INTEGER NOT NULL, read_at REAL, acked_at REAL, PRIMARY KEY (message_id, recipient)
    ) WITHOUT ROWID""",
    "CREATE INDEX mail_unread ON mail_deliveries (recipient, importance, message_id) WHERE read_at IS NULL",
    "CREATE INDEX mail_owed ON mail_deliveries (message_id) WHERE owes_ack",
    """CREATE TRIGGER mail_delivered AFTER INSERT ON mail_deliveries BEGIN
        UPDATE mail_agents SET unread = unread + 1, urgent = urgent + (new.importance = 3)
        WHERE name = new.recipient;
    END""",
    """CREATE TRIGGER mail_read AFTER UPDATE OF read_at ON mail_deliveries
    WHEN old.read_at IS NULL AND new.read_at IS NOT NULL BEGIN
        UPDATE mail_agents SET unread = unread - 1, urgent = urgent - (new.importance = 3)
        WHERE name = new.recipient;
    END""",
    """CREATE VIRTUAL TABLE mail_words USING fts5 (
        subject, body, content=mail_messages, content_rowid=id, tokenize='porter unicode61'
    )""",
    """CREATE TABLE mail_holds (
        agent TEXT NOT NULL COLLATE NOCASE, pattern TEXT NOT NULL, prefix TEXT NOT NULL,
        exclusive INTEGER NOT NULL, reason TEXT NOT NULL, expires_at REAL NOT NULL,
        PRIMARY KEY (agent, pattern)
    ) WITHOUT ROWID""",
    "CREATE INDEX mail_holds_by_prefix ON mail_holds (prefix)",
    "CREATE INDEX mail_holds_by_expiry ON mail_holds (expires_at)",
    """CREATE TABLE mail_waiters (
        ticket INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL COLLATE NOCASE, patterns TEXT NOT NULL,
        exclusive INTEGER NOT NULL, waiting_until REAL NOT NULL, UNIQUE (agent, patterns)
    )""",
    # Which agent each conversation in a client is, and what its hooks have told it.
    """CREATE TABLE mail_conversations (
        id TEXT PRIMARY KEY, agent TEXT, former TEXT, told INTEGER NOT NULL DEFAULT 0,
        reminded_at REAL NOT NULL DEFAULT 0, turn INTEGER NOT NULL DEFAULT 0,
        woken INTEGER NOT NULL DEFAULT 0, wakes INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID""",
)


@migrations()
def create(db: Database) -> None:
    for statement in _TABLES:
        db.conn.execute(statement)


@migrations()
def index_words_apart_from_messages(db: Database) -> None:
    """The index now holds other text than the messages do. It fills again at the next search."""
    db.conn.execute("DROP TABLE mail_words")
    db.conn.execute(
        "CREATE VIRTUAL TABLE mail_words USING fts5 (subject, body, content='', tokenize='porter unicode61')"
    )
