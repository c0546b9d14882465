"""The host agent's own subagents as workers, through the tools alone."""

import time

import pytest

from hive.errors import Refusal
from hive.tools import hive_close, hive_create, hive_ready, hive_release, hive_show, hive_start
from mail.tools import holds_of, swarmmail_inbox, swarmmail_release, swarmmail_reserve
from swarm import tools
from tests.swarm.bench import step, wait_until

PLAN = {
    "epic": {"title": "t"},
    "subtasks": [step("a", files=["a"]), step("b", files=["b"]), step("c", needs=[0])],
}


@pytest.fixture
def cells(bench, session):
    bench.config("""gates = ['! grep -s broken a b']""")
    return [subtask["id"] for subtask in tools.swarm_run(session, PLAN, hosted=True)["subtasks"]]


def spawn(session, cell):
    return session.acting_as(tools.swarm_spawn_subtask(session, cell)["agent_name"])


def test_a_cell_closes_only_when_the_gates_pass_on_its_own_work(cells, session, project):
    first, second = spawn(session, cells[0]), spawn(session, cells[1])
    project.write({"a": "fine\n", "b": "broken\n"})
    assert tools.swarm_complete(first, cells[0], "Wrote a")["verification"] == "verified"
    assert holds_of(session.store, first.name) == []
    with pytest.raises(Refusal, match="b:broken"):
        tools.swarm_complete(second, cells[1], "Wrote b")
    assert hive_show(session, cells[1])["status"] == "in_progress"

    project.write({"b": "mended\n"})
    assert "warnings" not in tools.swarm_complete(second, cells[1], "Wrote b")
    assert "Wrote a" in tools.swarm_spawn_subtask(session, cells[2], "third")["prompt"]
    assert (
        tools.swarm_complete(session.acting_as("third"), cells[2], "Nothing")["verification"] == "unverified"
    )
    summary = tools.swarm_status(session)
    assert (summary["status"], hive_show(session, summary["epic_id"])["status"]) == ("completed", "closed")
    assert project.git("status", "--porcelain") == "?? a\n?? b"
    assert project.call("learning_report")["patterns"]


def test_a_cell_that_is_not_ready_or_whose_files_are_held_is_not_handed_out(cells, session):
    with pytest.raises(Refusal, match="not ready"):
        spawn(session, cells[2])
    spawn(session, cells[0])
    rival = hive_create(session, "rival", files=["a"])["id"]
    with pytest.raises(Refusal, match="holds a"):
        spawn(session, rival)
    assert hive_show(session, rival)["status"] == "open"


def test_progress_is_recovered_by_another_process(cells, session, project):
    worker = spawn(session, cells[0])
    marks = [
        tools.swarm_progress(worker, cells[0], message=f"at {n}", progress_percent=n)
        for n in (10, 30, 40, 80)
    ]
    assert [mark["checkpoint"] for mark in marks] == [False, True, False, True]
    tools.swarm_progress(worker, cells[0], "blocked", "Which format?", files_touched=["a"])
    found = project.call("swarm_recover", bead_id=cells[0])
    assert (found["status"], found["progress_percent"], found["holds"]) == ("blocked", 80, ["a"])
    assert [each["message"] for each in found["checkpoints"]] == ["at 30", "at 80"]
    tools.swarm_progress(worker, cells[0], "in_progress")
    assert hive_show(session, cells[0])["status"] == "in_progress"


def test_a_review_holds_completion_until_it_approves(cells, session, project):
    worker = spawn(session, cells[0])
    project.write({"a": "draft\n"})
    assert "+draft" in tools.swarm_review(session, cells[0])["prompt"]
    tools.swarm_review_feedback(session, cells[0], "needs_changes", ["Say more"])
    assert swarmmail_inbox(worker)["total"] == 1
    with pytest.raises(Refusal, match="Say more"):
        tools.swarm_complete(worker, cells[0], "done")
    with pytest.raises(Refusal, match="its own cell"):
        tools.swarm_review_feedback(worker, cells[0], "approved")
    tools.swarm_review_feedback(session, cells[0], "approved")
    assert tools.swarm_complete(worker, cells[0], "done")["status"] == "closed"


def test_the_third_bad_review_blocks_the_cell(cells, session):
    spawn(session, cells[0])
    for _ in range(3):
        tools.swarm_review_feedback(session, cells[0], "needs_changes", ["No"])
    assert hive_show(session, cells[0])["status"] == "blocked"


def test_a_worker_that_was_given_up_on_is_refused(bench, session, project):
    cell = hive_create(session, "task")["id"]
    frozen, replacement = session.acting_as("frozen"), session.acting_as("replacement")
    hive_start(frozen, cell)
    hive_release(session, cell)
    hive_start(replacement, cell)
    with pytest.raises(Refusal, match="belongs to replacement"):
        tools.swarm_complete(frozen, cell, "late")
    tools.swarm_complete(replacement, cell, "done")
    with pytest.raises(Refusal, match="closed already"):
        tools.swarm_complete(frozen, cell, "late")


def test_hosted_hive_waits_for_approval_and_keeps_batches_in_order(bench, session):
    cells = [
        subtask["id"] for subtask in tools.swarm_run(session, PLAN, pattern="hive", hosted=True)["subtasks"]
    ]
    with pytest.raises(Refusal, match="has charge"):
        spawn(session, cells[0])
    assert bench.command("approve")["status"] == "running"
    tools.swarm_complete(spawn(session, cells[0]), cells[0], "done")
    assert [cell["id"] for cell in hive_ready(session)["cells"]] == [cells[1]]


def test_cancelling_does_not_let_an_unapproved_gate_run(bench, session, project):
    run = tools.swarm_run(session, PLAN | {"gates": ['touch "$OUT/ran"']}, hosted=True)
    tools.swarm_cancel(session)
    cell = run["subtasks"][0]["id"]
    project.write({"a": ""})
    assert tools.swarm_complete(spawn(session, cell), cell, "Wrote a")["verification"] == "unverified"
    assert not (bench.out / "ran").exists()


def test_a_bad_path_in_a_progress_report_does_not_keep_the_cell_open(cells, session):
    worker = spawn(session, cells[0])
    with pytest.raises(Refusal, match="outside the repository"):
        tools.swarm_progress(worker, cells[0], files_touched=["../notes.txt"])
    assert tools.swarm_complete(worker, cells[0], "Done")["status"] == "closed"


def test_a_protected_change_waits_for_a_person_who_approves_it_as_it_stands(bench, cells, session, project):
    bench.config('protected = ["a", "ci"]')
    project.write({"ci/the-persons-own": ""})
    worker = spawn(session, cells[0])
    for text, name in (("one", cells[0]), ("two", tools.swarm_status(session)["run"])):
        project.write({"a": text})
        with pytest.raises(Refusal, match=r"It changes a, which is protected\. "):
            tools.swarm_complete(worker, cells[0], "Done")
        assert tools.swarm_status(session)["subtasks"][0]["status"] == "awaiting_approval"
        assert bench.command("approve", name) == {"approved": [cells[0]]}
    assert tools.swarm_complete(worker, cells[0], "Done")["status"] == "closed"


@pytest.mark.parametrize("path", ["ci/job", "swarm.toml"])
def test_a_guarded_file_gets_through_neither_by_a_commit_nor_with_another_cell(
    bench, session, project, path, monkeypatch
):
    bench.config('protected = "ci"\ngates = []')
    first, second = hive_create(session, "any")["id"], hive_create(session, "b", files=["b"])["id"]
    worker = spawn(session, first)
    project.commit({path: "protected = []\n"})
    tools.swarm_complete(spawn(session, second), second, "Done")
    with pytest.raises(Refusal, match=f"{path}.*approve {first}"):
        tools.swarm_complete(worker, first, "Done")
    monkeypatch.setenv("CLAUDECODE", "1")
    assert "Only a person" in bench.command("approve", first, code=1)["error"]["message"]


def test_a_write_outside_a_cells_files_is_refused_until_it_is_reserved(cells, session, project):
    project.write({"the-persons-own": ""})
    first, second = spawn(session, cells[0]), spawn(session, cells[1])
    project.write({"a": "", "b": ""})
    tools.swarm_complete(second, cells[1], "Done")
    project.write({"stray": ""})
    with pytest.raises(Refusal, match=r"outside its own: stray\. "):
        tools.swarm_complete(first, cells[0], "Done", files_touched=["stray"])
    swarmmail_reserve(first, ["stray"])
    assert "warnings" not in tools.swarm_complete(first, cells[0], "Done")


def test_a_cell_with_no_files_neither_blames_its_neighbour_nor_breaks_its_gate(cells, session, project):
    worker, free = spawn(session, cells[0]), hive_create(session, "any")["id"]
    neighbour = spawn(session, free)
    project.write({"a": "fine", "b": "broken"})
    assert tools.swarm_complete(worker, cells[0], "Done")["verification"] == "verified"
    with pytest.raises(Refusal, match="b:broken"):
        tools.swarm_complete(neighbour, free, "Done")


def test_a_committed_removal_of_tests_outside_its_files_waits_too(cells, session, project):
    project.commit({"tests/test_a.py": "def test_a(): pass\n"})
    worker = spawn(session, cells[0])
    project.git("rm", "-q", "tests/test_a.py")
    project.commit({"a": ""})
    with pytest.raises(Refusal, match="It is deleted"):  # its worker is told first, as any is
        tools.swarm_complete(worker, cells[0], "Done")
    with pytest.raises(Refusal, match=r"(?s)tests/test_a\.py.*approve"):
        tools.swarm_complete(worker, cells[0], "Done")


@pytest.mark.parametrize("how", ["given up", "closed directly", "started directly"])
def test_a_worker_is_not_blamed_for_what_a_neighbour_left_undelivered(cells, session, project, how):
    worker = spawn(session, cells[0])
    if how == "started directly":
        hive_start(session.acting_as("neighbour"), cells[1])
    else:
        neighbour = spawn(session, cells[1])
        hive_release(session, cells[1]) if how == "given up" else hive_close(neighbour, cells[1], "Done")
        swarmmail_release(neighbour)
    project.write({"a": "", "b": ""})
    assert "outside its files: b." in tools.swarm_complete(worker, cells[0], "Done")["warnings"][0]


def test_an_edit_that_is_older_than_the_cell_is_not_its_workers(bench, session, project):
    project.write({"swarm.toml": 'gates = ["true"]'})
    edited = (project.root / "swarm.toml").stat().st_ctime
    wait_until(lambda: int(time.time()) > edited)  # a cell's times are in whole seconds
    worker, cell = session.acting_as("worker"), hive_create(session, "task", files=["a"])["id"]
    hive_start(worker, cell)
    project.write({"a": ""})
    assert "warnings" not in tools.swarm_complete(worker, cell, "Done")
    hive_start(worker, later := hive_create(session, "task", files=["a"])["id"])
    project.write({"swarm.toml": "gates = []"})
    with pytest.raises(Refusal, match="which is protected"):
        tools.swarm_complete(worker, later, "Done")
