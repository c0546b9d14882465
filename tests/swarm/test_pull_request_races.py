"""A person merges or closes a pull request while Hiveswarm is at work on it."""

# ruff: noqa: F811

import threading

import pytest

from hive.errors import Refusal
from swarm.api.following import follow_pull_request
from swarm.api.landing import swarm_land
from swarm.api.status import swarm_status
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.landing import catching_up, pushing
from swarm.records.record import Record
from tests.support.github import Reply
from tests.swarm.bench import step
from tests.swarm.test_pull_requests import GATE, app, follow, github, kinds, push_to, status  # noqa: F401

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


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_close_that_is_noticed_during_a_revision_holds(bench, session, app, reviewed, is_interrupted):
    assert follow_pull_request(Record(session.store, reviewed["run"])) == "revising"
    if is_interrupted:
        stop = threading.Event()
        stop.set()
        drive(session.store, reviewed["run"], stop)
    app.pulls[0].close()
    swarm_status(session)
    done = bench.resume() if is_interrupted else summarise(drive(session.store, reviewed["run"]))
    assert (done["status"], len(app.pulls), status(session, done["epic_id"])) == ("completed", 1, "open")


def test_a_revision_goes_on_from_a_persons_commit_that_was_merged_meanwhile(session, app, reviewed, tmp_path):
    assert follow_pull_request(Record(session.store, reviewed["run"])) == "revising"
    push_to(app.pulls[0], tmp_path, {"theirs": ""})
    app.pulls[0].merge()
    drive(session.store, reviewed["run"])
    assert changes(app, app.pulls[1]) == "1\t0\ta"


def test_a_revision_that_was_pushed_and_not_recorded_lands_with_the_merge(
    bench, session, github, app, reviewed
):
    github.refuse = lambda query: "addComment" in query and Reply(502, {"message": "Bad Gateway"})
    follow(session, reviewed)
    app.pulls[0].merge()
    with pytest.raises(Refusal, match="nothing more"):
        swarm_land(session, pr=True)
    assert (len(app.pulls), bench.status()["landed"]) == (1, "main")
