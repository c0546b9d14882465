"""What agents say at the end of a turn."""

from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hive.validation import faults
from swarm.model.attempt import HANDOFF, Finding, Report, Said, Verdict
from swarm.planning.answers import find_object, tidy

MAX_TEXT = 1500
MAX_ITEMS = 10  # of a handoff list or of a question's options
MAX_FINDINGS = 50
MAX_ANSWER = 50_000
_NOTHING = ("none", "nothing", "n/a", "-")  # how models fill a list that is empty
_MINOR = ("minor", "low", "nit", "info", "suggestion")

Text = Annotated[
    str,
    BeforeValidator(lambda value: value.replace("\0", "")[:MAX_TEXT] if isinstance(value, str) else value),
]
# One of a few fixed words, which a model may write as "No change".
Lower = BeforeValidator(lambda value: "_".join(value.lower().split()) if isinstance(value, str) else value)


def _few(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value
    return (
        [item for item in listed if item and str(item).lower().strip(" .") not in _NOTHING][:MAX_ITEMS]
        if isinstance(listed, list)
        else listed
    )


Items = Annotated[list[Text], BeforeValidator(_few)]


class Answer(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True)


class WorkersReport(Answer):
    status: Annotated[Said, Lower] = "done"
    subject: Text = ""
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
        if self.status == "partial":
            handoff.setdefault("remaining", [self.reason or "It did not say what remains."])
        question = self._question() if self.status == "blocked" else ""
        summary = self.summary or (self.reason if self.status == "no_change" else "")
        return Report(
            summary, self.verification, handoff, question, self.status, self.reason or summary, self.subject
        )

    def _question(self) -> str:
        options = "".join(f"\n  {number}. {option}" for number, option in enumerate(self.options, 1))
        advice = self.recommendation and f"\n  Recommended: {self.recommendation}"
        return f"{self.reason or self.summary or 'It gave no reason.'}{options}{advice}"


class OneFinding(Answer):
    problem: Text
    file: Text = ""
    line: Annotated[int | None, BeforeValidator(lambda value: value if str(value).isdecimal() else None)] = (
        None
    )
    evidence: Text = ""
    severity: Annotated[str, Lower, Field(json_schema_extra={"enum": ["blocking", "minor"]})] = "blocking"

    def as_finding(self) -> Finding:
        severity: Literal["minor", "blocking"] = "minor" if self.severity in _MINOR else "blocking"
        return Finding(self.problem, self.file, self.line, self.evidence, severity)


class Findings(Answer):
    findings: list[OneFinding]


class Criterion(Answer):
    index: int | None = None
    verdict: Annotated[Literal["met", "unmet", "unchecked"], Lower]
    evidence: Text = ""


class Criteria(Answer):
    criteria: list[Criterion]


class PlannersAnswer(Answer):
    answer: str


Model = TypeVar("Model", bound=Answer)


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
    said = read_as(WorkersReport, text, "status")
    with suppress(ValueError):  # with no status, it may be any JSON that the agent quotes
        said = said or read_as(WorkersReport, text, "remaining")
    return (said or WorkersReport(summary=text.strip())).as_report()


def command_report(output: str) -> Report:
    """A command may end its output with a report. Any other JSON there is its own business."""
    try:
        said = read_as(WorkersReport, output.strip().rpartition("\n")[2], "status")
    except ValueError:
        return Report()
    return said.as_report() if said else Report()


def review_report(text: str, criteria: int) -> Report:
    """One turn may give findings, verdicts on this many criteria, or both."""
    found, checked = read_as(Findings, text, "findings"), read_as(Criteria, text, "criteria")
    if found is None and not (checked and criteria):
        raise ValueError(f'it has no JSON object with "{"criteria" if criteria else "findings"}".')
    verdicts = [
        Verdict(position if each.index is None else each.index, each.verdict, each.evidence)
        for position, each in enumerate(checked.criteria if checked and criteria else ())
    ]
    if any(each.verdict == "unmet" and each.index not in range(criteria) for each in verdicts):
        raise ValueError(f"the criteria are numbered from 0 to {criteria - 1}.")
    findings = [each.as_finding() for each in found.findings] if found else []
    findings.sort(key=lambda each: each.severity)  # so that a cut drops minor ones first
    return Report(findings=findings[:MAX_FINDINGS], verdicts=verdicts)


def planners_reply(text: str) -> Report | None:
    """A question or an answer. None if it has a plan, or is to be refused as a faulty one."""
    with suppress(ValueError):
        if (plan := find_object(text, "subtasks")) and tidy(plan).get("subtasks"):
            return None
        if (said := read_as(PlannersAnswer, text, "answer")) and said.answer:
            return Report(answer=said.answer.replace("\0", "")[:MAX_ANSWER])
        if (report := agent_report(text)).question:
            return report
    return None
