"""A backlog with the real gh, against a server that executes GitHub's schema."""

# ruff: noqa: F811

import json
import threading

from hive.tools import get_cell, hive_import
from swarm.backlog import pull_requests
from tests.support.github import issue
from tests.support.project import PATIENCE
from tests.swarm.bench import wait_until
from tests.swarm.test_backlog import WORK, outcomes, work
from tests.swarm.test_pull_requests import app, github  # noqa: F401
from tests.swarm.test_tracker import cell


def test_a_watching_backlog_stacks_revises_and_closes(bench, session, app):
    bench.agent(f"if says 'Say hello'; then echo hello > a; else {WORK}; fi", 'gates = ["true"]')
    a = cell(session, "a")
    b = cell(session, "b", depends_on=[a])
    running = bench.start("backlog", "--watch", "--pr", "--interval", "0.3")
    wait_until(lambda: len(app.pulls) == 2)
    lower, upper = app.pulls
    assert (lower.baseRefName, upper.baseRefName) == ("main", lower.headRefName)

    lower.review("maintainer", "Say hello", state="CHANGES_REQUESTED")
    wait_until(lambda: app.git("show", f"{lower.headRefName}:a") == "hello")
    wait_until(lambda: lower.said)  # the last thing that an update does
    lower.merge()
    wait_until(lambda: get_cell(session.store, a)["status"] == "closed")
    upper.close()
    wait_until(lambda: get_cell(session.store, b)["status"] == "blocked")
    running.terminate()
    assert outcomes(json.loads(running.communicate(timeout=PATIENCE)[0])) == {"a": "landed", "b": "stuck"}
    assert len(app.pulls) == 2


def test_a_pull_request_gets_a_full_look_only_when_it_has_changed(bench, project, session, app, monkeypatch):
    bench.agent(WORK, 'gates = ["true"]')
    cell(session, "a")
    work(project, pr=True, sync=False)
    looks = []
    monkeypatch.setattr(pull_requests, "follow_pull_request", lambda *_: looks.append(1) or "open")
    follower = pull_requests.PullRequestFollower(session.store.repo, threading.Event())
    follower.look(), follower.look()
    assert len(looks) == 1
    app.pulls[0].check("tests", "FAILURE")
    assert follower.look().faults == [] and len(looks) == 2


def test_github_and_not_the_association_says_who_has_write_access(bench, project, session, app):
    bench.agent(WORK)
    for number, login, association in ((1, "triager", "MEMBER"), (2, "maintainer", "CONTRIBUTOR")):
        app.issues.append(
            issue(
                number,
                title=login,
                author={"__typename": "User", "login": login},
                authorAssociation=association,
            )
        )
    hive_import(session, github=True)
    assert outcomes(work(project, sync=False)) == {"maintainer": "in_review", "triager": "waiting"}
