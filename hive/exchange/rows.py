"""One line of `issues.jsonl`, as swarm-tools and the several eras of beads write it."""

from datetime import datetime
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from hive.cells.replay import as_written
from hive.exchange.words import PARENT, REVIEW, plain, status_for, type_for
from hive.times import from_datetime

_DERIVED = ("dependency_count", "dependent_count", "comment_count")


def micros_of(moment: datetime | None) -> int | None:
    """Go writes an unset time as the year 1."""
    return micros if moment and (micros := from_datetime(moment)) > 0 else None


def plain_word(text: str) -> str:
    return normalize("NFKC", text).strip().rstrip(".").lower()


def _in_range(moment: datetime) -> datetime:
    if moment.year > 9998:
        raise ValueError("the year is out of range")
    return moment


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _priority(value: Any) -> Any:
    return value.strip().lstrip("Pp") if isinstance(value, str) else value


Id = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\s\x00-\x1f]+$", max_length=300)]
Time = Annotated[datetime, BeforeValidator(_trimmed), AfterValidator(_in_range)]


class RowPart(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_absent(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = cls.__pydantic_fields__
        return {key: value for key, value in given.items() if key not in known or value not in (None, "")}

    @property
    def extra(self) -> dict[str, Any]:
        return dict(self.__pydantic_extra__ or {})


class Dependency(RowPart):
    depends_on_id: Id
    type: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\S+$")] = "blocks"


class RowNote(RowPart):
    hive_id: str = ""  # our own export's name for the note's operation
    author: str = ""
    created_at: Time | None = None


class Comment(RowNote):
    text: str = ""


class Handoff(RowNote):
    decided: list[str] = []
    rejected: list[str] = []
    risks: list[str] = []
    remaining: list[str] = []


class Row(RowPart):
    id: Id
    title: Annotated[str, StringConstraints(strip_whitespace=True, max_length=5_000)]
    description: str = ""
    status: Annotated[str, AfterValidator(plain_word)] = "open"
    priority: Annotated[int, BeforeValidator(_priority), Field(ge=0, le=4)] = 2
    issue_type: Annotated[str, AfterValidator(plain_word)] = "task"
    assignee: str | None = None
    parent_id: Id | None = None
    close_reason: str | None = None
    labels: list[Annotated[str, StringConstraints(strip_whitespace=True)]] = []
    files: list[str] = []
    dependencies: list[Dependency] = []
    comments: list[Comment] = []
    handoffs: list[Handoff] = []
    created_at: Time | None = None
    updated_at: Time | None = None
    closed_at: Time | None = None
    defer_until: Time | None = None

    @property
    def version(self) -> int | None:
        """When this version of the cell was written."""
        return micros_of(self.updated_at) or micros_of(self.closed_at) or micros_of(self.created_at)

    def fields(self) -> dict[str, Any]:
        """The cell's fields. What has no field of ours goes under `extra`."""
        extra = {name: value for name, value in self.extra.items() if name not in _DERIVED}
        status, kind = status_for(self.status, self.defer_until is not None), type_for(self.issue_type)
        is_deleted = self.status == "tombstone" or bool(extra.get("deleted_at"))
        if status != plain(self.status) and not is_deleted:
            extra["status"] = self.status
        if kind != self.issue_type:
            extra["issue_type"] = self.issue_type
        review = extra.pop(REVIEW, None)
        # A cell has one parent. Any further ones stay as links.
        parent = self.parent_id or next(
            (one.depends_on_id for one in self.dependencies if one.type == PARENT), None
        )
        links = {f"{one.type} {one.depends_on_id}": one.extra for one in self.dependencies}
        details = {link: {k: v for k, v in more.items() if k != "issue_id"} for link, more in links.items()}
        if details := {link: more for link, more in details.items() if more}:
            extra["dependencies"] = details
        fields = {
            "title": self.title,
            "description": self.description,
            "status": status,
            "issue_type": kind,
            "assignee": self.assignee,
            "parent_id": parent,
            "close_reason": self.close_reason,
            "labels": list(dict.fromkeys(filter(None, self.labels))),
            "files": self.files,
            "links": [link for link in links if link != f"{PARENT} {parent}"],
            "created_at": micros_of(self.created_at),
            "closed_at": micros_of(self.closed_at),
            "defer_until": micros_of(self.defer_until),
            "deleted": is_deleted,
            "review": review,
            "extra": extra,
        }
        return as_written(
            {name: value for name, value in fields.items() if value} | {"priority": self.priority}
        )
