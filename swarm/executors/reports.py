"""What workers and reviewers say at the end of a turn."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from hive.validation import faults
from swarm.model.attempt import Finding, Report
from swarm.planning.answers import find_object, tidy

HANDOFF = ("decided", "rejected", "risks", "remaining")
MAX_TEXT = 1500
MAX_ITEMS = 10  # of a handoff list or of a question's options

Text = Annotated[
    str,
    BeforeValidator(lambda value: value.replace("\0", "")[:MAX_TEXT] if isinstance(value, str) else value),
]
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


def _few(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    return [item for item in listed if item][:MAX_ITEMS] if isinstance(listed, list) else listed


Items = Annotated[list[Text], BeforeValidator(_few)]


class Said(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)


class WorkersReport(Said):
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

    def as_report(self) -> Report:
        handoff = {key: getattr(self, key) for key in HANDOFF if getattr(self, key)}
        return Report(
            self.summary, self.verification, handoff, self._question() if self.status == "blocked" else ""
        )

    def _question(self) -> str:
        options = "".join(f"\n  {number}. {option}" for number, option in enumerate(self.options, 1))
        advice = self.recommendation and f"\n  Recommended: {self.recommendation}"
        return f"{self.reason or self.summary or 'The worker gave no reason.'}{options}{advice}"


class OneFinding(Said):
    problem: Text
    file: Text = ""


class Findings(Said):
    findings: list[OneFinding]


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
    return (read_as(WorkersReport, text, "status") or WorkersReport(summary=text.strip())).as_report()


def command_report(output: str) -> Report:
    """A command may end its output with a report. Any other JSON there is its own business."""
    try:
        said = read_as(WorkersReport, output.strip().rpartition("\n")[2], "status")
    except ValueError:
        return Report()
    return said.as_report() if said else Report()


def review_report(text: str) -> Report:
    if (said := read_as(Findings, text, "findings")) is None:
        raise ValueError('it has no JSON object with "findings".')
    return Report(findings=[Finding(finding.problem, finding.file) for finding in said.findings])


def test_review_report(text: str) -> Report:
    """Only a plain yes to the one criterion counts as one."""
    said = read_as(Criteria, text, "criteria")
    if said is None or len(said.criteria) != 1:
        return Report()
    return Report(summary=said.criteria[0].evidence, agrees=said.criteria[0].verdict == "met")
