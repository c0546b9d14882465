"""What two clones' concurrent edits leave behind."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.hive.clones import sync_all


@pytest.fixture
def pair(clone):
    a, b = clone(), clone()
    id = a.new("Shared", labels=["old"])
    a.sync()
    b.sync()
    return a, b, id


@pytest.mark.parametrize("order", ["a first", "b first", "at once"])
def test_both_clones_keep_every_edit(pair, order):
    a, b, id = pair
    a.new("From A")
    a.update(id, title="Renamed", add_labels=["a"], comment="By A")
    a.close(id, "Done")
    b.new("From B")
    b.update(id, priority=0, status="blocked", add_labels=["b"], remove_labels=["old"], comment="By B")
    if order == "at once":
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda one: one.project.swarm("hive", "sync"), (a, b)))
    sync_all(*((b, a) if order == "b first" else (a, b)))
    assert a.exported() == b.exported()
    assert a.titles() == ["From A", "From B", "Renamed"]
    cell = b.show(id)
    assert (cell["status"], cell["priority"], cell["labels"]) == ("closed", 0, ["a", "b"])
    assert [comment["text"] for comment in cell["comments"]] == ["By A", "By B"]


def test_an_edit_after_a_plain_fetch_keeps_the_peers_changes(pair):
    a, b, id = pair
    a.update(id, title="Renamed")
    a.sync()
    b.git("fetch", "-q")
    b.update(id, priority=0)
    b.store.flush()
    b.git("push", "-q", "origin", "hive-state")
    a.git("fetch", "-q")
    a.store.refresh()
    assert (a.show(id)["title"], a.show(id)["priority"]) == ("Renamed", 0)
    assert a.git("rev-parse", "hive-state") == b.git("rev-parse", "hive-state")


def test_an_overwritten_value_is_reported_and_stays_in_history(pair):
    a, b, id = pair
    a.update(id, title="By A")
    b.update(id, title="By B")
    a.sync()
    assert "agent-1 overwrote the title that agent-0 set" in b.sync()["conflicts"][0]["text"]
    assert "conflicts" not in b.sync()
    assert id in a.sync()["warnings"][0]
    assert [entry["set"]["title"] for entry in a.show(id)["history"]] == ["Shared", "By A", "By B"]
    a.update(id, title="Settled")
    assert len(a.show(id)["conflicts"]) == 1


def test_a_later_edit_wins_even_from_a_clock_that_is_behind(pair):
    a, b, id = pair
    a.skew, b.skew = 10**6, -(10**6)
    a.update(id, title="Earlier")
    sync_all(a, b)
    assert b.update(id, title="Later")["title"] == "Later"
    sync_all(b, a)
    assert (a.show(id)["title"], a.conflicts()["conflicts"]) == ("Later", [])


def test_the_first_claim_stands_and_the_loser_is_told_once(pair):
    a, b, id = pair
    a.start(id)
    b.start(id)
    b.release(id)
    a.sync()
    b.git("fetch", "-q")
    b.store.refresh()
    assert "agent-0 claimed it first" in b.ready()["warnings"][0]
    assert "warnings" not in b.ready()
    sync_all(b, a)
    assert a.show(id)["assignee"] == b.show(id)["assignee"] == "agent-0"


def test_two_agents_of_one_name_are_told_that_both_claimed_a_cell(pair):
    a, b, id = pair
    for one in (a, b):
        one.acting_as("claude").start(id)
    sync_all(a, b)
    assert "claude claimed it in two clones" in b.acting_as("claude").ready()["warnings"][0]


def test_conflicts_searches_only_what_changed_and_finds_a_ring_that_is_reopened(hive):
    def waiting(id, target):
        return {"id": id, "title": id, "dependencies": [{"depends_on_id": target}]}

    def steps():
        counted = []
        hive.store.db.set_progress_handler(lambda: counted.append(1), 10)
        assert [set(ring) for ring in hive.conflicts()["cycles"]] == [{"x-a", "x-b"}]
        hive.store.db.set_progress_handler(None, 0)
        return len(counted)

    hive.load(waiting("x-a", "x-b"), waiting("x-b", "x-a"))
    few = steps()
    hive.load(*(waiting(f"y-{number}", f"y-{number + 1}") for number in range(500)))
    assert steps() > 5 * few
    hive.close("x-a", "Done", force=True)
    assert hive.conflicts()["cycles"] == []
    hive.reopen("x-a")
    assert steps() < 2 * few and steps() < 2 * few


def test_a_cycle_formed_by_two_clones_is_reported(pair):
    a, b, id = pair
    other = a.new("Other")
    sync_all(a, b)
    a.link(id, other)
    b.link(other, id)
    a.sync()
    assert [set(ring) for ring in b.sync()["cycles"]] == [{id, other}]
    assert [set(ring) for ring in b.conflicts()["cycles"]] == [{id, other}]
    assert "cycle" in b.why(id)["reasons"][-1]
    b.unlink(id, other)
    assert (b.ready_ids(), b.conflicts()["cycles"]) == ([id], [])
