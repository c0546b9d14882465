"""Checking the database against git, and repairing either from the other."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Literal, NamedTuple

from hive import database, recovery
from hive.cells import index
from hive.cells.cycles import all_cycles, describe_cycle
from hive.cells.readiness import wake
from hive.errors import Refusal
from hive.exchange.exporting import AHEAD_SECONDS
from hive.journal import log, redaction, refs, segments
from hive.journal.clock import without_prefix
from hive.journal.intake import from_foreign_line
from hive.journal.operation import from_json, from_line, stamp
from hive.journal.reconcile import reconcile
from hive.repo import Repo
from hive.store import Store
from hive.times import micros


class Diagnosis(NamedTuple):
    check: str
    status: Literal["ok", "repaired", "warning", "failed"]
    detail: str


def examine(repo: Repo, local: Iterable[database.Schema] = ()) -> Iterator[Diagnosis]:
    """Run every check, and repair what can be repaired without losing anything.

    `local` are other packages' schemas, whose rows are carried over if the database has to be replaced.
    """
    aside_before = set(repo.state_dir.glob("damaged-*.db"))
    with closing(Store(repo)) as store:
        if not _is_sound(store.db):
            recovery.replace_damaged(store, local)
        if aside := set(repo.state_dir.glob("damaged-*.db")) - aside_before:
            yield Diagnosis(
                "database", "repaired", f"It was damaged and is rebuilt. The old one is {aside.pop()}."
            )
        else:
            yield Diagnosis("database", "ok", "SQLite's integrity check passes.")
        store.tables()
        before = _digest(store) if _is_current(store) else None
        yield _check_branch(store)
        yield _check_index(store, before)
        yield from _check_dates(store)
        if redaction.era(store.db):
            refs.clear_reflogs(repo)
            redaction.wipe_free_space(store.db)
        for cycle in all_cycles(store.db):
            step = "`swarm hive unlink` or `swarm hive update --parent-id` breaks it."
            yield Diagnosis(
                "cycles", "warning", f"These wait for each other: {describe_cycle(cycle)}. {step}"
            )


def _is_sound(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
    except sqlite3.DatabaseError as error:
        if database.is_damage(error):
            return False
        raise


def _is_current(store: Store) -> bool:
    """Take in what is new, so that the rebuild that follows should change nothing."""
    try:
        store.refresh()
    except Refusal:
        return False  # the branch's own check reports it
    return True


def _check_branch(store: Store) -> Diagnosis:
    repo = store.repo
    heads = refs.heads(repo)
    try:
        bad = _bad_lines(repo, heads.local)
    except Refusal:
        # The database has every operation that it ever read, so it can write the branch again.
        reconcile(store, repair=True, rewrite=True)
        try:
            _bad_lines(repo, refs.heads(repo).local)
        except Refusal:
            return Diagnosis(
                "branch", "failed", f"Git cannot read {refs.BRANCH}. Delete the files that `git fsck` names."
            )
        said = f"Git could not read {heads.local[:10]}, so {refs.BRANCH} was written again from the database."
        return Diagnosis(
            "branch", "repaired", f"{said} `swarm hive sync` fetches whatever only a remote has."
        )
    reconcile(store, repair=True)
    if store.branch_fault:
        return Diagnosis("branch", "failed", store.branch_fault)
    if heads.checked_out:
        said = f"{refs.BRANCH} is checked out in {heads.checked_out}, so changes stay in the database."
        return Diagnosis("branch", "warning", f"{said} Switch that checkout to another branch.")
    if bad:
        return Diagnosis(
            "branch", "warning", f"{len(bad)} lines are not operations and are skipped, first {bad[0]}."
        )
    count = log.latest_seq(store.db)
    return Diagnosis(
        "branch",
        "ok",
        f"{refs.BRANCH} holds all {count:,} operations." if count else "Nothing is stored yet.",
    )


def _check_dates(store: Store) -> Iterator[Diagnosis]:
    query = "SELECT id, line FROM operations WHERE id > ? ORDER BY id"
    limit = stamp(micros(store.now() + AHEAD_SECONDS))
    ahead = (line for id, line in store.db.execute(query, (limit,)) if without_prefix(id) > limit)
    if line := next(ahead, None):
        first = from_line(line)
        said = f"A change to {first.target} by {first.actor} is dated in the future. It is kept."
        yield Diagnosis("dates", "warning", f"{said} Check this machine's clock, and its author's.")


def _bad_lines(repo: Repo, commit: str) -> list[str]:
    files = segments.difference(repo, "", commit).added if commit else {}
    return [
        f"{path}:{number}"
        for path, segment in zip(files, segments.read(repo, list(files.values())), strict=True)
        for number, line in enumerate(segments.lines_of(segment), 1)
        if not from_foreign_line(line)
    ]


def _check_index(store: Store, before: int | None) -> Diagnosis:
    count = database.with_utils(store.db).table("cells").count
    if before in (None, _digest(store)):
        return Diagnosis("index", "ok", f"Its {count:,} cells equal a replay of the journal.")
    return Diagnosis(
        "index", "repaired", f"It differed from the journal. Its {count:,} cells were rebuilt from git."
    )


def _canonical(state: str) -> str:
    """Two encoders write the column, and they spell some numbers differently."""
    try:
        return repr(from_json(state))
    except ValueError:
        return state


def _digest(store: Store) -> int:
    """Of all that is derived, in any order of rows."""
    wake(store.db, store.now())
    queries = (
        f"SELECT id, {', '.join(index.COLUMNS[:-1])} FROM cells",
        "SELECT * FROM cell_links",
        "SELECT * FROM cell_labels",
        "SELECT * FROM cell_counts WHERE count",
    )
    rows = (tuple(row) for query in queries for row in store.db.execute(query))
    states = (_canonical(state) for (state,) in store.db.execute("SELECT state FROM cells"))
    return sum(map(hash, chain(rows, states)))
