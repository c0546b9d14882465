"""Fetching a repository's issues from GitHub."""

from collections.abc import Iterator
from pathlib import Path

from hive.errors import Refusal
from hive.github import PAGE_INFO, GitHub, Node
from hive.progress import OnProgress

_COMMENT = "body createdAt author { login } authorAssociation"
_FIELDS = f"""id number url title body state stateReason createdAt updatedAt closedAt
    author {{ login }} authorAssociation milestone {{ title }}
    assignees(first: 10) {{ nodes {{ login }} }} labels(first: 100) {{ nodes {{ name }} }}
    comments(first: 100) {{ nodes {{ {_COMMENT} }} {PAGE_INFO} }}"""
# Older releases of GitHub Enterprise Server lack these.
_NEWER_FIELDS = {
    "issueType": "issueType { name }",
    "parent": "parent { url }",
    "blockedBy": "blockedBy(first: 100) { nodes { url } }",
}


def fetch_issues(root: Path, repository: str | None, report: OnProgress) -> list[Node]:
    """Open and closed ones. Without `repository`, gh finds it from git's remotes."""
    fields = dict(_NEWER_FIELDS)
    while True:
        try:
            return list(_issues(GitHub(root, repository), " ".join([_FIELDS, *fields.values()]), report))
        except Refusal as refusal:
            known = {
                name: part
                for name, part in fields.items()
                if f"Field '{name}' doesn't exist" not in str(refusal)
            }
            if known == fields:
                raise Refusal(refusal.code, f"Nothing was imported. {refusal}", **refusal.details) from None
            fields = known


def _issues(github: GitHub, fields: str, report: OnProgress) -> Iterator[Node]:
    order = "orderBy: {field: CREATED_AT, direction: ASC}"
    query = f"issues(first: 50, after: $after, {order}) {{ totalCount nodes {{ {fields} }} {PAGE_INFO} }}"
    cursor, done = None, 0
    while True:
        page = github.repository(query, cursor)["issues"]
        for issue in filter(None, page["nodes"]):
            yield issue | {"comments": list(github.all_nodes(issue, "Issue", "comments", _COMMENT))}
        done += len(page["nodes"])
        report("Fetching issues", done, page["totalCount"])
        if not page["pageInfo"]["hasNextPage"]:
            return
        cursor = page["pageInfo"]["endCursor"]
