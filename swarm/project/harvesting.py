"""What there is to remember: how the memory has changed, and what a run did and decided."""

from hive.session import Session
from hive.times import iso_seconds, micros
from hive.tool import Result, tool
from swarm.project.standup import days_ago
from swarm.records.record import Record

MAX_LISTED = 50


@tool("harvest-context diff", "all")
def harvest_diff(session: Session, days: float = 7) -> Result:
    """The memories that were added, confirmed and removed lately, here or in a clone that has synced.

    Args:
        days: How far to look back.

    Example:
        swarm harvest-context diff --days 1
    """
    from hive.journal.operation import stamp
    from hive.words import clip
    from learning.memory.notes import ALIVE, memories

    db, since = memories(session.store), days_ago(session.store.now(), days)
    tests = {
        "added": f"{ALIVE} AND created >= :since",
        "confirmed": f"{ALIVE} AND created < :since AND validated >= :since",
        "removed": f"NOT {ALIVE} AND removed >= :stamp AND content != ''",
    }
    result: Result = {"since": iso_seconds(since)}
    for change, test in tests.items():
        query = f"SELECT id, content FROM learning_memories WHERE {test} ORDER BY validated DESC, id"
        rows = db.execute(query, {"since": since, "stamp": stamp(micros(since))}).fetchall()
        first = [{"id": id, "content": clip(content, 200)} for id, content in rows[:MAX_LISTED]]
        result[change] = {"total": len(rows), "first": first}
    return result


@tool("harvest-context journal", "people", positional=("run",))
def harvest_journal(session: Session, run: str | None = None) -> Result:
    """Every event of a run in order, with what each agent decided, rejected and warned of at the time.

    Args:
        run: By default, the latest.

    Example:
        swarm harvest-context journal
    """
    record = Record.find(session.store, run)
    entries = [(event["at"], event["text"]) for event in record.story()]
    for attempt in record.attempts:
        title = record.tasks[attempt.task].title
        for key, lines in attempt.report.handoff.items():
            entries += [(attempt.ended or attempt.started, f"{title}, {key}: {line}") for line in lines]
    entries.sort(key=lambda entry: entry[0])
    return {
        "run": record.run.id,
        "goal": record.run.goal,
        "entries": [{"at": iso_seconds(at), "text": text} for at, text in entries],
    }


@tool("harvest-context session", "all", slow=True, positional=("run",))
def harvest_session(session: Session, run: str | None = None, dry_run: bool = False) -> Result:
    """List a run's decisions and lessons, and store any that are not in memory yet.

    A run stores them itself when it stops. A memory that was removed does not come back.

    Args:
        run: By default, the latest.
        dry_run: List them and store nothing.

    Example:
        swarm harvest-context session --dry-run
    """
    from learning.memory.keeping import keep_lesson
    from learning.memory.notes import id_of
    from swarm.records.lessons import lessons_of

    record = Record.find(session.store, run)
    found = lessons_of(record, session)
    new = [each for each in found if keep_lesson(session, record.run.id, each, dry_run=dry_run)]
    return {
        "run": record.run.id,
        "stored": 0 if dry_run else len(new),
        "known": len(found) - len(new),
        "memories": [
            {"id": id_of(each.text), "kind": each.kind, "content": each.text[:300]} for each in found
        ],
    }
