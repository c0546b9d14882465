"""Runs that release 0.1.0 left unfinished. Each must show as it was, and go on to its end."""

import json

import pytest

from hive.session import open_session
from swarm import tools
from swarm.api.approval import approve
from swarm.api.control import prepare_resume
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.records.record import Record
from tests.fixtures.stored import FIXTURES, restore_database, restore_git
from tests.support.project import Project
from tests.swarm.bench import ALL_IS_WELL, finding, states

pytestmark = pytest.mark.usefixtures("alone_with_stored_runs")

FIXTURE = "format-1-stopped"
REVIEWER = f"""if says 'code reviewer' && ! grep -q more read
then {finding("Say more", "read")}; else {ALL_IS_WELL}; fi"""
WORKER = 'if says "Say more"; then echo more >> read; else echo today >> $SWARM_TITLE; fi'


@pytest.fixture
def project(tmp_path):
    project = restore_git(FIXTURE, tmp_path / "project")
    restore_database(FIXTURE, project)
    files = json.loads((FIXTURES / FIXTURE / "files.json").read_text())
    project.write(files["checkout"])
    for name, worktree in files["worktrees"].items():
        run, _, number = name.rpartition("-")
        folder = tmp_path / "worktrees" / run
        project.git("worktree", "add", "-q", "--detach", str(folder / name), worktree["head"])
        Project(folder / name).write(worktree["files"])
        (folder / f"{number}.json").write_text(json.dumps(worktree["notes"]))
    return project


@pytest.fixture
def session(project, bench):
    """Five minutes later, when a dead runner's holds have lapsed and subagents' claims have not."""
    bench.agent(WORKER, 'protected = ["ci"]', reviewer=REVIEWER)
    with open_session(project.root) as opened:
        (made,) = opened.store.db.execute("SELECT max(at) FROM run_events").fetchone()
        opened.store.now = lambda: made + 300
        yield opened


def stored_run(session, goal):
    (run,) = (each["run"] for each in tools.swarm_runs(session)["runs"] if each["goal"] == goal)
    return Record(session.store, run)


def finish(record):
    prepare_resume(record)
    done = summarise(drive(record.store, record.run.id))
    assert (done["status"], done["verification"]) == ("completed", "verified"), done
    assert not list(record.repo.common_dir.glob(f"worktrees/{record.run.id}-*"))
    return done


def test_a_blocked_run_takes_an_answer_and_keeps_unsaved_work(session, bench):
    found = summarise(record := stored_run(session, "blocked"))
    assert (found["status"], states(found)) == ("blocked", [("merged", 1), ("blocked", 1), ("pending", 0)])
    assert "+first" in tools.swarm_diff(session, found["subtasks"][0]["id"])["diff"]
    assert "+draft" in tools.swarm_diff(session, found["subtasks"][1]["id"])["diff"]
    assert "needs a person: Which format?" in record.story()[-2]["text"]

    tools.swarm_answer(session, found["subtasks"][1]["id"], "CSV")
    assert bench.show(finish(record), "ask") == "draft\nunsaved\ntoday"
    assert "You asked: Which format?\n  Answer: CSV" in bench.prompts("worker")[0]


def test_an_interrupted_run_goes_on_from_what_its_worker_had_written(session, bench):
    found = summarise(record := stored_run(session, "interrupted"))
    assert (found["status"], states(found)) == (
        "interrupted",
        [("merged", 1), ("running", 1), ("pending", 0)],
    )
    done = finish(record)
    assert (states(done), bench.show(done, "half")) == ([("merged", 1)] * 3, "half\ntoday")
    record.reload()
    assert record.attempts[1].ended - record.attempts[1].started < 60


def test_a_plan_and_a_held_change_are_approved(session, bench):
    found = summarise(record := stored_run(session, "unapproved"))
    assert (found["status"], states(found)) == ("awaiting_approval", [("pending", 0)] * 2)
    approve(record, "tester", read_hash=found["approval"]["hash"])
    assert states(finish(record)) == [("merged", 1)] * 2

    found = summarise(record := stored_run(session, "held"))
    assert (found["status"], states(found)) == (
        "awaiting_approval",
        [("awaiting_approval", 1), ("pending", 0)],
    )
    assert "It changes ci, which is protected." in found["subtasks"][0]["question"]
    approve(record, "tester")
    assert bench.show(finish(record), "ci") == "ci"


def test_a_run_that_was_stopped_in_a_review_is_reviewed_and_fixed(session, bench):
    found = summarise(record := stored_run(session, "in review"))
    assert (found["status"], states(found)) == ("interrupted", [("merged", 1)])
    done = finish(record)
    assert (states(done), bench.show(done, "read")) == ([("merged", 1)] * 2, "read\nmore")


def test_a_run_of_subagents_goes_on_from_half_way(session, project):
    found = summarise(stored_run(session, "subagents"))
    _, begun, stuck, later = found["subtasks"]
    assert [each["status"] for each in found["subtasks"]] == ["merged", "running", "blocked", "pending"]
    assert (begun["worker"], begun["percent"], stuck["question"]) == ("begun-worker", 50, "Which name?")
    assert found["next"].endswith(f"for each of: {later['id']}.")

    tools.swarm_answer(session, stuck["id"], "Any")
    tools.swarm_spawn_subtask(session, later["id"], "later-worker")
    for subtask in (begun, stuck, later):
        project.write({subtask["title"]: "today\n"})
        worker = session.acting_as(f"{subtask['title']}-worker")
        assert "warnings" not in tools.swarm_complete(worker, subtask["id"], "Done")
    found = tools.swarm_status(session, found["run"])
    assert (found["status"], found["verification"]) == ("completed", "verified")


def test_the_report_shows_every_run(project):
    page = project.swarm("report").stdout
    assert all(goal in page for goal in ("interrupted", "unapproved", "held", "in review", "subagents"))
