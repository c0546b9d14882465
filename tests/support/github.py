"""GitHub on loopback: git over HTTP, two REST resources, and the GraphQL API.

Each query runs against the published schema, so a wrong one fails.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from tests.support.clients import BIN
from tests.support.project import Project

SCHEMA = BIN.parent / "@octokit/graphql-schema/schema.graphql"
HOST = "github.localhost"  # the one host that gh calls over plain HTTP
MAX_PAGE = 100
VIEWER = "me"


class Reply(NamedTuple):
    status: int
    body: object
    headers: dict = {}  # noqa: RUF012


@cache
def _schema():
    from graphql import build_ast_schema, parse

    return build_ast_schema(parse(SCHEMA.read_text(encoding="utf-8"), no_location=True), assume_valid=True)


def connection(nodes):
    """A field that pages through these nodes."""

    def resolve(_info, first=None, last=None, after=None, **_order):
        assert 1 <= (first or last) <= MAX_PAGE
        start = max(len(nodes) - last, 0) if last else int(after or 0)
        end = start + (first or last)
        page = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[start:end], "totalCount": len(nodes), "pageInfo": page}

    return resolve


class PullRequest:
    """Its attributes in camel case are the schema's fields. Its methods are what people do on GitHub."""

    def __init__(self, repository, source, head, base, title, body):
        self.repository, self.source, self.github = repository, source, repository.github
        self.headRefName, self.baseRefName, self.title, self.body = head, base, title, body
        self.number = len(repository.issues) + len(repository.pulls) + 1
        self.url = f"{repository.url}/pull/{self.number}"
        self.state, self.mergeable, self.mergedAt, self.mergeCommit = "OPEN", "MERGEABLE", None, None
        self.headRepository, self._last_head = {"nameWithOwner": source.name}, None
        self.said, self._reviews, self._threads, self._checks = [], [], [], {}
        self.comments, self.reviews = connection(self.said), connection(self._reviews)
        self.reviewThreads = connection(self._threads)
        self.id = self.github.add_node("PullRequest", self)

    @property
    def headRefOid(self):
        return self._last_head or self.source.git("rev-parse", self.headRefName)

    @property
    def commits(self):
        checks = self._checks.get(self.headRefOid, [])
        is_green = all(check["conclusion"] == "SUCCESS" for check in checks)
        rollup = {"state": "SUCCESS" if is_green else "FAILURE", "contexts": connection(checks)}
        rollup["id"] = self.github.add_node("StatusCheckRollup", rollup)
        return connection([{"commit": {"statusCheckRollup": rollup if checks else None}}])

    def check(self, name, conclusion, log=""):
        """A job of GitHub Actions on the head. With no conclusion, it is still running."""
        job = next(self.github.ids)
        self.repository.logs[job] = log
        check = {"__typename": "CheckRun", "name": name, "conclusion": conclusion, "databaseId": job}
        check |= {"status": "COMPLETED" if conclusion else "IN_PROGRESS"}
        earlier = [each for each in self._checks.get(self.headRefOid, []) if each["name"] != name]
        self._checks[self.headRefOid] = [
            *earlier,
            check | {"checkSuite": {"app": {"slug": "github-actions"}}},
        ]

    def _written(self, login, body, **more):
        kind = "Bot" if login.endswith("[bot]") else "User"
        author = {"__typename": kind, "login": login.removesuffix("[bot]")}
        facts = {"id": f"C{next(self.github.ids)}", "isMinimized": False, "viewerDidAuthor": login == VIEWER}
        return facts | {"author": author, "body": body} | more

    def comment(self, login, body):
        self.said.append(self._written(login, body))

    def review(self, login, body="", state="COMMENTED", on_lines=(), is_resolved=False):
        can_push = self.repository.permissions.get(login) in ("write", "admin")
        review = self._written(login, body, state=state, authorCanPushToRepository=can_push)
        self._reviews.append(review)
        for path, line, text in on_lines:
            shown = "PENDING" if state == "PENDING" else "SUBMITTED"
            comments = connection([self._written(login, text, state=shown, pullRequestReview=review)])
            thread = {"isResolved": is_resolved, "path": path, "line": line, "comments": comments}
            self._threads.append(thread | {"id": self.github.add_node("PullRequestReviewThread", thread)})

    def close(self):
        self.state, self._last_head = "CLOSED", self.headRefOid

    def merge(self, *, squash=True):
        git, base, head = self.repository.git, self.baseRefName, self.headRefOid
        git("fetch", "-q", str(self.source.project.root), self.headRefName)
        tree = git("merge-tree", "--write-tree", base, head)
        parents = ["-p", base] if squash else ["-p", base, "-p", head]
        commit = git("commit-tree", tree, *parents, "-m", f"{self.title} (#{self.number})")
        git("update-ref", f"refs/heads/{base}", commit)
        self.state, self._last_head, self.mergeCommit = "MERGED", head, {"oid": commit}
        self.mergedAt = f"2030-01-01T00:00:00.{next(self.github.ids):06}Z"


class Repository:
    def __init__(self, github, name, project):
        self.github, self.name, self.project, self.git = github, name, project, project.git
        self.url = f"http://{HOST}/{name}"
        self.permissions = {VIEWER: "write"}  # by login
        self.issues, self.pulls, self.logs = [], [], {}

    def fields(self):
        return {
            "id": self.name,
            "url": self.url,
            "nameWithOwner": self.name,
            "viewerPermission": self.permissions.get(VIEWER, "read").upper(),
            "defaultBranchRef": {"name": "main"},
            "issues": connection(
                [each | {"id": self.github.add_node("Issue", each)} for each in self.issues]
            ),
            "pullRequest": self._pull,
            "pullRequests": self._pulls,
        }

    def _pull(self, _info, number):
        if found := [pull for pull in self.pulls if pull.number == number]:
            return found[0]
        raise LookupError(f"Could not resolve to a PullRequest with the number of {number}.")

    def _pulls(self, info, headRefName, **page):
        return connection([pull for pull in self.pulls if pull.headRefName == headRefName])(info, **page)

    def open(self, head, base, title, body):
        owner, _, branch = head.rpartition(":")
        source = self.github.repositories[f"{owner}/{self.name.partition('/')[2]}"] if owner else self
        if not (source.git("branch", "--list", branch) and self.git("branch", "--list", base)):
            raise ValueError("Head sha can't be blank, Base sha can't be blank")
        if any((pull.headRefName, pull.state) == (branch, "OPEN") for pull in self.pulls):
            raise ValueError(f"A pull request already exists for {head}.")
        if len(body) > 65_536:
            raise ValueError("Body is too long (maximum is 65536 characters)")
        self.pulls.append(PullRequest(self, source, branch, base, title, body))
        return self.pulls[-1]


class GitHub:
    """It has no mutation that merges, so a client that tried would fail."""

    def __init__(self, folder):
        self.folder, self.ids = folder, itertools.count(1)
        self.repositories = {}  # by OWNER/NAME
        self.refuse = lambda request: None  # may return a GraphQL error, or a Reply, for a query or a path
        self.requests = []
        self._nodes = {}

    def add_repository(self, name):
        project = Project.create(self.folder / f"{name}.git", "--bare")
        self.repositories[name] = Repository(self, name, project)
        return self.repositories[name]

    def add_node(self, kind, node):
        id = f"N{next(self.ids)}"
        self._nodes[id] = node
        if isinstance(node, dict):
            node["__typename"] = kind
        else:
            setattr(node, f"_{kind}__typename", kind)  # where graphql-core looks
        return id

    def answer(self, path, body):
        request = json.loads(body) if path == "/graphql" else {"query": path}
        self.requests.append(request["query"])
        if error := self.refuse(request["query"]):
            return error if isinstance(error, Reply) else Reply(200, {"errors": [error]})
        return Reply(200, self._graphql(request)) if path == "/graphql" else self._rest(path)

    def _graphql(self, request):
        from graphql import graphql_sync

        root = {
            "repository": self._repository,
            "node": lambda _, id: self._nodes[id],
            "createPullRequest": self._create,
            "updatePullRequest": lambda _, input: (
                vars(self._nodes[input.pop("pullRequestId")]).update(input) or {}
            ),
            "addComment": lambda _, input: (
                self._nodes[input["subjectId"]].comment(VIEWER, input["body"]) or {}
            ),
        }
        variables = request.get("variables")
        return graphql_sync(_schema(), request["query"], root, variable_values=variables).formatted

    def _repository(self, _info, owner, name, **_options):
        if f"{owner}/{name}" not in self.repositories:
            raise LookupError(f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return self.repositories[f"{owner}/{name}"].fields()

    def _create(self, _info, input):
        given = [input[key] for key in ("headRefName", "baseRefName", "title", "body")]
        return {"pullRequest": self.repositories[input["repositoryId"]].open(*given)}

    def _rest(self, path):
        if found := re.fullmatch(r"/repos/(.+)/collaborators/(.+)/permission", path):
            permissions = self.repositories[found[1]].permissions
            if permissions.get(VIEWER) not in ("write", "admin"):
                return Reply(403, {"message": "Must have push access to view collaborator permission."})
            return Reply(200, {"permission": permissions.get(found[2], "read")})
        if found := re.fullmatch(r"/repos/(.+)/actions/jobs/(\d+)/logs", path):
            return Reply(302, b"", {"Location": f"http://api.{HOST}/logs/{found[1]}/{found[2]}"})
        if found := re.fullmatch(r"/logs/(.+)/(\d+)", path):
            return Reply(200, self.repositories[found[1]].logs[int(found[2])].encode())
        return Reply(404, {"message": "Not Found"})

    def serve_git(self, method, address, headers, body):
        name = address.path.lstrip("/").partition(".git/")[0]
        may_push = self.repositories[name].permissions.get(VIEWER) in ("write", "admin")
        if "git-receive-pack" in address.geturl() and not may_push:
            return Reply(403, b"Permission denied")
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": VIEWER,
            "REQUEST_METHOD": method,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | variables, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        return Reply(200, content, dict(line.split(": ") for line in head.decode().splitlines()))


@contextmanager
def serve_github(monkeypatch, folder):
    """Send every request of gh, and of git for this host, to a new server."""
    if not (shutil.which("gh") and SCHEMA.exists()) and not os.environ.get("CI"):
        pytest.skip("gh or GitHub's schema is missing: install gh and run `make clients`")
    github = GitHub(folder)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            address, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                body += self.rfile.read(size + 2)[:-2]
            if ".git/" in address.path:
                reply = github.serve_git(self.command, address, self.headers, body)
            else:
                reply = github.answer(address.path, body)
            is_json = not isinstance(reply.body, bytes)
            content = json.dumps(reply.body).encode() if is_json else reply.body
            kind = "application/json" if is_json else "text/plain"
            self.send_response(reply.status)
            for name, value in (
                {"Content-Type": kind, "Content-Length": len(content)} | reply.headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        settings = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy"], proxy)
        settings |= {"GH_HOST": HOST, "GH_NO_UPDATE_NOTIFIER": "1"}
        for name, value in (settings | {"GH_TOKEN": "dummy", "GH_ENTERPRISE_TOKEN": "dummy"}).items():
            monkeypatch.setenv(name, value)
        yield github
        server.shutdown()


def issue(number, labels=(), comments=(), blocked_by=(), **fields):
    day = "2025-03-01T10:00:00Z"
    said = [
        {"body": text, "createdAt": day, "author": None, "authorAssociation": "NONE"} for text in comments
    ]
    return {
        "number": number,
        "url": f"http://{HOST}/team/app/issues/{number}",
        "title": f"Issue {number}",
        "body": "",
        "state": "OPEN",
        "createdAt": day,
        "updatedAt": day,
        "author": {"__typename": "User", "login": "reporter"},
        "authorAssociation": "MEMBER",
        "assignees": connection([]),
        "labels": connection([{"name": name} for name in labels]),
        "blockedBy": connection([{"url": url} for url in blocked_by]),
        "comments": connection(said),
    } | fields
