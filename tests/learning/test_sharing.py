"""Clones that hold the same operations have learned the same, however the operations reached them."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hive.journal.operation import Operation, next_id, to_json
from hive.session import open_session
from hive.tools import hive_sync
from learning.memory.notes import REMOVE, STORE, VALIDATE
from learning.outcomes.ledger import ATTEMPT, OUTCOME, VERDICT, VERDICTS
from learning.tools import (
    advise,
    choose_strategy,
    choose_tier,
    memory_export,
    memory_find,
    report_data,
)
from tests.learning.helpers import DAY, NOW
from tests.support.project import Project

# The first and third are too far apart to merge, until the second joins them.
NAMES = st.sampled_from(
    ["parallelize", "parallelise", "paralelise", "Tests first", "test-first", "file-based"]
)
TIMES = st.integers(-2, 400).map(lambda days: NOW - days * DAY) | st.just(NOW)
OUTCOMES = st.fixed_dictionaries(
    {
        "at": TIMES,
        "feedback": st.sampled_from(["helpful", "harmful", "neutral"]),
        "evidence": st.sampled_from([True, True, False]),
        "strategy": st.sampled_from(["file-based", "feature-based"]),
        "patterns": st.lists(NAMES, max_size=3),
    }
)
RULINGS = st.fixed_dictionaries({"at": TIMES, "pattern": NAMES, "verdict": st.sampled_from(VERDICTS)})
NOTES = st.fixed_dictionaries({"at": TIMES, "information": st.sampled_from(["one", "two"])})
OUTCOME_ENTRIES = st.tuples(st.just(OUTCOME), st.sampled_from("abcdefghijkl"), OUTCOMES)
ENTRIES = st.lists(
    st.one_of(
        OUTCOME_ENTRIES,
        OUTCOME_ENTRIES.map(tuple),  # twice as likely as the others
        st.tuples(st.just(VERDICT), st.just("pattern"), RULINGS),
        st.tuples(st.sampled_from([STORE, VALIDATE, REMOVE]), st.sampled_from(["mem-1", "mem-2"]), NOTES),
    ),
    min_size=10,
    max_size=40,
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
shared_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])


def learned(session):
    store = session.store
    return report_data(store), choose_strategy(store, "Tidy"), memory_export(session)


def after(session, batches):
    """What is learned from operations that arrive in these batches. The store is left as it was."""
    store = session.store
    learned(session)
    store.db.execute("BEGIN")
    try:
        for batch in batches:
            store.append([(operation, to_json(operation._asdict())) for operation in batch])
            result = learned(session)
        advise(store, "Tidy one up")
        choose_tier(store, "Tidy", ["fast", "mid"])
        memory_find(session, "one")
        return result
    finally:
        store.db.rollback()


def stamped(entries):
    ids = [next_id(NOW + number, None) for number in range(len(entries))]
    return [
        Operation(id, NOW, kind, target, "a", data)
        for id, (kind, target, data) in zip(ids, entries, strict=True)
    ]


@settings(shared_fixtures, max_examples=40)
@given(ENTRIES, st.randoms(use_true_random=True))
def test_order_of_arrival_changes_nothing(session, entries, dice):
    operations = stamped(entries)
    shuffled = dice.sample(operations, len(operations))
    assert after(session, [shuffled[:3], shuffled[3:7], shuffled[5:]]) == after(session, [operations])


@settings(shared_fixtures, max_examples=25)
@given(st.lists(JUNK, min_size=4, max_size=4))
def test_malformed_operations_from_a_remote_break_nothing(session, junk):
    good = {
        "at": NOW,
        "feedback": "harmful",
        "evidence": True,
        "strategy": "x",
        "patterns": ["y"],
        "epic": "e",
    }
    good |= {
        "task": "Tidy",
        "cell": "c",
        "score": 0,
        "cost_usd": 1,
        "tier": "fast",
        "model": "m",
        "conflicts": [],
    }
    good |= {
        "pattern": "z",
        "verdict": "promote",
        "reason": "r",
        "information": "one",
        "tags": [],
        "extra": {},
    }
    entries = [
        (kind, f"{kind}-{key}", good | {key: junk[number % 4]})
        for kind in (OUTCOME, ATTEMPT, VERDICT, STORE)
        for number, key in enumerate(good)
    ]
    sound = (OUTCOME, "sound", good | {"patterns": ["survivor"]})
    report, _, _ = after(session, [stamped([*entries, sound])])
    assert {row["name"]: row["harmful"] for row in report["patterns"]}["survivor"] == 1


def test_syncing_in_any_order_gives_every_clone_the_same_maturity(tmp_path):
    remote = Project.create(tmp_path / "remote", "--bare")
    clones = [remote.clone(tmp_path / name) for name in ("one", "two")]
    with open_session(clones[0].root) as one, open_session(clones[1].root) as two:
        sessions = (one, two)
        for session in sessions:
            session.store.now = lambda: NOW

        @settings(max_examples=4)
        @given(ENTRIES, st.randoms(use_true_random=True))
        def check(entries, dice):
            for number, (kind, target, data) in enumerate(entries):
                dice.choice(sessions).store.record(kind, target, data, "a")
                if number == 5:
                    hive_sync(dice.choice(sessions))
                    [learned(session) for session in sessions]
            first, second = dice.sample(sessions, 2)
            for session in (first, second, first):
                hive_sync(session)
            assert learned(one) == learned(two)

        check()
        expected = learned(one)
    assert expected[0]["patterns"]
    with open_session(remote.clone(tmp_path / "fresh").root) as fresh:
        fresh.store.now = lambda: NOW
        assert learned(fresh) == expected
