"""What becomes of a run when the pull request that it started from is merged, closed or rewritten."""

# ruff: noqa: F811

import pytest

from hive.errors import Refusal
from hive.tools import get_cell, hive_close, hive_sync
from swarm.api.landing import swarm_land
from swarm.api.revision import prepare_revision
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.landing import landing
from swarm.records.record import Record
from tests.swarm.bench import step
from tests.swarm.test_backlog import WORK, work
from tests.swarm.test_pull_request_races import changes, once_before
from tests.swarm.test_pull_requests import GATE, app, follow, github, status  # noqa: F401
from tests.swarm.test_tracker import cell


@pytest.fixture
def below(bench, project, app):
    """A run with an open pull request, whose `head` another run can start from."""
    done = bench.run(step("a", "echo a > a"), pr=True, **GATE)
    return done | {"head": project.git("rev-parse", done["branch"])}


@pytest.fixture
def dependant(bench, session, app):
    """A run that has started on an open pull request, and will change the same line."""
    bench.agent('echo "$SWARM_TITLE" > a')
    first = cell(session, "first")
    bench.run(task=first, pattern="ralph", pr=True, **GATE)
    second = cell(session, "second", depends_on=[first])
    return create_run(session.store, Request(task=second, pattern="ralph", pr=True, **GATE)).run.id


@pytest.mark.parametrize("is_noticed", [True, False])
def test_a_dependant_leaves_a_stack_that_was_squashed_while_it_worked(session, app, dependant, is_noticed):
    app.pulls[0].merge()
    if is_noticed:
        hive_sync(session)
    done = summarise(drive(session.store, dependant))
    upper = app.pulls[1]
    assert (upper.baseRefName, changes(app, upper)) == ("main", "1\t1\ta")
    assert "stacked_on" not in done["pull_request"] and "earlier commit" not in upper.body


def test_a_dependant_that_conflicts_after_the_squash_gets_its_pull_request(project, session, app, dependant):
    app.pulls[0].merge()
    project.git("pull", "-q")
    project.commit({"a": "mine\n"})
    project.git("push", "-q")
    done = summarise(drive(session.store, dependant))
    assert (app.pulls[1].baseRefName, follow(session, done)) == ("main", "stuck")


@pytest.mark.parametrize("then", ["nothing", "dropped", "done again"])
def test_work_that_was_turned_down_is_not_proposed_again_under_its_dependant(
    bench, session, app, dependant, then
):
    (first,) = get_cell(session.store, Record(session.store, dependant).run.cell)["depends_on"]
    app.pulls[0].close()
    hive_sync(session)
    if then == "dropped":
        hive_close(session, first, "Not wanted")
    elif then == "done again":
        bench.run(task=first, pattern="ralph", pr=True, **GATE)
    done = summarise(drive(session.store, dependant))
    assert f"{app.pulls[0].url} was closed" in done["reason"] and "pull_request" not in done


def test_a_backlog_puts_back_a_cell_whose_stack_was_closed(bench, project, session, app, monkeypatch):
    bench.agent(WORK, 'gates = ["true"]')
    first = cell(session, "a")
    work(project, pr=True, sync=False)
    second = cell(session, "b", depends_on=[first])
    once_before(monkeypatch, landing, "land", app.pulls[0].close)
    work(project, pr=True, sync=False)
    assert (len(app.pulls), status(session, first), status(session, second)) == (1, "blocked", "open")
    assert bench.read("worked").split() == ["a", "b"]


def test_a_persons_commit_between_two_pull_requests_survives_the_squash(bench, project, session, app, below):
    project.git("switch", "-q", "--detach", below["head"])
    mine = project.commit({"mine": ""})
    project.git("switch", "-q", "main")
    done = bench.run(step("b", "touch b"), pr=True, base=mine, **GATE)
    app.pulls[0].merge()
    assert follow(session, done) == "open"
    assert changes(app, app.pulls[1]).split() == ["0", "0", "b", "0", "0", "mine"]


def test_it_leaves_a_stack_that_was_rebased_and_then_squashed(bench, project, session, app, below):
    done = bench.run(step("b", "echo b > b"), pr=True, base=below["head"], **GATE)
    project.commit({"other": ""})
    project.git("push", "-q")
    tree = app.git("merge-tree", "--write-tree", "main", below["branch"])
    app.git(
        "update-ref", f"refs/heads/{below['branch']}", app.git("commit-tree", tree, "-p", "main", "-m", "a")
    )
    app.pulls[0].merge()
    assert (follow(session, done), changes(app, app.pulls[1])) == ("open", "1\t0\tb")
    assert "stacked_on" not in bench.status()["pull_request"]


def test_above_a_closed_one_it_keeps_its_place_until_another_is_merged_instead(bench, session, app, below):
    bench.agent("echo x >> b")
    done = bench.run(task="Write b", pattern="ralph", pr=True, base=below["head"], **GATE)
    app.pulls[0].close()
    hive_sync(session)
    prepare_revision(Record(session.store, done["run"]), "Tester", "More")
    drive(session.store, done["run"])
    assert (follow(session, done), changes(app, app.pulls[1])) == ("stuck", "2\t0\tb")

    swarm_land(session, run=below["run"], pr=True)
    app.pulls[2].merge()
    assert (follow(session, done), app.pulls[1].baseRefName) == ("open", "main")
    assert changes(app, app.pulls[1]) == "2\t0\tb"


def test_a_preview_above_a_closed_one_is_refused_and_moves_no_cell(bench, session, app, below):
    bench.run(step("b", "touch b"), base=below["head"], **GATE)
    app.pulls[0].close()
    with pytest.raises(Refusal, match="given up"):
        swarm_land(session, pr=True, dry_run=True)
    assert status(session, below["epic_id"]) == "in_review"
    with pytest.raises(Refusal, match="given up"):
        swarm_land(session, pr=True)


def test_an_unverified_result_leaves_a_squashed_stack_too(bench, session, app, below):
    bench.run(step("b", "echo b > b"), base=below["head"], gates=["false"])
    app.pulls[0].merge()
    swarm_land(session, pr=True, unverified=True, partial=True)
    assert changes(app, app.pulls[1]) == "1\t0\tb" and "Verified at" not in app.pulls[1].body
