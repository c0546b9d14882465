"""Making the database and the state branch hold the same operations."""

from hive.store import Store


def reconcile(store: Store) -> None:
    pass
