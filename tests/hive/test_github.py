"""Importing GitHub's issues, through the real gh and from its JSON."""

import json
import time
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.github import GitHub
from hive.times import iso_seconds
from hive.tools import hive_import
from tests.hive.clones import refused
from tests.support.github import HOST, Reply, issue, serve_github

DAY = "2025-03-01T10:00:00Z"
USER = {"__typename": "User", "login": "reporter"}


def address(number, repository="team/app"):
    return f"http://{HOST}/{repository}/issues/{number}"


@pytest.fixture
def issues():
    return []


@pytest.fixture
def github(hive, issues, monkeypatch, tmp_path):
    hive.git("remote", "add", "origin", f"http://{HOST}/team/app.git")
    with serve_github(monkeypatch, tmp_path / "github") as served:
        served.add_repository("team/app").issues = issues
        yield served


def test_issues_arrive_with_their_order_links_and_authors_and_again_without_duplicates(hive, github, issues):
    issues += [
        issue(1, state="CLOSED", stateReason="NOT_PLANNED", closedAt=DAY),
        issue(2, issueType={"name": "Feature"}),
        issue(3, parent={"url": address(2)}, blocked_by=[address(4), address(9, "other/lib")]),
        issue(4, ["kind/bug", "priority: high"], map(str, range(130)), authorAssociation="NONE"),
        issue(5, body="Blocked by #3 and #1. See also #7."),
        *map(issue, range(6, 61)),
    ]
    assert hive_import(hive.session, github=True)["created"] == 60
    assert hive.ready_ids() == ["gh-4", *(f"gh-{number}" for number in range(6, 61))]
    assert hive.show("gh-1")["close_reason"] == "not planned"
    assert (hive.show("gh-3")["parent_id"], hive.show("gh-5")["depends_on"]) == ("gh-2", ["gh-3", "gh-1"])
    fourth = hive.show("4")
    assert (fourth["issue_type"], fourth["priority"]) == ("bug", 1)
    assert fourth["extra"]["github"] == {
        "number": 4,
        "url": address(4),
        "repository": "team/app",
        "author": "reporter",
        "author_association": "NONE",
    }
    assert [note["text"] for note in hive.exported()["gh-4"]["comments"]] == list(map(str, range(130)))

    hive.update("gh-6", priority=0)
    issues[5] |= {"title": "Renamed", "state": "CLOSED", "updatedAt": iso_seconds(time.time() + 5)}
    again = hive_import(hive.session, repo="team/app")
    assert (again["created"], again["updated"], again["unchanged"]) == (0, 1, 59)
    assert [hive.show("gh-6")[name] for name in ("title", "status", "priority")] == ["Renamed", "closed", 0]


def test_a_failure_on_a_later_page_imports_nothing(hive, github, issues):
    issues += map(issue, range(1, 61))
    answers = iter([None, None, {"type": "RATE_LIMITED", "message": "API rate limit exceeded"}])
    github.refuse = lambda _: next(answers)
    assert "Try again later" in refused("unavailable", hive_import, hive.session, github=True)
    github.refuse = lambda _: None
    assert "Could not resolve" in refused("unavailable", hive_import, hive.session, repo="team/gone")
    assert hive.titles() == []


def test_a_rate_limit_says_when_it_ends_and_a_short_one_is_waited_out(hive, github):
    api, reset = GitHub(hive.project.root), int(time.time()) + 1800
    primary = {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}]}
    secondary = {"message": "You have exceeded a secondary rate limit."}

    def retry_at(reply):
        github.refuse, asked = (lambda _: reply), len(github.requests)
        with pytest.raises(Refusal, match="Try again later") as caught:
            api.repository("url")
        assert len(github.requests) == asked + 1
        return caught.value.details["retry_at"]

    start = time.time()
    assert retry_at(Reply(200, primary, {"x-ratelimit-remaining": 0, "x-ratelimit-reset": reset})) == reset
    assert retry_at(Reply(429, secondary, {"retry-after": 300})) >= start + 300
    assert retry_at(Reply(403, secondary, {"x-ratelimit-remaining": 9, "x-ratelimit-reset": 5})) >= start + 60
    replies = iter([Reply(403, secondary, {"retry-after": 0}), Reply(502, {"message": "Bad Gateway"}), None])
    github.refuse = lambda _: next(replies)
    assert api.repository("url")["url"] == api.url


def test_a_mutation_is_not_sent_twice_and_a_bad_login_is_named(hive, github):
    api = GitHub(hive.project.root)
    github.refuse = lambda _: Reply(502, {"message": "Bad Gateway"})
    refused("unavailable", api.mutate, "addComment", subjectId="N1", body="Hello")
    assert sum("addComment" in query for query in github.requests) == 1
    github.refuse = lambda _: Reply(401, {"message": "Bad credentials"})
    assert "gh auth status" in refused("unavailable", api.can_write, "someone")


def test_an_edited_comment_replaces_its_earlier_text(hive):
    def version(day, *texts):
        comments = [{"author": USER, "body": text, "createdAt": DAY} for text in texts]
        load(
            hive,
            {"number": 1, "title": "Crash", "updatedAt": f"2025-03-{day}T00:00:00Z", "comments": comments},
        )
        shown = [note["text"] for note in hive.show("gh-1")["comments"]]
        assert shown == [note["text"] for note in hive.exported()["gh-1"]["comments"]]
        return shown

    assert version(10, "Use v1", "Thanks") == ["Use v1", "Thanks"]
    assert version(12, "Use v2", "Thanks") == version(12, "Use v2", "Thanks") == ["Use v2", "Thanks"]
    assert version(10, "Use v1", "Thanks") == ["Use v2", "Thanks"]  # an older file
    assert version(14, "Use v1", "Thanks", "New") == ["Use v1", "Thanks", "New"]


def test_an_older_server_is_asked_only_for_the_fields_that_it_has(hive, github, issues):
    issues.append(issue(1))
    missing = {"message": "Field 'blockedBy' doesn't exist on type 'Issue'"}
    github.refuse = lambda query: "blockedBy" in query and missing
    assert hive_import(hive.session, github=True)["created"] == 1


def test_without_gh_the_refusal_says_what_to_do(hive, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "gh auth login" in refused("unavailable", hive_import, hive.session, github=True)


def load(hive, *documents, **options):
    path = Path(hive.project.root, "issues.json")
    path.write_text("".join(map(json.dumps, documents)))
    return hive_import(hive.session, path, **options)


def test_the_json_of_gh_issue_list_and_of_gh_api_fill_in_the_same_cells(hive):
    listed = {"number": 7, "title": "Crash", "state": "OPEN", "body": "Steps", "labels": [{"name": "bug"}]}
    assert load(hive, [listed | {"comments": [{"author": USER, "body": "Me too"}]}])["created"] == 1
    rest = {
        "number": 7,
        "title": "Crash",
        "state": "open",
        "url": "https://api.github.com/repos/team/app/issues/7",
        "html_url": "https://github.com/team/app/issues/7",
        "user": {"login": "reporter"},
        "author_association": "CONTRIBUTOR",
        "comments": 1,
        "updated_at": DAY,
    }
    pull_request = rest | {"number": 8, "pull_request": {"merged_at": None}}
    counts = load(hive, [rest], [pull_request])  # two pages, as `gh api --paginate` prints them
    assert (counts["updated"], counts["not_cells"]) == (1, 1)
    load(hive, {"number": 7, "title": "Crash at start"})
    cell = hive.show("gh-7")
    assert (cell["title"], cell["description"], cell["issue_type"]) == ("Crash at start", "Steps", "bug")
    assert cell["extra"]["github"]["author_association"] == "CONTRIBUTOR"
    assert cell["extra"]["github"]["url"] == rest["html_url"] and len(cell["comments"]) == 1


def test_another_repositorys_issues_do_not_overwrite_the_first_ones(hive):
    ours, theirs = (
        {"number": 1, "title": name, "url": address(1, name)} for name in ("team/app", "team/lib")
    )
    load(hive, [ours])
    assert "--prefix" in refused("conflict", load, hive, [theirs])
    assert "several repositories" in refused("invalid", load, hive, [ours, theirs])
    load(hive, [theirs], prefix="lib")
    assert load(hive, [theirs])["unchanged"] == 1
    assert {id: row["title"] for id, row in hive.exported().items()} == {
        "gh-1": "team/app",
        "lib-1": "team/lib",
    }
