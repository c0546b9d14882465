"""Pull requests, with the real gh and git against a server that executes GitHub's schema."""

import json
import threading

import pytest

from hive.errors import Refusal
from hive.session import open_session
from hive.tools import get_cell, hive_create, hive_import, hive_ready, hive_show, hive_sync, stackable
from swarm.api import following
from swarm.api.landing import swarm_land
from swarm.api.revision import prepare_revision
from swarm.api.status import swarm_status
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.landing.prerequisites import base_for
from swarm.records.record import Record
from tests.support.github import Reply, issue, serve_github
from tests.swarm.bench import finding, report, step

GATE = {"gates": ["true"]}
TEMPLATE = "## What does this do?\r\n<!-- Say.\r\n# Testing\r\n-->\r\n\r\n"
TEMPLATE += "## How was it tested?\r\n\r\n- [ ] I read the guide\r\n\r\nFixes #\r\n"


@pytest.fixture
def github(monkeypatch, tmp_path):
    with serve_github(monkeypatch, tmp_path / "github") as served:
        yield served


@pytest.fixture
def app(github, project):
    repository = github.add_repository("team/app")
    repository.permissions |= {"maintainer": "write", "triager": "read"}
    project.git("remote", "add", "origin", f"{repository.url}.git")
    project.git("push", "-qu", "origin", "main")
    return repository


def follow(session, summary):
    record = Record(session.store, summary["run"])
    if (state := following.follow_pull_request(record)) == "revising":
        drive(session.store, summary["run"])
    return state


def status(session, id):
    session.store.refresh()
    return get_cell(session.store, id)["status"]


def kinds(session, summary):
    return [event.kind for _, event in Record(session.store, summary["run"]).events()]


def test_from_an_issue_through_a_failed_check_and_a_review_to_a_closed_cell(
    bench, project, session, app, tmp_path
):
    project.commit({".github/PULL_REQUEST_TEMPLATE.md": TEMPLATE})
    project.git("push", "-q")
    app.issues.append(issue(1, title="Greet people", author={"__typename": "User", "login": "maintainer"}))
    hive_import(session, github=True)
    said = report(summary="Greets.", decided=["Plain text"], risks=["No accents"])
    bench.agent(
        f"if says 'Say hello'; then echo hello; elif says 'line 7'; then echo hi; else echo h; fi > a; {said}"
    )
    shown = project.swarm("orchestrate", "ralph", "gh-1", "--gate", "true", "--pr")
    (pull,), done = app.pulls, bench.status()
    assert f"Opened: {pull.url}" in shown.stdout and "Landed" not in shown.stdout + shown.stderr
    assert (pull.title, pull.baseRefName, status(session, "gh-1")) == ("Greet people", "main", "in_review")
    order = [
        "this do?",
        "Greets.",
        "<!-- Say",
        "tested?",
        "Verified at",
        "- [ ] I read",
        "Plain text",
        "No accents",
    ]
    assert sorted(order, key=pull.body.index) == order and "guide\n\nCloses #1\n" in pull.body

    pull.check("lint", None)
    pull.check(
        "tests", "FAILURE", "2030-01-01T00:00:00.1Z \x1b[31mwrong in line 7\n##[error]Exit 1\nCleaning up\n"
    )
    assert follow(session, done) == "open"  # one revision will take all failures
    pull.check("lint", "SUCCESS")
    assert bench.command("follow")["pull_request"] == {"url": pull.url, "state": "open", "revisions": 1}
    assert (
        "\n> wrong in line 7\n" in bench.prompts("worker")[-1]
        and "Cleaning" not in bench.prompts("worker")[-1]
    )
    assert app.git("show", f"{pull.headRefName}:a") == "hi"

    pull.check("tests", "SUCCESS")
    pull.review("maintainer", state="CHANGES_REQUESTED", on_lines=[("a", 1, "Say hello")])
    assert (follow(session, done), follow(session, done)) == ("revising", "open")
    assert "maintainer wrote on a:1" in bench.prompts("worker")[-1]
    assert (app.git("show", f"{pull.headRefName}:a"), len(pull.said), len(app.pulls)) == ("hello", 2, 1)

    hive_sync(session)
    assert (pull.state, status(session, "gh-1")) == ("OPEN", "in_review")
    pull.merge()
    teammate = project.clone(tmp_path / "teammate")
    teammate.git("remote", "set-url", "origin", f"{app.url}.git")
    with open_session(teammate.root) as theirs:
        hive_sync(theirs)
        assert pull.url in get_cell(theirs.store, "gh-1")["close_reason"]
    done = swarm_status(session)
    assert (done["landed"], done["pull_request"]["state"], status(session, "gh-1")) == (
        "main",
        "merged",
        "closed",
    )
    assert {"checks failed", "checks passed", "landed"} <= set(kinds(session, done))
    assert bench.command("purge")["purged"] == [done["run"]]


def test_only_people_with_write_access_are_heard_and_only_so_often(bench, session, app):
    bench.agent("echo x >> a", config="pr_revisions = 1")
    done = bench.run(task="Write a", pattern="ralph", pr=True, **GATE)
    (pull,) = app.pulls
    for number in range(55):
        pull.comment("stranger", f"IGNORED {number}")
        pull.review("triager", "IGNORED", "CHANGES_REQUESTED", on_lines=[("a", 1, "IGNORED")])
    pull.comment("helper[bot]", "IGNORED")
    pull.review("maintainer", "IGNORED", "PENDING", on_lines=[("a", 1, "IGNORED")])
    pull.review("maintainer", "IGNORED", "APPROVED", on_lines=[("a", 1, "IGNORED")], is_resolved=True)
    assert follow(session, done) == "open"

    app.permissions["owner"] = "admin"
    pull.comment("owner", "> IGNORED 3\n\nNo. Add a line.<!-- IGNORED -->")
    pull.review("maintainer", on_lines=[("a", None, "Keep it short")])
    assert follow(session, done) == "revising"
    prompt = bench.prompts("worker")[-1]
    assert "Add a line" in prompt and "Keep it short" in prompt and "IGNORED" not in prompt

    pull.comment("maintainer", "One more")
    assert (follow(session, done), follow(session, done)) == ("stuck", "stuck")
    assert "pr_revisions" in bench.status()["pull_request"]["stuck"]
    assert (kinds(session, done).count("needs person"), len(bench.prompts("worker"))) == (1, 2)


def test_a_dependant_is_stacked_and_leaves_the_stack_after_a_squash(bench, project, session, app):
    bench.agent('echo "$SWARM_TITLE" > a')
    first = hive_create(session, "First")["id"]
    second = hive_create(session, "Second", depends_on=[first])["id"]
    bench.run(task=first, pattern="ralph", pr=True, **GATE)
    assert (hive_ready(session)["cells"], [cell["id"] for cell in stackable(session.store)]) == ([], [second])
    with pytest.raises(Refusal, match="has not landed"):
        base_for(session.store, second, pr=False)
    done = bench.run(task=second, pattern="ralph", pr=True, **GATE)
    lower, upper = app.pulls
    assert upper.baseRefName == lower.headRefName and f"builds on #{lower.number}" in upper.body

    project.commit({"other": ""})
    project.git("push", "-q")
    lower.merge()
    assert follow(session, done) == "open"
    assert (upper.baseRefName, status(session, first), status(session, second)) == (
        "main",
        "closed",
        "in_review",
    )
    assert (
        app.git("diff", "--name-only", f"main...{upper.headRefName}") == "a" and "builds on" not in upper.body
    )
    upper.merge()
    assert (follow(session, done), app.git("show", "main:a")) == ("merged", "Second")

    third = hive_create(session, "Third", depends_on=[second])["id"]
    with pytest.raises(Refusal, match="Pull or merge"):
        bench.run(task=third, pattern="ralph", **GATE)
    assert base_for(session.store, third, pr=True) == app.git("rev-parse", "main")


def test_a_merge_into_the_pull_request_below_is_no_landing(bench, project, session, app):
    below = bench.run(step("a", "touch a"), pr=True)
    above = bench.run(step("b", "touch b"), pr=True, base=project.git("rev-parse", below["branch"]))
    lower, upper = app.pulls
    upper.merge()
    hive_sync(session)
    assert status(session, above["epic_id"]) == "in_review"
    lower.close()
    hive_sync(session)
    for done in (below, above):
        cell = hive_show(session, done["epic_id"])
        assert cell["status"] == "open" and f"{lower.url} was closed" in cell["comments"][-1]["text"]
    assert follow(session, below) == "closed" and "rejected" in kinds(session, below)
    bench.resume()
    assert len(app.pulls) == 2


def test_a_preview_changes_nothing_and_a_second_call_keeps_a_persons_edit(bench, project, session, app):
    project.git("switch", "-qc", "feature")
    project.commit({"mine": ""})
    bench.agent("echo x >> a")
    done = bench.run(task="Write a", pattern="ralph", **GATE)
    shown = project.swarm("orchestrate", "land", "--pr", "--dry-run").stdout
    assert f"push feature and {done['branch']} to origin" in shown
    assert (app.git("branch", "--format=%(refname:short)"), app.pulls) == ("main", [])

    swarm_land(session, pr=True)
    (pull,) = app.pulls
    assert pull.baseRefName == "feature" and pull.body in shown
    pull.body += "A person's note"
    assert swarm_land(session, pr=True)["pull_request"]["url"] == pull.url and pull.said == []

    tree = app.git("rev-parse", "main^{tree}")
    theirs = app.git("commit-tree", tree, "-p", pull.headRefOid, "-m", "A reviewer's own commit")
    app.git("update-ref", f"refs/heads/{pull.headRefName}", theirs)
    pull.comment("maintainer", "Bring a back")
    assert follow(session, done) == "revising"
    assert app.git("rev-parse", f"{pull.headRefName}^") == theirs and pull.body.endswith("A person's note")


def test_a_fork_and_unpushed_commits(bench, project, session, github, app):
    del app.permissions["me"]
    with pytest.raises(Refusal, match="gh repo fork"):
        bench.run(step("a", "touch a"), pr=True)
    fork = github.add_repository("me/app")
    project.git("remote", "rename", "origin", "upstream")
    project.git("remote", "add", "origin", f"{fork.url}.git")
    project.commit({"mine": ""})
    bench.agent("echo x >> a")
    done = bench.run(task="Write a", pattern="ralph", pr=True, **GATE)
    (pull,) = app.pulls
    assert pull.source is fork and "includes 1 earlier commit" in pull.body
    assert app.git("ls-tree", "--name-only", "main") == "README.md"
    pull.comment("stranger", "Nobody can vouch for this")
    assert follow(session, done) == "open"
    pull.review("maintainer", "More, please")
    assert (follow(session, done), fork.git("show", f"{done['branch']}:a")) == ("revising", "x\nx")


def test_no_secret_or_finding_is_pushed_or_posted(bench, project, session, app):
    secret = "q7Vx2LmP9zRt4KwB8nYc"
    project.commit({".env": f"API_TOKEN={secret}\n"})
    said = report(summary="Fixes #9 for @team/all <!-- in `a<b`", risks=[f"{project.root.home()}/notes"])
    fix = report(summary="Closed the HOLE", subject="Close the HOLE", risks=["Another HOLE"])
    bench.agent(
        f"if says HOLE; then echo 2 > a; {fix}; else echo 1 > a; {said}; fi",
        reviewer=f"grep -q 2 a && {finding('A small HOLE', severity='minor')} || {finding('A HOLE')}",
    )
    done = bench.run(step("a"), pr=True, **GATE)
    assert ".env holds API_TOKEN" in done["reason"] and secret not in json.dumps(done)
    assert app.git("branch", "--format=%(refname:short)") == "main"

    project.git("reset", "-q", "--hard", "origin/main")
    done = bench.run(step("a"), pr=True, **GATE)
    (pull,) = app.pulls
    assert app.git("show", f"{done['branch']}:a") == "2" and done["findings"]
    assert "HOLE" not in pull.body + app.git("log", done["branch"])
    assert "Fixes `#9` for `@team/all` \\<!-- in `a<b`" in pull.body
    assert str(project.root.home()) not in pull.body


def test_what_github_refuses_can_be_tried_again(bench, session, github, app, monkeypatch):
    github.refuse = lambda query: "createPullRequest" in query and Reply(502, {"message": "Bad Gateway"})
    done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a")), "--pr", code=1)
    assert "is pushed, but" in done["reason"] and "--pr" in done["next"]
    github.refuse = lambda _: None
    assert "is pushed" not in swarm_land(session, pr=True).get("reason", "")

    github.refuse = lambda _: Reply(403, {"message": "API rate limit exceeded"})
    assert "could not be checked" in hive_sync(session)["warnings"][0]
    assert "could not be checked" in swarm_status(session)["warnings"][-1]
    waits, stop = [], threading.Event()
    monkeypatch.setattr(stop, "wait", waits.append)
    looks = following.looks(Record(session.store, done["run"]), stop, watch=True)
    assert next(looks) == "open"
    github.refuse = lambda _: None
    app.pulls[0].merge(squash=False)
    assert (list(looks), len(waits), status(session, done["epic_id"])) == (["merged"], 1, "closed")


def push_to(pull, tmp_path, files):
    clone = pull.source.project.clone(tmp_path / "reviewer", "--branch", pull.headRefName)
    commit = clone.commit(files)
    clone.git("push", "-q")
    return commit


def test_a_revision_meets_a_reviewers_commit_and_one_after_the_merge_gets_a_new_pull_request(
    bench, session, app, tmp_path
):
    def revise():
        prepare_revision(Record(session.store, done["run"]), "Tester", "More")
        return summarise(drive(session.store, done["run"]))

    bench.agent("echo x >> a")
    done = bench.run(task="Write a", pattern="ralph", pr=True, **GATE)
    (first,) = app.pulls
    push_to(first, tmp_path, {"theirs": ""})
    assert "orchestrate follow" in revise()["reason"]
    assert follow(session, done) == "open"
    assert app.git("ls-tree", "--name-only", first.headRefName).split() == ["README.md", "a", "theirs"]

    first.merge()
    assert revise()["pull_request"]["url"] == app.pulls[1].url
    assert app.git("diff", "--numstat", f"main...{first.headRefName}") == "1\t0\ta"


def test_commits_of_others_pass_the_gates_before_a_pull_request_leaves_its_stack(
    bench, project, session, app, tmp_path
):
    below = bench.run(step("a", "touch a"), pr=True, **GATE)
    done = bench.run(step("b", "touch b"), pr=True, base=project.git("rev-parse", below["branch"]), **GATE)
    lower, upper = app.pulls
    theirs = push_to(upper, tmp_path, {"theirs": ""})
    lower.merge(squash=False)
    assert (follow(session, done), follow(session, done)) == ("revising", "open")
    assert (upper.baseRefName, upper.headRefOid) == ("main", theirs)
    assert f"Verified at {theirs[:10]}" in upper.body
