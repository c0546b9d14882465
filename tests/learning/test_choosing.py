from collections import Counter

import pytest

from benchmarks.learning.strategies import compare
from hive.errors import Refusal
from learning.choosing.advice import MAX_BYTES
from learning.kinds import kind_of
from learning.tools import (
    advise,
    choose_strategy,
    choose_tier,
    learning_deprecate,
    learning_forget,
    memory_store,
)
from tests.learning.helpers import attempt, finish, wait

TIERS = ["fast", "mid"]


@pytest.mark.parametrize(
    ("task", "strategy"),
    [
        ("Add OAuth login with tests", "feature-based"),
        ("Add a button to remove items", "feature-based"),
        ("Add tests for the parser", "file-based"),
        ("RENAME logger across the code", "file-based"),
        ("Fix the failing tests", "risk-based"),
        ("Patch the SQL injection in search", "risk-based"),
        ("Investigate why the fix is slow", "research-based"),
        ("Prefix the fixtures", "feature-based"),
        ("", "feature-based"),
    ],
)
def test_keywords_are_the_prior(task, strategy):
    assert kind_of(task).strategy == strategy


def test_after_failures_and_a_restart_the_advice_differs_and_cites_them(project):
    task = "Rename the logger everywhere"
    before = project.call("swarm_decompose", task=task)
    assert (before["strategy"], before["avoid"]) == ("file-based", [])
    for number in range(3):
        failure = {"success": False, "duration_ms": 1000, "bead_id": f"log-{number}", "task": task}
        project.call("swarm_record_outcome", **failure, strategy="file-based", patterns=["split by layer"])
    after = project.call("swarm_decompose", task=task)
    assert after["strategy"] != "file-based"
    assert "AVOID: split by layer. Failed 3/3 times (100%). Examples: log-2, log-1, log-0." in after["avoid"]
    assert all(line in after["prompt"] for line in after["avoid"])
    assert "file-based succeeded 0/3" in after["prompt"]


def strategies(store, opening):
    return Counter(choose_strategy(store, f"{opening} {number}").strategy for number in range(40))


def test_evidence_is_kept_apart_by_kind(session, store):
    finish(session, False, 20, task="Fix it", strategy="risk-based")
    finish(session, True, 10, task="Fix it", strategy="file-based")
    finish(session, True, 8, task="Speed up it", strategy="risk-based")
    assert strategies(store, "Fix crash")["file-based"] >= 36
    assert strategies(store, "Optimise query")["risk-based"] >= 36
    assert strategies(store, "Add page") == {"feature-based": 40}


def test_old_or_forgotten_failures_stop_steering(session, store):
    finish(session, False, 6, strategy="file-based")
    finish(session, False, 6, task="Fix it", strategy="risk-based")
    assert strategies(store, "Refactor")["file-based"] == 0
    learning_forget(session, "file-based", "A broken gate")
    assert strategies(store, "Refactor") == {"file-based": 40}
    wait(session, 720)
    assert strategies(store, "Fix") == {"risk-based": 40}


def test_a_deprecated_strategy_is_used_only_when_asked_for(session, store):
    finish(session, True, 9, strategy="file-based")
    learning_deprecate(session, "file-based", "Reviewers want slices")
    assert strategies(store, "Refactor")["file-based"] == 0
    assert advise(store, "Refactor", "FILE").strategy == "file-based"
    with pytest.raises(Refusal, match="Did you mean risk-based"):
        advise(store, "Refactor", "rsik-based")


def test_learning_beats_keywords_when_the_best_strategy_shifts():
    best, keywords, learning = compare(range(3), shifting=True)
    assert best - learning < 0.7 * (best - keywords)  # the benchmark has the seeds for a closer bound


def test_advice_cites_epics_patterns_and_memories_within_its_size(session, store):
    finish(session, True, 6, epic="epic-1", task="Add OAuth token refresh", patterns=["interfaces first"])
    finish(session, False, epic="epic-1", task="Add OAuth token refresh", title="Retry on expiry")
    finish(session, True, 7, patterns=["interfaces first"])
    finish(session, True, epic="epic-2", task="Add a dark theme")
    memory_store(session, "OAuth tokens rotate on use")
    text = advise(store, "Add OAuth token revocation").text
    for cited in ("interfaces first (proven)", "6/7 subtasks", "Retry on expiry", "rotate on use"):
        assert cited in text
    assert "epic-2" not in text

    finish(session, False, 3, patterns=[f"{number} {'誤' * 100}" for number in range(30)])
    finish(session, True, 6, patterns=[f"{number} {'良' * 100}" for number in range(30)])
    for number in range(5):
        memory_store(session, f"OAuth token {number} {'長' * 5000}")
    text = advise(store, "Add OAuth token revocation").text
    assert len(text.encode()) <= MAX_BYTES
    assert text.startswith("Why")
    assert "AVOID" in text


def tiers(store, opening="Fix"):
    return Counter(choose_tier(store, f"{opening} {number}", TIERS) for number in range(40))


def test_with_no_evidence_the_cheapest_tier_starts(session, store):
    attempt(session, False, 9, tier="fast", evidence=False)
    attempt(session, False, 9, tier="fast", conflicts=["a.py"])
    attempt(session, False, 9, tier="fast", ending="out_of_scope")
    assert tiers(store) == {"fast": 40}


def test_a_cheap_tier_that_often_fails_still_wins_on_cost_per_success(session, store):
    for tier, successes, cost in (("fast", 12, 0.04), ("mid", 27, 0.5)):
        attempt(session, True, successes, tier=tier, cost_usd=cost)
        attempt(session, False, 30 - successes, tier=tier, cost_usd=cost)
    assert tiers(store) == {"fast": 40}


@pytest.mark.parametrize("cost", [0.2, 0, None])
def test_a_tier_that_always_fails_a_kind_of_task_is_passed_over_for_it(session, store, cost):
    attempt(session, True, 30, tier="fast", task="Rename it", cost_usd=cost)
    attempt(session, False, 30, tier="fast", cost_usd=cost)
    assert tiers(store)["mid"] >= 36
    assert tiers(store, "Rename")["fast"] == 40


def test_failed_rescues_do_not_count_against_starting_with_a_tier(session, store):
    for number in range(30):
        attempt(session, False, cell=f"hard-{number}", tier="fast", cost_usd=0.2)
        attempt(session, False, cell=f"hard-{number}", number=2, tier="mid", cost_usd=0.3)
    assert tiers(store)["mid"] >= 36
