"""A worker's attempt under a workflow's rules: what it starts from, what it may not touch, what must hold."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

from hive.errors import Refusal
from hive.git import git
from mail.paths import Paths
from swarm.engine.jobs.tools import AttemptTools
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.delivery import inspect_change
from swarm.judge.results.test_files import is_test_file, with_old_tests
from swarm.judge.running import Stopped
from swarm.judge.screening import among
from swarm.model.gates import Gate
from swarm.model.job import Job
from swarm.model.task import Task
from swarm.records.record import Record
from swarm.workspace import commits

MAX_NAMED = 10
MAX_FAILURE = 6000


def working(
    record: Record, task: Task, assignment: Assignment, tools: AttemptTools
) -> Callable[[], AttemptResult]:
    frozen = _frozen_for(record, task)
    if not (task.job or frozen):
        return partial(tools.attempt, assignment)
    job = deepcopy(task.job or Job(key=""))
    start = record.tasks[job.start] if job.start and not record.tasks[job.start].was_declined else None
    if start:
        assignment = replace(assignment, earlier=assignment.earlier or start.work.commit)
    if start and assignment.doer is None and not task.attempt_count - 1:  # it is merged as its author left it
        assignment = replace(assignment, reported=start.report)
    return _Attempt(
        tools,
        assignment,
        job,
        is_draft=task.kind == "draft",
        is_first_of_several=task.attempt_count == 1 and task.max_attempts != 1,
        frozen=frozen,
        paths=Paths(record.repo),
        start=start.work.commit if start else None,
        starts_from_tests=bool(start and start.job and start.job.tests == "fail"),
        gates=deepcopy(record.run.gates),
        accepted=list(record.run.evidence.changed_expectations),
    )


def _frozen_for(record: Record, task: Task) -> list[str]:
    """What one worker may not edit, a later fix may not either, until the person asks for more."""
    if task.job:
        return list(task.job.frozen)
    jobs = [each.job for each in record.subtasks.values() if each.job and not record.run.revisions]
    return [path for job in jobs for path in job.frozen]


@dataclass
class _Attempt:
    tools: AttemptTools
    assignment: Assignment
    job: Job
    is_draft: bool
    is_first_of_several: bool
    frozen: list[str]
    paths: Paths
    start: str | None
    starts_from_tests: bool
    gates: list[Gate]
    accepted: list[str]

    def __call__(self) -> AttemptResult:
        result = self.tools.attempt(self.assignment)
        if self.assignment.doer is None:
            result.report = replace(self.assignment.reported, data={})
        has_given_up = result.report.status in ("blocked", "failed", "replan")
        is_offered = result.reply.ending == "finished" and not has_given_up
        if is_offered and result.work.commit and not (result.problem or result.lost):
            try:
                self._hold_to_rules(result)
            except Stopped:  # its work and its cost are kept
                result.reply = replace(result.reply, ending="cancelled")
        return result

    def _hold_to_rules(self, result: AttemptResult) -> None:
        base = git(self.tools.context.root, "rev-parse", f"{result.work.commit}^")
        if self.job.tests and result.work.changed:
            self._keep_only_tests(base, result)
        if not result.problem and result.work.changed:
            result.forbidden = self._forbidden(base, str(result.work.commit))
        if result.problem or not self.is_draft:
            return
        if result.forbidden:  # a subtask would wait for a person, and a draft is only one of several ways
            result.problem = f"It {'; '.join(result.forbidden)}. Undo that."
        elif self.job.tests == "fail":
            result.problem = self._why_no_failure(base, result) or self._lint_of(base, result)
        elif result.work.changed:
            result.problem = self._why_not_passing(base, result)

    def _keep_only_tests(self, base: str, result: AttemptResult) -> None:
        """Then whatever the tests do, they do on the code as it was."""
        context, work = self.tools.context, result.work
        tests = list(filter(is_test_file, work.changed))
        if not tests:
            result.problem = "It has no test file, and only test files are kept. Put tests beside the others."
        elif tests != work.changed:
            tree = commits.graft(context.root, base, str(work.commit), tests)
            work.commit = commits.commit_tree(context.root, tree, [base], work.message, context.identity)
            work.saved = f"{work.saved}-tests"
            git(context.root, "update-ref", work.saved, work.commit, env=context.identity)
            inspect_change(context, base, result, may_be_reviewed=True)

    def _forbidden(self, base: str, commit: str) -> list[str]:
        """Each is worded to follow "It"."""
        context = self.tools.context
        if not self.frozen:
            return []
        given, conflicts = commits.merge_trees(context.root, base, self.start) if self.start else (base, [])
        changed = [
            path for path in commits.changed_files(context.root, given, commit) if path not in conflicts
        ]
        patterns = []
        for pattern in self.frozen:
            with suppress(Refusal):  # a file's own name need not be a valid pattern
                patterns.append(self.paths.in_git(pattern))
        if edited := sorted({*among(self.paths, patterns, changed), *set(changed).intersection(self.frozen)}):
            # The given version may be neither in the worker's HEAD nor in its index.
            restore = f"`git restore --source={given[:12]} FILE` brings that back"
            return [f"changes {', '.join(edited[:MAX_NAMED])}, which must stay as given ({restore})"]
        if not self.starts_from_tests or conflicts:
            return []
        given = commits.commit_tree(context.root, given, [base], "The failing tests\n", context.identity)
        if not with_old_tests(context.root, given, commit, [gate.command for gate in self.gates]):
            return []
        # It has edited other tests or their set-up, which could keep the given ones from running.
        gates = [replace(gate, green=None, is_reused=False) for gate in self.gates if gate.kind == "test"]
        judge = self.tools.judge
        tried = judge.try_gates(given, gates)
        unmet = judge.compare(given, commit, tried, accepted=self.accepted).changed_expectations
        disarmed = [test for test in unmet if any(test in gate.failing for gate in tried)]
        return [f"keeps {', '.join(disarmed[:MAX_NAMED])} from failing by editing the tests' set-up"] * bool(
            disarmed
        )

    def _why_no_failure(self, base: str, result: AttemptResult) -> str:
        judge, data = self.tools.judge, result.report.data
        gates = [
            gate for gate in judge.try_gates(base, self.gates) if gate.kind == "test" and not gate.not_run
        ]
        if result.work.changed:
            judgement = judge.compare(base, str(result.work.commit), gates, accepted=self.accepted)
            data["failure"] = "" if judgement.is_unstable else judgement.failure[-MAX_FAILURE:]
        # A gate that the person named, and that is red already, shows the fault as well as a new test would.
        red = next((gate for gate in gates if gate.required and gate.green is False), None)
        if red and not data.get("failure"):
            data |= {"failure": red.output[-MAX_FAILURE:], "red_gate": red.command}
        if data.get("failure") or not result.work.changed:
            return ""
        return "Its tests do not fail on the code as it was given, or the checks do not run them."

    def _lint_of(self, base: str, result: AttemptResult) -> str:
        """Nobody may tidy these tests later. It is said once, as a type checker may only miss their code."""
        if not (self.is_first_of_several and result.work.changed):
            return ""
        judge = self.tools.judge
        linters = [gate for gate in judge.try_gates(base, self.gates) if gate.kind == "lint"]
        failure = judge.compare(base, str(result.work.commit), linters).failure
        step = "Mend it, since the tests cannot be edited later. Leave what only the missing code causes."
        return failure and f"A linter complains of its tests. {step}\n{failure}"

    def _why_not_passing(self, base: str, result: AttemptResult) -> str:
        judge = self.tools.judge
        gates = judge.try_gates(base, self.gates)
        must_end_green = [gate.command for gate in gates if gate.required and not gate.not_run]
        judgement = judge.compare(
            base,
            str(result.work.commit),
            gates,
            must_pass=[] if self.job.partial or self.job.tests else must_end_green,
            accepted=self.accepted,
        )
        result.report.data["changed_tests"] = list(judgement.changed_expectations)[:MAX_NAMED]
        if judgement.failure or not self.job.tests:
            return judgement.failure
        if judgement.changed_expectations:
            return (
                f"It changes what existing tests expect. Only add tests.\n{judgement.describe_expectations()}"
            )
        if any(gate.passed for gate in judgement.gates) and not judgement.new_tests:
            return "It adds no test that the checks run and that passes."
        return ""
