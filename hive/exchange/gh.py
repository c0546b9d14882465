"""Fetching a repository's issues with the person's own `gh`."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hive.credentials import scrub
from hive.errors import Refusal
from hive.git import environment
from hive.progress import Report

REQUEST_SECONDS = 120

_PAGE = "pageInfo { hasNextPage endCursor }"
_COMMENTS = f"nodes {{ body createdAt author {{ login }} authorAssociation }} {_PAGE}"
_FIELDS = f"""number url title body state stateReason createdAt updatedAt closedAt
    author {{ login }} authorAssociation milestone {{ title }}
    assignees(first: 10) {{ nodes {{ login }} }} labels(first: 100) {{ nodes {{ name }} }}
    comments(first: 100) {{ {_COMMENTS} }}"""
# Older releases of GitHub Enterprise Server lack these.
_NEWER_FIELDS = {
    "issueType": "issueType { name }",
    "parent": "parent { url }",
    "blockedBy": "blockedBy(first: 100) { nodes { url } }",
}


def fetch_issues(root: Path, repository: str | None, report: Report) -> list[dict[str, Any]]:
    """Open and closed ones. Without `repository`, gh finds it from git's remotes."""
    api, fields = _Api(root, repository), dict(_NEWER_FIELDS)
    while True:
        try:
            return list(_issues(api, " ".join([_FIELDS, *fields.values()]), report))
        except Refusal as refusal:
            said = str(refusal.details.get("output", ""))
            known = {
                name: part for name, part in fields.items() if f"Field '{name}' doesn't exist" not in said
            }
            if known == fields:
                raise Refusal(refusal.code, refusal.message) from None
            fields = known


def _issues(api: "_Api", fields: str, report: Report) -> Iterator[dict[str, Any]]:
    order = "orderBy: {field: CREATED_AT, direction: ASC}"
    query = f"issues(first: 50, after: $after, {order}) {{ totalCount nodes {{ {fields} }} {_PAGE} }}"
    cursor, done = None, 0
    while True:
        page = api.ask(query, cursor)["issues"]
        for issue in filter(None, page["nodes"]):
            yield issue | {"comments": _all_comments(api, issue)}
        done += len(page["nodes"])
        report("Fetching issues", done, page["totalCount"])
        if not page["pageInfo"]["hasNextPage"]:
            return
        cursor = page["pageInfo"]["endCursor"]


def _all_comments(api: "_Api", issue: dict[str, Any]) -> list[Any]:
    query = f"issue(number: {issue['number']:d}) {{ comments(first: 100, after: $after) {{ {_COMMENTS} }} }}"
    page = issue["comments"]
    comments = list(page["nodes"])
    while page["pageInfo"]["hasNextPage"]:
        page = api.ask(query, page["pageInfo"]["endCursor"])["issue"]["comments"]
        comments += page["nodes"]
    return comments


class _Api:
    def __init__(self, root: Path, repository: str | None) -> None:
        self.root = root
        # Unlike `gh api`, this command follows the host of the repository's remote.
        url = self._run("repo", "view", "--json", "url", "--", *filter(None, [repository]))["url"]
        self.host, self.owner, self.name = url.split("/")[-3:]

    def ask(self, selection: str, cursor: str | None) -> dict[str, Any]:
        """The answer to a query on the repository."""
        head = "query($owner: String!, $name: String!, $after: String)"
        query = f"{head} {{ repository(owner: $owner, name: $name) {{ {selection} }} }}"
        values = {"query": query, "owner": self.owner, "name": self.name, "after": cursor}
        fields = [f"--raw-field={name}={value}" for name, value in values.items() if value]
        answer = self._run("api", "graphql", "--hostname", self.host, *fields)
        return dict(answer["data"]["repository"])

    def _run(self, *args: str) -> Any:
        plain = {"NO_COLOR": "1", "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": "", "GH_PROMPT_DISABLED": "1"}
        try:
            done = subprocess.run(
                ["gh", *args],
                cwd=self.root,
                env=environment(plain),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                timeout=REQUEST_SECONDS,
            )
        except FileNotFoundError:
            step = "Install GitHub's command line and run `gh auth login`, or import a JSON file of issues."
            raise Refusal("unavailable", f"gh is not on PATH. {step}") from None
        except subprocess.TimeoutExpired:
            raise Refusal(
                "unavailable", f"gh gave no answer in {REQUEST_SECONDS} seconds. Try again."
            ) from None
        if done.returncode:
            said = scrub(" ".join(done.stderr.split()))[:400]
            step = (
                "Try again later."
                if "rate limit" in said.lower()
                else "Check `gh auth status` and `gh repo view`."
            )
            message = f"GitHub's issues could not be read: {said} Nothing was imported. {step}"
            raise Refusal("unavailable", message, output=done.stderr)
        return json.loads(done.stdout)
