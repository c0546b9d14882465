"""What the release after 0.1.0 stored. Each later release must open it whole, and finish its runs."""

import pytest

from hive import tools as hive
from hive.doctor import examine
from hive.session import open_session
from learning import tools as learning
from mail import tools as mail
from swarm import tools
from swarm.api.approval import approve
from swarm.api.summary import summarise
from tests.fixtures.stored import restore_database, restore_files, restore_git
from tests.hive.test_format import stop_the_clock
from tests.swarm.bench import ALL_IS_WELL, answer, states
from tests.swarm.test_first_release import finish, stored_run

pytestmark = pytest.mark.usefixtures("alone_with_stored_runs")

FIXTURE = "schema-2"
JUDGE = f"if says '## Candidate'; then {answer(ranking=[1, 2], reason='Short')}; else {ALL_IS_WELL}; fi"


@pytest.fixture
def project(tmp_path):
    return restore_git(FIXTURE, tmp_path / "project")


@pytest.fixture
def session(project, bench):
    restore_database(FIXTURE, project)
    restore_files(FIXTURE, project)
    bench.agent("echo today >> $SWARM_TITLE", 'protected = ["ci"]', reviewer=JUDGE)
    with open_session(project.root) as opened:
        stop_the_clock(opened, seconds_later=300)  # dead runners' holds have lapsed, and claims have not
        yield opened


def cells_by_title(session):
    return {cell["title"]: cell for cell in hive.hive_query(session, limit=100)["cells"]}


def check_shared_state(session):
    cells = cells_by_title(session)
    titles = ("landed", "chore", "Token store", "Login", "Imported")
    assert [cells[title]["status"] for title in titles] == [
        "closed",
        "in_review",
        "in_progress",
        "open",
        "open",
    ]
    assert "A mistake" not in cells
    cell = hive.hive_show(session, cells["Token store"]["id"])
    assert (cell["assignee"], cell["priority"], cell["labels"]) == ("alice", 0, ["auth"])
    assert cell["comments"][0]["text"] == "It is on ████████"
    assert cell["handoffs"][0]["remaining"] == ["Refresh on 401"]
    assert hive.hive_show(session, "bd-1")["extra"] == {"design": "Kept as it is"}

    report = learning.learning_report(session)
    assert (report["outcomes"], report["models"][0]["cost_usd"], report["models"][0]["tries"]) == (6, 2, 6)
    assert {each["name"]: each["maturity"] for each in report["patterns"]}["risk-based"] == "proven"
    (memory,) = learning.memory_find(session, "tokens")["results"]
    (lesson,) = learning.memory_find(session, "UTC")["results"]
    assert memory["content"] == "Refresh tokens rotate on use" and "Times are in UTC" in lesson["content"]


def test_the_branch_alone_gives_all_shared_state(project):
    with open_session(project.root) as session:
        stop_the_clock(session)
        check_shared_state(session)


def test_the_database_opens_with_its_mail_holds_and_runs(project, session):
    check_shared_state(session)
    assert mail.holds_of(session.store, "alice") == ["auth/**"]
    assert mail.swarmmail_inbox(session.acting_as("alice"))["messages"][0]["subject"] == "Re: Schema"
    assert mail.swarmmail_search(session, "table")["messages"][0]["from"] == "alice"
    assert {finding.status for finding in examine(session.store.repo)} == {"ok"}
    runs = {run["goal"]: run["status"] for run in tools.swarm_runs(session, limit=20)["runs"]}
    assert runs == {
        **dict.fromkeys(("landed", "chore"), "completed"),
        **dict.fromkeys(("interrupted", "judging"), "interrupted"),
        **dict.fromkeys(("unapproved", "held"), "awaiting_approval"),
        "blocked": "blocked",
        "failed": "failed",
        "over budget": "over_budget",
        "subagents": "running",
    }
    for goal in runs:
        assert stored_run(session, goal).events(), goal
    assert "judging" in project.swarm("report").stdout


def test_a_backlogs_result_lands_and_closes_its_cell(project, session):
    tools.swarm_land(session, stored_run(session, "chore").run.id)
    assert (project.root / "chore").read_text() == "chore\n"
    assert cells_by_title(session)["chore"]["status"] == "closed"


def test_a_blocked_run_takes_an_answer_and_keeps_its_draft(session, bench):
    _, asking = summarise(record := stored_run(session, "blocked"))["subtasks"]
    tools.swarm_answer(session, asking["id"], "CSV")
    assert bench.show(finish(record), "ask") == "draft\ntoday"
    assert "You asked: Which format?\n  Answer: CSV" in bench.prompts("worker")[0]


def test_a_killed_run_goes_on_from_what_only_its_workspace_holds(session, bench):
    done = finish(stored_run(session, "interrupted"))
    assert (states(done), bench.show(done, "half")) == ([("merged", 1)] * 3, "half\ntoday")


def test_a_plan_and_a_held_change_are_approved(session, bench):
    record = stored_run(session, "unapproved")
    approve(record, "tester", read_hash=summarise(record)["approval"]["hash"])
    assert states(finish(record)) == [("merged", 1)]
    approve(record := stored_run(session, "held"), "tester")
    assert bench.show(finish(record), "ci") == "ci"


def test_a_failed_run_is_retried_and_one_over_its_budget_gets_more(session, bench):
    (failed,) = summarise(stored_run(session, "failed"))["subtasks"]
    assert states(bench.command("retry", failed["id"])) == [("merged", 2)]
    done = bench.command("resume", stored_run(session, "over budget").run.id, "--budget", 5)
    assert (done["status"], done["cost_usd"]) == ("completed", 2)


def test_candidates_that_were_being_judged_are_not_made_again(session, bench):
    done = finish(stored_run(session, "judging"))
    assert bench.show(done, "candidate") in ("candidate-1", "candidate-2")
    assert bench.prompts("worker") == []


def test_a_subagent_completes_what_it_had_begun(session, bench):
    found = summarise(stored_run(session, "subagents"))
    tools.swarm_complete(session.acting_as("subagent"), found["subtasks"][0]["id"], "Done")
    done = tools.swarm_status(session, found["run"])
    assert (done["status"], done["verification"]) == ("completed", "verified")
