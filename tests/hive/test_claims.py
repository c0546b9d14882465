from hive import tools
from hive.cells.index import FOREIGN_LEASE_SECONDS
from hive.cells.leases import LEASE_SECONDS
from hive.tools import NewSubtask
from tests.hive.clones import refused, sync_all


def test_a_claim_is_owned_and_safe_to_repeat(hive):
    id, other = hive.new(), hive.acting_as("other")
    assert hive.start() == hive.start(id)
    for action in (other.start, other.release, other.delete, lambda id: other.close(id, "Mine now")):
        assert "agent-0" in refused("conflict", action, id)
    refused("conflict", other.update, id, status="in_progress")
    refused("conflict", other.update, id, assignee="other")
    refused("not_ready", other.start)
    assert hive.release(id)["assignee"] is None
    other.start(id)
    assert hive.acting_as(None).close(id, "A person may")["status"] == "closed"
    assert hive.close(id, "Again")["close_reason"] == "A person may"
    assert "closed" in refused("not_ready", hive.start, id)


def test_setting_a_cell_in_progress_claims_it(hive):
    first = hive.new("First")
    second = hive.new("Second", depends_on=[first])
    assert first in refused("not_ready", hive.update, second, status="in_progress")
    hive.update(first, status="blocked")
    assert hive.update(first, status="in_progress")["assignee"] == "agent-0"


def test_the_best_ready_cell_is_not_one_assigned_to_someone_else(hive):
    theirs, free = hive.new("Theirs"), hive.new("Free")
    hive.update(theirs, assignee="other")
    assert hive.start()["id"] == free


def test_a_claim_lapses_without_heartbeats_but_a_persons_does_not(hive):
    quiet, alive, persons = hive.new("Quiet"), hive.new("Alive"), hive.new("Person's")
    hive.acting_as("quiet").start(quiet)
    hive.start(alive)
    hive.acting_as(None).start(persons)
    hive.skew = LEASE_SECONDS - 10
    tools.renew_claims(hive.store, "agent-0")
    assert hive.ready_ids() == []
    hive.skew = LEASE_SECONDS + 10
    assert hive.ready_ids() == [quiet]
    assert hive.show(quiet)["history"][-1]["action"] == "lapse"
    assert [cell["id"] for cell in tools.claims_of(hive.store, "agent-0")] == [alive]
    hive.skew = 10**8
    assert hive.ready_ids() == [quiet, alive]


def test_another_clone_waits_much_longer_before_it_ends_a_claim(clone):
    here, there = clone(), clone()
    id = here.start(here.new())["id"]
    sync_all(here, there)
    there.skew = 2 * LEASE_SECONDS
    assert there.ready_ids() == []
    there.skew = FOREIGN_LEASE_SECONDS + 60
    assert there.ready_ids() == [id]


def test_only_its_owner_moves_an_owned_cell(hive):
    made = hive.create_epic("Epic", [NewSubtask("A"), NewSubtask("B", dependencies=[0])])
    a, b = (cell["id"] for cell in made["subtasks"])
    runner, person = hive.acting_as("run-1"), hive.acting_as(None)
    tools.take_ownership(hive.store, [a, b], "run-1")
    refused("conflict", tools.take_ownership, hive.store, [made["epic"]["id"], b], "run-2")
    assert tools.owner_of(hive.store, made["epic"]["id"]) is None
    refused("not_ready", hive.start)
    tools.assign(runner.session, b, "agent-0", "in_progress")
    for action in (
        lambda: person.start(a),
        lambda: hive.close(b, "Done", force=True),
        lambda: person.delete(a),
        lambda: person.update(a, status="blocked"),
        lambda: tools.assign(hive.session, a, None, "open"),
    ):
        said = refused("conflict", action)
        assert "run-1" in said and "swarm orchestrate status" in said
    hive.update(b, comment="Allowed", add_labels=["allowed"])
    hive.skew = 10**7
    assert hive.ready() == {"cells": [], "total": 0} and hive.stats()["ready"] == 0
    assert "run-1" in hive.why(a)["reasons"][0]
    assert hive.query(ready=True, parent_id=made["epic"]["id"])["total"] == 0
    assert tools.workers_of(hive.store, made["epic"]["id"]) == ["agent-0"]
    assert runner.close(b, "Merged") == runner.close(b, "Merged")
    tools.end_ownership(hive.store, "run-1")
    assert hive.ready_ids() == [a]
    assert hive.start()["id"] == a
