"""What the release after 0.1.0 stored and `schema-2` lacks. Each later release must open it whole."""

import json

import pytest

from hive import tools as hive
from hive.doctor import examine
from hive.session import open_session
from swarm import tools
from swarm.api.summary import summarise
from swarm.backlog import bids
from swarm.gateway.tokens import token_list
from swarm.records.lessons import lessons_of
from swarm.records.outsiders import is_approved
from swarm.records.record import Record
from tests.fixtures.make import RED_GATES
from tests.fixtures.stored import restore_database, restore_files, restore_git
from tests.hive.test_format import stop_the_clock
from tests.swarm.bench import states
from tests.swarm.test_first_release import finish, stored_run
from tests.swarm.test_schema_2 import cells_by_title

pytestmark = pytest.mark.usefixtures("alone_with_stored_runs")

FIXTURE = "schema-2-more"
WORKER = "rm -f stray; echo today > $SWARM_TITLE"


@pytest.fixture
def project(tmp_path):
    return restore_git(FIXTURE, tmp_path / "project")


@pytest.fixture
def session(project, bench):
    restore_database(FIXTURE, project)
    restore_files(FIXTURE, project)
    bench.agent(WORKER, 'protected = ["ci"]')
    with open_session(project.root) as opened:
        stop_the_clock(opened, seconds_later=300)
        yield opened


def test_the_branch_alone_gives_lapses_approvals_and_bids(project):
    with open_session(project.root) as session:
        stop_the_clock(session)
        cells = cells_by_title(session)
        issue = hive.get_cell(session.store, cells["Outside"]["id"])
        assert (cells["Lapsed"]["status"], is_approved(session.store, issue)) == ("open", True)
        assert bids.bidders(session.store, issue["id"]) == {"backlog-one"}


def test_the_database_opens_with_its_tokens_and_all_its_runs(session):
    assert [token["name"] for token in token_list(session)["tokens"]] == ["remote"]
    assert {finding.status for finding in examine(session.store.repo)} == {"ok"}
    runs = [Record(session.store, id) for (id,) in session.store.db.execute("SELECT id FROM runs").fetchall()]
    assert len(runs) == 16 and all(record.events() for record in runs)


def test_what_only_sentences_said_of_failures_is_still_known(session):
    said = [
        lesson.topic
        for goal in ("strayed", "broke")
        for lesson in lessons_of(stored_run(session, goal), session)
    ]
    assert said == [
        "changed files outside its own: stray",
        "broke a check: `! grep -qs breaks breaks` failed. (exit code 1)",
    ]


def test_a_held_change_is_turned_down_without_the_persons_hint(session, bench):
    (held,) = summarise(record := stored_run(session, "held"))["subtasks"]
    assert held["question"].count(f"See `swarm orchestrate diff {held['id']}`.") == 1
    with record.editing():
        record.retry(task := record.tasks[held["id"]])
    assert task.feedback.startswith("A person turned this down. It ") and "diff" not in task.feedback


def test_a_given_epic_goes_on_without_the_warning_of_a_gate_that_was_mended(session, bench):
    bench.agent(WORKER, f"gates = {json.dumps(RED_GATES)}")
    found = summarise(record := stored_run(session, "given"))
    assert "fails before any change" in found["warnings"][0] and record.run.was_given_epic
    (bench.out / "mended").touch()
    tools.swarm_answer(session, found["subtasks"][0]["id"], "CSV")
    assert "warnings" not in finish(record)


def test_a_run_that_broke_a_gate_is_retried(session, bench):
    (failed,) = summarise(stored_run(session, "broke"))["subtasks"]
    assert states(bench.command("retry", failed["id"])) == [("merged", 2)]


def test_an_interrupted_backlog_goes_on_with_its_run(session, bench):
    (cell,) = bench.command("resume", "backlog")["cells"]
    assert (cell["outcome"], cell["run"]) == ("in_review", stored_run(session, "late").run.id)
