"""A person merges or closes a pull request while Hiveswarm is at work on it, or on the one above it."""

# ruff: noqa: F811

import pytest

from hive.tools import hive_sync
from swarm.api.landing import swarm_land
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.landing import catching_up, landing, pushing
from tests.swarm.bench import step
from tests.swarm.test_backlog import WORK, work
from tests.swarm.test_pull_requests import GATE, app, follow, github, kinds, status  # noqa: F401
from tests.swarm.test_tracker import cell

MOMENTS = {"gates": (catching_up, "gated_merge"), "push": (pushing, "push")}


def once_before(monkeypatch, module, name, action):
    """Let a person act just before the next call of this function."""
    function = getattr(module, name)

    def interrupted(*args, **options):
        monkeypatch.setattr(module, name, function)
        action()
        return function(*args, **options)

    monkeypatch.setattr(module, name, interrupted)


def changes(app, pull):
    return app.git("diff", "--numstat", f"{pull.baseRefName}...{pull.headRefName}")


@pytest.fixture
def stack(bench, project, app):
    """The upper one's run. The lower one is squashed, and GitHub has pointed the upper one at main."""
    below = bench.run(step("a", "touch a"), pr=True, **GATE)
    done = bench.run(step("b", "touch b"), pr=True, base=project.git("rev-parse", below["branch"]), **GATE)
    app.pulls[0].merge()
    app.pulls[1].baseRefName = "main"
    return done


@pytest.fixture
def reviewed(bench, app):
    bench.agent("echo x >> a")
    done = bench.run(task="Write a", pattern="ralph", pr=True, **GATE)
    app.pulls[0].review("maintainer", "More", state="CHANGES_REQUESTED")
    return done


@pytest.fixture
def dependant(bench, session, app):
    """A run that has started on an open pull request, and will change the same line."""
    bench.agent('echo "$SWARM_TITLE" > a')
    first = cell(session, "first")
    bench.run(task=first, pattern="ralph", pr=True, **GATE)
    second = cell(session, "second", depends_on=[first])
    return create_run(session.store, Request(task=second, pattern="ralph", pr=True, **GATE)).run.id


@pytest.mark.parametrize("moment", MOMENTS)
def test_one_that_is_closed_as_it_leaves_its_stack_stays_closed(session, app, stack, monkeypatch, moment):
    once_before(monkeypatch, *MOMENTS[moment], app.pulls[1].close)
    assert (follow(session, stack), len(app.pulls), status(session, stack["epic_id"])) == (
        "closed",
        2,
        "open",
    )
    assert "needs person" not in kinds(session, stack)


@pytest.mark.parametrize("moment", MOMENTS)
def test_one_that_is_merged_as_it_leaves_its_stack_has_landed(
    bench, session, app, stack, monkeypatch, moment
):
    once_before(monkeypatch, *MOMENTS[moment], app.pulls[1].merge)
    assert (follow(session, stack), len(app.pulls), bench.status()["landed"]) == ("merged", 2, "main")
    assert "needs person" not in kinds(session, stack)


def test_only_a_person_opens_another_after_a_close_during_a_revision(session, app, reviewed, monkeypatch):
    once_before(monkeypatch, pushing, "push", app.pulls[0].close)
    assert [follow(session, reviewed), follow(session, reviewed)] == ["revising", "closed"]
    assert (len(app.pulls), status(session, reviewed["epic_id"])) == (1, "open")
    assert "needs person" not in kinds(session, reviewed)

    assert swarm_land(session, pr=True)["pull_request"]["url"] == app.pulls[1].url
    app.pulls[1].close()  # and nothing has noticed that yet
    assert swarm_land(session, pr=True)["pull_request"]["url"] == app.pulls[2].url


def test_a_revision_that_misses_the_merge_shows_only_what_is_new(session, app, reviewed, monkeypatch):
    once_before(monkeypatch, pushing, "push", app.pulls[0].merge)
    assert [follow(session, reviewed), follow(session, reviewed)] == ["revising", "open"]
    assert changes(app, app.pulls[1]) == "1\t0\ta"


def test_a_revision_that_just_makes_the_merge_needs_no_other_pull_request(
    session, app, reviewed, monkeypatch
):
    push = pushing.push
    monkeypatch.setattr(pushing, "push", lambda *args: (push(*args), app.pulls[0].merge()))
    assert [follow(session, reviewed), follow(session, reviewed)] == ["revising", "merged"]
    assert (len(app.pulls), status(session, reviewed["epic_id"])) == (1, "closed")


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


def test_work_that_was_turned_down_is_not_proposed_again_under_its_dependant(session, app, dependant):
    app.pulls[0].close()
    hive_sync(session)
    done = summarise(drive(session.store, dependant))
    assert f"{app.pulls[0].url} was closed" in done["reason"] and len(app.pulls) == 1


def test_a_backlog_puts_back_a_cell_whose_stack_was_closed(bench, project, session, app, monkeypatch):
    bench.agent(WORK, 'gates = ["true"]')
    first = cell(session, "a")
    work(project, pr=True, sync=False)
    second = cell(session, "b", depends_on=[first])
    once_before(monkeypatch, landing, "land", app.pulls[0].close)
    work(project, pr=True, sync=False)
    assert (len(app.pulls), status(session, first), status(session, second)) == (1, "blocked", "open")
    assert bench.read("worked").split() == ["a", "b"]


def test_a_persons_commit_between_two_pull_requests_survives_the_squash(bench, project, session, app):
    below = bench.run(step("a", "touch a"), pr=True, **GATE)
    project.git("switch", "-q", "--detach", below["branch"])
    mine = project.commit({"mine": ""})
    project.git("switch", "-q", "main")
    done = bench.run(step("b", "touch b"), pr=True, base=mine, **GATE)
    app.pulls[0].merge()
    assert follow(session, done) == "open"
    assert changes(app, app.pulls[1]).split() == ["0", "0", "b", "0", "0", "mine"]
