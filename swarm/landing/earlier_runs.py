"""Bringing the learner's record up to date with what has become of earlier runs.

Often no run needs loading, so the modules for that are imported late: they would double `swarm hive sync`.
"""

from hive.cells.landing.noticing import notice_landings
from hive.session import Session
from hive.store import Store
from learning.outcomes.ledger import ledger
from learning.outcomes.record import record_fate
from learning.repository.fates import notice_fates
from swarm.records.encoding import SCHEMA
from swarm.records.lookup import LISTED

WATCHED_DAYS = 30


def look_back(session: Session) -> None:
    """This reads only the database and git, and uses no network."""
    _judge_older_runs(session)
    _follow_open_runs(session.store)
    notice_fates(session)


def _judge_older_runs(session: Session) -> None:
    """Earlier releases recorded only subtasks, and so not whether their run was verified or finished."""
    store = session.store
    store.tables(SCHEMA)
    unjudged = ledger(store).execute(
        "SELECT id FROM runs WHERE id NOT IN (SELECT id FROM learning_runs)"
        " AND EXISTS (SELECT 1 FROM learning_outcomes WHERE unit = runs.id AND NOT is_part)"
    )
    for (id,) in unjudged.fetchall():
        from swarm.records import teaching
        from swarm.records.record import Record

        record = Record(store, id)
        with store.transaction():
            teaching.record_ending(record, record.session, record.run.ended or record.run.created)
            if record.run.landed:
                record_fate(record.session, id, "landed", f"Landed: {record.run.landed}")


def _follow_open_runs(store: Store) -> None:
    """Bring up to date each recent run whose fate is still open."""
    notice_landings(Session(store))
    query = f"""
        SELECT id FROM runs WHERE {LISTED} AND json_extract(state, '$.landed') IS NULL
        AND json_extract(state, '$.ended') > ? AND coalesce(json_extract(state, '$.given_up'), '') = ''
        AND json_extract(state, '$.head') != json_extract(state, '$.base')"""
    for (id,) in store.tables(SCHEMA).execute(query, (store.now() - WATCHED_DAYS * 86_400,)).fetchall():
        from swarm.landing.fate import follow_cells
        from swarm.records.record import Record

        follow_cells(Record(store, id))
