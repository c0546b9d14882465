"""A run counts once, and what becomes of it corrects that."""

import itertools
import random

import pytest

from hive.journal.log import from_line
from hive.session import open_session
from learning.memory.keeping import Lesson, keep_lesson
from learning.outcomes.ledger import _TABLES, _Replay, ledger
from learning.repository.fates import notice_fates
from learning.tools import RunOutcome, choose_tier, learning_report, memories_for, record_fate, record_run
from tests.learning.helpers import attempt, finish, patterns, wait

_numbers = itertools.count()


def run(session, ending="verified", task="Fix the parser", **more):
    name = f"r-{next(_numbers)}"
    record_run(session, RunOutcome(name, task, ending, strategy="risk-based", **more))
    return name


def counts(session):
    row = patterns(session).get("risk-based", {})
    return [round(row.get(name, 0)) for name in ("helpful", "neutral", "harmful")]


def test_the_subtasks_that_an_earlier_release_stored_count_once_for_each_run(session):
    finish(session, True, 6, run="r-good", strategy="risk-based")
    finish(session, True, 5, run="r-bad", strategy="risk-based")
    finish(session, False, run="r-bad", strategy="risk-based")
    assert counts(session) == [1, 0, 1]
    assert patterns(session)["risk-based"]["maturity"] == "candidate"
    record_run(session, RunOutcome("r-good", "Fix it", "unverified", strategy="risk-based"))
    assert counts(session) == [0, 0, 1]


def test_a_run_counts_for_nothing_until_it_ends(session):
    finish(session, True, 6, run="r-1", strategy="risk-based", is_part=True)
    assert counts(session) == [0, 0, 0]


@pytest.mark.parametrize(
    ("ending", "revised", "fates", "expected"),
    [
        ("verified", False, ["landed"], [1, 0, 0]),
        ("verified", True, [], [0, 1, 0]),
        ("verified", False, ["rejected"], [0, 0, 1]),
        ("verified", False, ["rejected", "landed"], [1, 0, 0]),
        ("verified", False, ["landed", "reverted"], [0, 0, 1]),
        ("verified", False, ["red"], [0, 0, 1]),
        ("verified", True, ["red"], [0, 1, 0]),
        ("unverified", False, ["landed"], [0, 0, 0]),
        ("unverified", False, ["landed", "kept"], [1, 0, 0]),
        ("incomplete", False, ["landed", "kept"], [0, 0, 0]),
        ("stopped", False, ["rejected"], [0, 0, 0]),
        ("failed", False, [], [0, 0, 1]),
    ],
)
def test_what_a_run_counts_as(session, ending, revised, fates, expected):
    name = run(session, ending, revised=revised)
    for fate in fates:
        record_fate(session, name, fate, "Why")
    assert counts(session) == expected


def test_the_order_of_arrival_does_not_matter(session, store):
    finish(session, True, 2, run="r-a", strategy="risk-based")
    finish(session, False, run="r-b", cell="again", strategy="file-based")
    finish(session, True, run="r-c", cell="again", strategy="file-based")
    record_run(session, RunOutcome("r-a", "Fix it", "failed", strategy="risk-based"))
    record_run(session, RunOutcome("r-a", "Fix it", "verified", strategy="risk-based"))
    for fate, holds in (("reverted", True), ("reverted", False), ("red", True)):
        record_fate(session, "r-a", fate, "Why", holds=holds)
    expected = learning_report(session)
    operations = [from_line(line) for (line,) in store.db.execute("SELECT line FROM operations")]
    for seed in range(10):
        random.Random(seed).shuffle(operations)
        with store.transaction():
            for table in _TABLES:
                store.db.execute(f"DELETE FROM {table}")
            for operation in operations:
                _Replay(ledger(store)).apply([operation])
        assert learning_report(session) == expected


def test_a_damaged_run_from_a_remote_breaks_no_report(session, store):
    odd = {"changes": [1, {"what": [], "saved_seconds": "x"}], "estimate": [], "commits": {}, "flaky": [3]}
    store.record("learning.run", "r-1", {"at": 1, "ending": "verified", "feedback": "helpful", **odd}, "x")
    store.record("learning.fate", "r-1", {"at": 1, "fate": ["red"]}, "x")
    lesson = {"lesson": {"files": {"../x": 3, "a\0": ["z", 1]}, "at": store.now(), "run": []}}
    store.record("memory.store", "mem-1", {"at": store.now(), "information": "Hi", "extra": lesson}, "x")
    assert learning_report(session)["saved"]["attempts"] == 0


def commit(project, name, message):
    project.write({name: name})
    project.git("add", "-A")
    project.git("commit", "-qm", message)
    return project.git("rev-parse", "HEAD").strip()


@pytest.mark.parametrize("how", ["as it is", "squashed", "merged"])
def test_a_revert_is_noticed_however_the_run_landed_and_so_is_its_undoing(project, how):
    branch = project.git("branch", "--show-current").strip()
    project.git("checkout", "-qb", "work")
    head = commit(project, "a", "Add a\n\nCell: x-1.1")
    project.git("checkout", "-q", branch)
    with open_session(project.root) as session:
        run(session, branch=branch, commits=[head], cells=["x-1", "x-1.1"])
        if how == "squashed":
            commit(project, "a", "The task (#7)\n\n* Add a\n\nCell: x-1.1")
        else:
            project.git("merge", "-q", "--no-ff" if how == "merged" else "--ff-only", "--no-edit", "work")
        revert = ("revert", "--no-edit", *(("-m", "1") if how == "merged" else ()), "HEAD")
        project.git("checkout", "-qb", "experiment")
        project.git(*revert)
        notice_fates(session)
        assert counts(session) == [1, 0, 0]

        project.git("checkout", "-q", branch)
        project.git("merge", "-q", "experiment")
        notice_fates(session)
        assert counts(session) == [0, 0, 1]
        assert learning_report(session)["corrections"][0]["fate"] == "reverted"

        project.git("revert", "--no-edit", "HEAD")
        notice_fates(session)
        assert counts(session) == [1, 0, 0]


def test_unverified_work_counts_once_it_has_landed_and_stayed(session):
    record_fate(session, run(session, "unverified", commits=["0" * 40]), "landed", "Landed")
    for days, helpful in ((13, 0), (2, 1)):
        wait(session, days)
        notice_fates(session)
        assert counts(session) == [helpful, 0, 0]


def test_work_starts_higher_for_the_kind_of_task_whose_checks_miss(session, store):
    for task in ("Fix it", "Rename it"):
        for _ in range(10):
            attempt(session, True, 3, tier="fast", task=task, cost_usd=0.05)
            attempt(session, False, 2, tier="fast", task=task, cost_usd=0.05)
    attempt(session, False, 60, tier="other", task="Rename it")
    assert choose_tier(store, "Fix a crash", ["fast", "mid"]) == "fast"
    for _ in range(3):
        record_fate(session, run(session), "reverted", "Why")
    assert choose_tier(store, "Fix a crash", ["fast", "mid"]) == "mid"
    assert choose_tier(store, "Rename a file", ["fast", "mid"]) == "fast"
    assert [row["missed"] for row in learning_report(session)["checks"]] == [3, 0]


def test_a_later_answer_replaces_an_earlier_one_and_a_revert_ends_only_decisions(session, store):
    def keep(name, kind, topic, text):
        keep_lesson(session, name, Lesson(kind, topic, f"{text} (a.py)", {"a.py": ["", ""]}))

    def offered():
        return sorted(note.partition("): ")[2][:-7] for note in memories_for(store, "", 9, ["a.py"]))

    for answer in ("UTC", "Local", "UTC"):
        keep(run(session), "answer", "Which zone?", f"Which zone? {answer}")
    name = run(session)
    for function in ("read", "load"):
        decision = f"{function} stays private, as the API is frozen"
        keep(name, "decision", decision, decision)
    assert [note.split()[0] for note in offered()] == ["Which", "load", "read"]
    record_fate(session, name, "reverted", "Why")
    assert offered() == ["Which zone? UTC"]
