"""What workers and reviewers say at the end of a turn."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hive.validation import faults
from swarm.planning.answers import find_object, tidy

HANDOFF = ("decided", "rejected", "risks", "remaining")
MOST_TEXT = 1500
MOST_ITEMS = 10

Text = Annotated[
    str,
    BeforeValidator(lambda value: value.replace("\0", "")[:MOST_TEXT] if isinstance(value, str) else value),
]
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _few(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    return [item for item in listed if item][:MOST_ITEMS] if isinstance(listed, list) else listed


Items = Annotated[list[Text], BeforeValidator(_few)]


class Said(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)


class Report(Said):
    status: Annotated[Literal["done", "blocked"], Lower] = "done"
    summary: Text = ""
    verification: Text = ""
    decided: Items = []
    rejected: Items = []
    risks: Items = []
    remaining: Items = []
    reason: Text = ""
    options: Items = []
    recommendation: Text = ""

    @property
    def question(self) -> str:
        options = "".join(f"\n  {number}. {option}" for number, option in enumerate(self.options, 1))
        advice = self.recommendation and f"\n  Recommended: {self.recommendation}"
        return f"{self.reason or self.summary or 'The worker gave no reason.'}{options}{advice}"


class Finding(Said):
    problem: Text
    file: Text = ""


class Findings(Said):
    findings: Annotated[list[Finding], BeforeValidator(_few)]


class Criterion(Said):
    verdict: Annotated[Literal["met", "unmet", "unchecked"], Lower]
    evidence: Text = ""


class Criteria(Said):
    criteria: list[Criterion]


Model = TypeVar("Model", bound=Said)


def read_as(model: type[Model], text: str, key: str) -> Model | None:
    """None if the text has no such object. Raises ValueError if it has a malformed one."""
    if (data := find_object(text, key)) is None:
        return None
    try:
        return model.model_validate(tidy(data))
    except ValidationError as error:
        raise ValueError(" ".join(faults(error)[:5])) from None


def agent_report(text: str) -> Report:
    """An agent that ignores the format is still judged by its diff and the gates."""
    return read_as(Report, text, "status") or Report(summary=text.strip())


def command_report(output: str) -> Report:
    """A command may end its output with a report. Any other JSON there is its own business."""
    try:
        return read_as(Report, output.strip().rpartition("\n")[2], "status") or Report()
    except ValueError:
        return Report()
