"""What schema 3 of runs, and lessons that stay in their clone, store. Each later release must open it."""

import json

import pytest

from hive.doctor import examine
from hive.session import open_session
from learning import tools as learning
from swarm import tools
from swarm.api.approval import approve
from swarm.api.summary import summarise
from swarm.records.record import Record
from tests.fixtures.make import RED_GATES
from tests.fixtures.stored import restore_database, restore_files, restore_git
from tests.hive.test_format import stop_the_clock
from tests.swarm.bench import states
from tests.swarm.test_first_release import finish, stored_run
from tests.swarm.test_schema_2_more import WORKER

pytestmark = pytest.mark.usefixtures("alone_with_stored_runs")

FIXTURE = "schema-3"


@pytest.fixture
def session(project, bench):
    restore_database(FIXTURE, project)
    restore_files(FIXTURE, project)
    bench.agent(WORKER, 'protected = ["ci"]')
    with open_session(project.root) as opened:
        stop_the_clock(opened, seconds_later=300)
        yield opened


@pytest.fixture
def project(tmp_path):
    return restore_git(FIXTURE, tmp_path / "project")


def test_the_database_opens_with_its_runs_and_a_lesson_that_the_branch_lacks(project, session):
    assert {finding.status for finding in examine(session.store.repo)} == {"ok"}
    runs = [Record(session.store, id) for (id,) in session.store.db.execute("SELECT id FROM runs").fetchall()]
    assert len(runs) == 17 and all(record.events() for record in runs)
    (lesson,) = learning.memory_list(session, "answer")["results"]
    assert "Use metres" in lesson["content"] and "metres" not in project.git("log", "-p", "hive-state")


def test_the_causes_of_failures_are_known(session):
    (strayed,), (broke,) = (stored_run(session, goal).subtasks.values() for goal in ("strayed", "broke"))
    assert (strayed.last.work.outside, broke.last.failed_gate) == (["stray"], "! grep -qs breaks breaks")


def test_stopped_runs_go_on_to_their_ends(session, bench):
    assert states(finish(stored_run(session, "interrupted"))) == [("merged", 1)] * 3
    approve(held := stored_run(session, "held"), "tester")
    assert bench.show(finish(held), "ci") == "ci"

    bench.agent(WORKER, f"gates = {json.dumps(RED_GATES)}")
    found = summarise(given := stored_run(session, "given"))
    assert "fails before any change" in found["warnings"][0]
    (bench.out / "mended").touch()
    tools.swarm_answer(session, found["subtasks"][0]["id"], "CSV")
    assert "warnings" not in finish(given)
