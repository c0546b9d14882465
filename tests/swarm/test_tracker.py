"""Runs respect the tracker, and any pattern takes a cell's id."""

import json

import pytest

from hive.errors import Refusal
from hive.tools import (
    children_of,
    get_cell,
    hive_comment,
    hive_create,
    hive_defer,
    hive_handoff,
    hive_import,
    hive_update,
)
from swarm.api.start import Request, create_run
from tests.swarm.bench import OWN_FILE, answer, report, step, verdicts

TITLES = f'echo "$SWARM_TITLE" >> "$OUT/titles"; {OWN_FILE}'


def cell(session, title, **fields):
    return hive_create(session, title, **fields)["id"]


def imported(session, tmp_path, *rows):
    path = tmp_path / "issues.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    hive_import(session, path)


def test_an_epic_leaves_out_deferred_and_assigned_cells(bench, session):
    bench.agent(TITLES)
    epic = cell(session, "Night", type="epic")
    later, theirs, mine = (cell(session, title, parent_id=epic) for title in ("Later", "Theirs", "Mine"))
    cell(session, "Below later", parent_id=later)
    hive_defer(session, later, "30d")
    hive_update(session, theirs, assignee="teammate")
    hive_update(session, mine, assignee="Tester")
    done = bench.run(pattern="ultrawork", epic=epic)
    assert bench.read("titles") == "Mine\n"
    assert sum("is left out" in warning for warning in done["warnings"]) == 2
    assert get_cell(session.store, theirs)["assignee"] == "teammate"
    assert get_cell(session.store, epic)["status"] == "open"


@pytest.mark.parametrize(
    ("pattern", "given_as", "state"),
    [("ultrawork", "epic", "OPEN"), ("ralph", "task", "OPEN"), ("research", "task", "CLOSED")],
)
def test_an_outsiders_issue_needs_approval_however_it_is_named(bench, session, pattern, given_as, state):
    issue = {"number": 1, "title": "Theirs", "state": state, "authorAssociation": "NONE"}
    (bench.out / "issues.json").write_text(json.dumps([issue]))
    hive_import(session, bench.out / "issues.json")
    if given_as == "epic":
        cell(session, "Part", parent_id="gh-1")
    bench.agent(TITLES)
    request = Request(pattern=pattern, gates=["true"], **{given_as: "gh-1"})
    with pytest.raises(Refusal, match="swarm orchestrate approve gh-1"):
        create_run(session.store, request)
    bench.command("approve", "gh-1")
    assert "Theirs" in create_run(session.store, request).run.goal


def test_urgent_cells_and_what_they_wait_for_start_first(bench, session):
    bench.agent(TITLES)
    epic = cell(session, "Night", type="epic")
    cell(session, "Polish", parent_id=epic, priority=4)
    cell(session, "Usual", parent_id=epic)
    first = cell(session, "Needed", parent_id=epic, priority=4)
    cell(session, "Outage", parent_id=epic, priority=0, depends_on=[first])
    bench.run(pattern="ultrawork", task=epic, workers=1)
    order = bench.read("titles").split()
    assert order[0] == "Needed" and order.index("Usual") < order.index("Polish")


@pytest.mark.parametrize("named", ["p-1", "p-1.1"])
def test_a_worker_is_given_the_whole_cell(bench, session, tmp_path, named):
    bench.agent(OWN_FILE, reviewer=verdicts(("met", ""), ("met", "")))
    fields = {"description": "DESCRIBED", "design": "DESIGNED", "notes": "NOTED", "parent_id": "p-1"}
    task = {"id": "p-1.1", "title": "Task", "acceptance_criteria": "- [ ] FIRST\n- [ ] SECOND", **fields}
    imported(session, tmp_path, {"id": "p-1", "title": "Epic", "issue_type": "epic"}, task)
    hive_comment(session, "p-1.1", "COMMENTED")
    hive_handoff(session, "p-1.1", remaining=["HANDED"])
    done = bench.run(pattern="ralph", task=named, gates=["true"])
    (prompt,) = bench.prompts("worker")
    for word in ("DESCRIBED", "DESIGNED", "NOTED", "FIRST", "SECOND", "COMMENTED", "HANDED"):
        assert word in prompt
    assert [each["id"] for each in done["subtasks"]] == ["p-1.1"]
    assert [each["criterion"] for each in done.get("criteria", ())] == ["FIRST", "SECOND"] * (named != "p-1")


def test_a_planner_splits_a_named_cell_into_its_children(bench, session):
    plan = answer(epic={"title": "Other"}, subtasks=[step("a", files=["a"]), step("b", files=["b"])])
    bench.agent('touch "$SWARM_TITLE"', planner=plan)
    id = cell(session, "Add login", description="With OAuth")
    hive_comment(session, id, "Leave SSO alone")
    done = bench.run(pattern="ultrawork", task=id.upper(), land=True)
    assert (done["status"], done["epic_id"], done["goal"]) == ("completed", id, "Add login")
    for prompt in (*bench.prompts("planner"), *bench.prompts("worker")):
        assert "With OAuth" in prompt and "Leave SSO alone" in prompt
    assert [each["title"] for each in children_of(session.store, id)] == ["a", "b"]
    assert get_cell(session.store, id)["status"] == "closed"


def test_a_named_cell_is_free_again_when_its_run_fails(bench, session):
    bench.agent(report("failed", reason="No"))
    id = cell(session, "Hard")
    assert bench.run(pattern="ralph", task=id, gates=["true"], attempts=1)["status"] == "failed"
    assert [get_cell(session.store, id)[key] for key in ("status", "assignee")] == ["open", None]


def test_a_cell_that_cannot_start_is_refused_with_the_reason(bench, session):
    bench.agent(OWN_FILE)
    later, theirs, closed = (cell(session, title) for title in ("Later", "Theirs", "Closed"))
    hive_defer(session, later, "30d")
    hive_update(session, theirs, assignee="teammate")
    hive_update(session, closed, status="closed")
    waiting = cell(session, "Waiting", depends_on=[theirs])
    reasons = {later: "deferred", theirs: "teammate", closed: "is closed", waiting: "waits for"}
    for id, reason in (reasons | {"hv-zzzzzzzz": "There is no cell"}).items():
        with pytest.raises(Refusal, match=reason):
            bench.run(task=id)
