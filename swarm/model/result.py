"""What a run's agents have said about its result: what remains, the risks, the findings and the criteria."""

from typing import NamedTuple

from swarm.model.attempt import Finding, Verdict
from swarm.model.lifecycle import TaskStatus
from swarm.model.state import RunState
from swarm.model.task import Task

FINDING_IS_FIXED = "This is fixed. "  # starts a criterion that quotes a finding


class Assessment(NamedTuple):
    """One round of reading, and the subtask that answered it, if there is one."""

    readers: list[Task]
    fix: Task | None

    @property
    def findings(self) -> list[Finding]:
        return [finding for reader in self.readers for finding in reader.report.findings]

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocking"]

    @property
    def unfixed(self) -> list[Finding]:
        """The blocking findings in files that its fix left alone."""
        changed = ["", *self.fix.work.changed] if self.fix and self.fix.status == "merged" else []
        return [finding for finding in self.blocking if finding.file not in changed]

    @property
    def unmet(self) -> list[tuple[str, Verdict]]:
        return [each for reader in self.readers for each in _verdicts(reader) if each[1].verdict == "unmet"]

    @property
    def at(self) -> str | None:
        return self.readers[0].reads.at if self.readers[0].reads else None

    @property
    def was_declined(self) -> bool:
        """Its fix changed nothing, because the worker disagreed."""
        return bool(self.fix and self.fix.was_declined)

    def checked(self, what: str) -> bool:
        return any(what in reader.checks for reader in self.readers)


def assessments(state: RunState) -> list[Assessment]:
    """A round's later readers have its first one as their cause, and so has its fix."""
    rounds: dict[str, list[Task]] = {}
    for task in state.tasks.values():
        if task.checks and not (task.reads and task.reads.is_outdated):
            rounds.setdefault(task.cause or task.id, []).append(task)
    fixes = {task.cause: task for task in state.subtasks.values()}
    return [Assessment(readers, fixes.get(first)) for first, readers in rounds.items()]


def criteria_to_check(state: RunState) -> list[str]:
    """The plan's, or else the task itself. Then the claims of workers that only a reader can confirm."""
    run, merged = state.run, state.with_status("merged")
    criteria = [*run.acceptance, *map(_is_there, unchanged(state))] if run.acceptance else [_is_done(state)]
    for task in merged:
        if any(other.last.number > task.last.number for other in merged if other.attempts and task.attempts):
            criteria += map(_is_done_now, task.report.remaining)  # later work may have done it
    return criteria


def verdicts(state: RunState) -> list[tuple[str, Verdict]]:
    """Each criterion with its latest verdict. One about an earlier commit says nothing of the result."""
    every = (task for each in assessments(state) for task in each.readers)
    readers = [task for task in every if "acceptance" in task.checks and task.status == "done"]
    if readers and readers[-1].reads and readers[-1].reads.at == state.run.head:
        return _verdicts(readers[-1])
    return [(criterion, Verdict()) for criterion in state.run.acceptance]


def public_verdicts(state: RunState) -> list[tuple[str, Verdict]]:
    """The verdicts without the criteria that quote a finding, or what its fix left undone."""
    fixes = (task for task in state.subtasks.values() if task.is_private)
    private = (FINDING_IS_FIXED, *(_is_done_now(item) for task in fixes for item in task.report.remaining))
    return [(text, verdict) for text, verdict in verdicts(state) if not text.startswith(private)]


def corrections(state: RunState) -> list[str]:
    """The revisions that asked for a change, and not a question."""
    questions = {task.brief.description for task in state.tasks.values() if task.report.answer}
    return [words for words in state.run.revisions if words not in questions]


def unchanged(state: RunState) -> list[Task]:
    """The planned subtasks whose workers saw nothing to change."""
    return [task for task in state.with_status("done") if task.step == "build"]


def unconfirmed(state: RunState) -> list[Task]:
    met = _met(state)
    return [task for task in unchanged(state) if met.isdisjoint([_is_there(task), _is_done(state)])]


def remaining(state: RunState, *tasks: Task) -> list[str]:
    """What the workers of these subtasks, or of all, left undone, unless a verifier found it done."""
    met = _met(state)
    return [
        f"{task.title}: {item}"
        for task in tasks or state.subtasks.values()
        for item in task.report.remaining
        if task.status != "skipped" and _is_done_now(item) not in met
    ]


def skipped(state: RunState) -> list[Task]:
    """The subtasks that were given up. Those from before the latest plan have its work in their place."""
    tasks = list(state.tasks.values())
    plans = [at for at, task in enumerate(tasks) if task.kind == "plan" and task.report.plan]
    wanted = (
        each for each in tasks[max(plans, default=0) :] if each.kind == "change" and not each.is_optional
    )
    return [each for each in wanted if each.status == "skipped"]


def wanted_count(state: RunState) -> int:
    """How many subtasks the run sets out to do. One that a new plan has replaced no longer counts."""
    return len(state.subtasks) - len(state.with_status("skipped")) + len(skipped(state))


def risks(state: RunState) -> list[str]:
    merged = state.with_status("merged")
    return [f"{task.title}: {risk}" for task in merged for risk in task.report.handoff.get("risks", ())]


def resolved(state: RunState, *statuses: TaskStatus) -> list[str]:
    """The paths in which subtasks' work was merged by more than git's own clean merge."""
    return sorted({path for task in state.with_status(*statuses) for path in task.work.resolved})


def open_findings(state: RunState) -> list[Finding]:
    """Minor ones, and blocking ones that were neither fixed nor withdrawn by a later review."""
    rounds = assessments(state)
    found = [finding for each in rounds for finding in each.findings if finding.severity == "minor"]
    for position, each in enumerate(rounds, 1):
        fix, what = each.fix, each.readers[0].checks[0]
        if (fix and fix.status == "skipped") or not any(later.checked(what) for later in rounds[position:]):
            found += each.unfixed
    return [finding for position, finding in enumerate(found) if finding not in found[:position]]


def read_at(state: RunState, finding: Finding) -> str:
    """The commit whose lines it counts."""
    latest = next(each for each in reversed(assessments(state)) if finding in each.findings)
    return latest.at or state.run.head


def _verdicts(reader: Task) -> list[tuple[str, Verdict]]:
    given = {verdict.index: verdict for verdict in reader.report.verdicts}
    return [(criterion, given.get(index, Verdict(index))) for index, criterion in enumerate(reader.criteria)]


def _met(state: RunState) -> set[str]:
    return {criterion for criterion, verdict in verdicts(state) if verdict.verdict == "met"}


def _is_done(state: RunState) -> str:
    asked = [state.run.goal, *corrections(state)]
    return "The task is done: " + " And then: ".join(words[:2000] for words in asked)


def _is_there(task: Task) -> str:
    return f'What the subtask "{task.title}" asks for is there. {task.brief.description[:600]}'.strip()


def _is_done_now(item: str) -> str:
    return f"This was left undone, and is now done or not part of the task: {item}"
