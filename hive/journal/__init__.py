"""The shared state: a journal of operations, kept in SQLite and on the `hive-state` branch."""
