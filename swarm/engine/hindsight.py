"""Bringing the learner's record up to date with what has become of earlier runs."""

from hive.session import Session
from learning.outcomes.ledger import ledger
from learning.outcomes.record import record_fate
from learning.repository.fates import notice_fates
from swarm.engine import fate
from swarm.records import teaching
from swarm.records.encoding import SCHEMA
from swarm.records.record import Record


def look_back(session: Session) -> None:
    """This reads only the database and git, and uses no network."""
    _judge_older_runs(session)
    fate.notice_all(session.store)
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
        record = Record(store, id)
        with store.transaction():
            teaching.record_ending(record, record.session, record.run.ended or record.run.created)
            if record.run.landed:
                record_fate(record.session, id, "landed", f"Landed: {record.run.landed}")
