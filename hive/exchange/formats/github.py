"""GitHub's issues, as its GraphQL and REST APIs and `gh issue list --json` write them."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from hive.exchange.rows import RowPart, Time
from hive.exchange.tasks import priority_from
from hive.times import from_datetime, iso

_ADDRESS = re.compile(r"https?://[^/]+/(?:repos/)?([^/]+/[^/]+)/(?:issues|pull)/(\d+)")
_DEPENDS = re.compile(r"(?:depends on|blocked by):?((?:[ ,]*(?:and )?#\d{1,9})+)", re.IGNORECASE)
_TYPES = {"bug": "bug", "feature": "feature", "enhancement": "feature", "epic": "epic", "chore": "chore"}


def _named(*keys: str) -> BeforeValidator:
    """For an object of which one value matters, such as a user's login."""

    def value_of(given: Any) -> Any:
        if isinstance(given, dict):
            return next((given[key] for key in keys if given.get(key)), "")
        return given or ""

    return BeforeValidator(value_of)


def _nodes(given: Any) -> Any:
    """GraphQL wraps a list, and the REST API gives only the number of comments."""
    nodes = given.get("nodes") if isinstance(given, dict) else [] if isinstance(given, int) else given
    return [node for node in nodes if node] if isinstance(nodes, list) else nodes or []


def _lowered(given: Any) -> Any:
    return given.strip().lower() if isinstance(given, str) else given


def _either(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


_Name = Annotated[str, _named("login", "name", "title")]
_Names = Annotated[list[_Name], BeforeValidator(_nodes)]
_Address = Annotated[str, _named("html_url", "url")]


class _Written(RowPart):
    """An issue or a comment."""

    body: str = ""
    url: str | None = _either("html_url", "url")
    author: _Name | None = _either("author", "user")
    association: str | None = _either("authorAssociation", "author_association")
    created_at: Time | None = _either("createdAt", "created_at")


class Issue(_Written):
    number: int = Field(ge=1, lt=10**9)
    title: str
    state: Annotated[Literal["open", "closed", "merged"], BeforeValidator(_lowered)] = "open"
    reason: str | None = _either("stateReason", "state_reason")
    updated_at: Time | None = _either("updatedAt", "updated_at")
    closed_at: Time | None = _either("closedAt", "closed_at")
    type: _Name | None = _either("issueType", "type")
    milestone: _Name = ""
    labels: _Names = []  # noqa: RUF012
    assignees: _Names = []  # noqa: RUF012
    parent: _Address | None = _either("parent", "parent_issue_url")
    blocked_by: Annotated[list[_Address], BeforeValidator(_nodes)] | None = _either("blockedBy")
    comments: Annotated[list[_Written], BeforeValidator(_nodes)] = []  # noqa: RUF012

    @property
    def repository(self) -> str:
        found = _ADDRESS.match(self.url or "")
        return found[1].lower() if found else ""


def is_issue(given: Any) -> bool:
    """A row of `issues.jsonl` may have a number too, but its status is never called a state."""
    return isinstance(given, dict) and {"number", "title"} <= given.keys() and "status" not in given


def is_pull_request(given: dict[str, Any]) -> bool:
    """The REST API lists them among the issues."""
    return bool(
        given.get("pull_request")
        or given.get("isPullRequest")
        or re.search(r"/pull/\d+$", str(given.get("url")))
    )


def row_for(issue: Issue, given: dict[str, Any], prefix: str, earlier: dict[str, Any]) -> dict[str, Any]:
    """The issue as a row of `issues.jsonl`. `earlier` is its last import, whose fields stay unless given."""

    def has(*keys: str) -> bool:
        return any(key in given for key in keys)

    def id_of(address: str) -> str:
        found = _ADDRESS.match(address)
        return (
            f"{prefix}-{found[2]}"
            if found and found[1].lower() == issue.repository
            else f"external:{address}"
        )

    row: dict[str, Any] = earlier | {"id": f"{prefix}-{issue.number}", "title": issue.title}
    facts = {
        "number": issue.number,
        "url": issue.url,
        "repository": issue.repository,
        "author": issue.author,
        "author_association": issue.association,
    }
    row["github"] = earlier.get("github", {}) | {name: value for name, value in facts.items() if value}
    row["comments"] = list(map(_comment, issue.comments))
    row["updated_at"] = issue.updated_at
    was_undated = row["github"].pop("undated", False)
    if not issue.updated_at:
        row["github"]["undated"] = True
    elif was_undated:  # the last import had a file's date, and must not count as newer than this one
        row["updated_at"] = max(iso(from_datetime(issue.updated_at), exact=True), earlier["updated_at"])
    if issue.created_at:  # those opened in the same second keep the order of their numbers
        row["created_at"] = issue.created_at + timedelta(microseconds=issue.number % 1_000_000)
    if has("state"):
        is_open = issue.state == "open"
        reason = issue.reason and issue.reason.lower().replace("_", " ")
        row["status"] = "open" if is_open else "closed"
        row["closed_at"] = None if is_open else issue.closed_at or earlier.get("closed_at")
        row["close_reason"] = None if is_open else reason or earlier.get("close_reason")
    if has("body"):
        row["description"] = issue.body
    if has("assignees"):
        row["assignee"] = next(iter(issue.assignees), None)
    if has("milestone"):
        row["milestone"] = issue.milestone or None
    if has("labels"):
        priorities = (priority_from(_last_word(label)) for label in issue.labels if _is_priority(label))
        row["labels"] = issue.labels
        row["priority"] = min((one for one in priorities if one is not None), default=None)
    kinds = [_TYPES[word] for word in map(_last_word, [issue.type or "", *issue.labels]) if word in _TYPES]
    if kinds or has("issueType", "type"):
        row["issue_type"] = next(iter(kinds), None)
    if has("parent", "parent_issue_url"):
        row["parent_id"] = id_of(issue.parent) if issue.parent else None
    waits = _named_in(row.get("description", ""), prefix)
    if has("blockedBy"):
        waits += map(id_of, issue.blocked_by or ())
    else:
        before = [one["depends_on_id"] for one in earlier.get("dependencies", ()) if one["type"] == "blocks"]
        were_named = _named_in(earlier.get("description", ""), prefix)
        waits += [id for id in before if id not in were_named]
    row["dependencies"] = [{"depends_on_id": id} for id in dict.fromkeys(waits) if id != row["id"]]
    return {name: value for name, value in row.items() if value is not None}


def _named_in(body: str, prefix: str) -> list[str]:
    """The cells in "Blocked by #12 and #14"."""
    return [f"{prefix}-{number}" for named in _DEPENDS.findall(body) for number in re.findall(r"\d+", named)]


def _last_word(label: str) -> str:
    """Labels are often in groups, as in "kind/bug" and "priority: high"."""
    return re.split(r"[\s/:_-]+", label.strip().lower())[-1]


def _is_priority(label: str) -> bool:
    return bool(re.match(r"prio|p\d$|urgent$|critical$", label.strip(), re.IGNORECASE))


def _comment(comment: _Written) -> dict[str, Any]:
    note = {"author": comment.author, "text": comment.body, "created_at": comment.created_at}
    return note | ({"author_association": comment.association} if comment.association else {})
