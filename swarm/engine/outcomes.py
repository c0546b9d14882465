"""Each way in which an attempt ends, and what becomes of its task. These rules do no I/O."""

from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from swarm.model import stack
from swarm.model.attempt import Attempt, Report
from swarm.model.lifecycle import Ending
from swarm.model.state import RunState
from swarm.model.task import Brief, Question, Span, Task

PROVIDER_RETRIES = 3
ANSWER_TRIES = 3  # for a planner or reviewer to give a usable answer
MAX_PARTIAL_TURNS = 5  # or the workflow's attempts, if that is more
MAX_LOST_HOSTS = 3  # in a row, under one task

TESTS_MAY_CHANGE = "The subtask itself calls for every one of these tests to change or go."

_UNFINISHED = {
    "timeout": "It ran out of time.",
    "silent": "It went silent again, and is replaced.",
    "over_budget": "It reached the budget for one attempt.",
}


class Screening(NamedTuple):
    """What a finished change's diff shows, before any gate runs. Each reason is worded to follow "It"."""

    outside: list[str]  # files that are not its own
    undoes: list[str]  # reasons for which its worker is sent back once, and a person is asked after that
    needs_a_person: list[str]
    problem: str = ""  # why it cannot be used at all, in whole sentences
    refused_message: str = ""  # what a commit hook has against its message alone


class Outcomes:
    """`next_tier` gives the tier above a task's, and is told whether only one attempt is left."""

    def __init__(
        self, state: RunState, next_tier: Callable[[str, bool], str | None] = lambda *_: None
    ) -> None:
        self.state = state
        self.next_tier = next_tier

    def turn_unfinished(self, attempt: Attempt, ending: Ending, detail: str) -> None:
        state, task = self.state, self.state.tasks[attempt.task]
        if ending == "lost":
            self._lost(attempt, task, detail)
        elif ending == "cancelled" or state.run.stopping:
            state.put_back(attempt, "cancelled")
        elif ending == "usage_limit":  # its account is paused, so it moves to another or waits
            state.put_back(attempt, ending)
        elif ending == "provider_fault" or ending == "client_fault":
            self._fault(attempt, task, ending, detail)
        elif ending == "silent" and not _was_nudged(task):
            task.feedback = "You went silent. Carry on, and avoid commands that hang."
            state.put_back(attempt, "nudged", "its worker went silent, and is nudged.")
        else:
            attempt.conversation = None  # a fresh worker replaces it
            self.send_back(attempt, ending, f"{_UNFINISHED.get(ending, '')} {detail}".strip())

    def answered(self, attempt: Attempt) -> None:
        """A planner or reviewer has given a usable answer."""
        state, task, report = self.state, self.state.tasks[attempt.task], attempt.report
        if report.question:
            self.asked(attempt, report.question)
            return
        if task.step == "test review":  # only a plain yes to its one criterion counts
            agrees = [verdict.verdict for verdict in report.verdicts] == ["met"]
            self._tests_reviewed(
                task, agrees=agrees, reason=" ".join(each.evidence for each in report.verdicts)
            )
        reused = "answered from the cache, since the question and the files are the same." * report.is_reused
        state.end(attempt, "answered", _tally(report) if task.checks else reused)
        if report.answer and task.step == "replan":
            state.warn(f"The planner gave no new plan. {report.answer[:1000]}")
            state.move(task, "skipped")
            return
        state.move(task, "done")
        if report.answer:
            state.run.answer = report.answer

    def delivered(self, attempt: Attempt, screening: Screening) -> None:
        """A worker has finished. Decide whether its change may join the merge queue."""
        state, task = self.state, self.state.tasks[attempt.task]
        _keep_remaining(task)
        if self._has_more_to_do(attempt):
            self._go_on(attempt, screening.problem)
        elif screening.problem:
            self.send_back(attempt, "rejected", screening.problem)
        elif screening.refused_message:
            self._message_refused(attempt, screening.refused_message)
        elif attempt.report.question:
            self.asked(attempt, attempt.report.question)
        elif len(task.guidance) > attempt.guidance_given and not task.brief.command:
            task.feedback = "The person wrote while you worked. Make sure that your work follows it."
            state.put_back(attempt, "steered")
        # A workflow's own step has no plan to go back to.
        elif attempt.report.status == "failed" or (attempt.report.status == "replan" and task.job):
            self.send_back(attempt, "failed", f"It gave up. {attempt.report.reason}")
        elif attempt.report.status == "replan":
            task.feedback = f"Its worker says that the plan is wrong. {attempt.report.reason}"
            state.end(attempt, "replan", task.feedback)
            state.move(task, "failed")
        elif screening.outside:
            attempt.work.outside = screening.outside[:20]
            strays = ", ".join(attempt.work.outside)
            said = f"It changed files outside its own: {strays}. Undo that, or reserve them first."
            self.send_back(attempt, "out_of_scope", said)
        elif not attempt.work.changed:
            self._no_change(attempt, task)
        elif task.kind == "draft":  # the rest is asked of it if it is chosen to merge
            state.end(attempt, "answered", "it does what was asked, and is kept.")
            state.move(task, "done")
        elif screening.undoes and self._may_be_told(task, "rejected"):
            step = "Undo that or, if the subtask needs it, say why in your summary."
            self.send_back(attempt, "rejected", f"It {'; '.join(screening.undoes)}. {step}")
        elif reasons := [*screening.undoes, *screening.needs_a_person]:
            attempt.work.warnings += screening.undoes
            self._hold(task, Question("change", f"It {'; '.join(reasons)}."))
        else:
            state.move(task, "merging")

    def asked(self, attempt: Attempt, question: str) -> None:
        """Its worker cannot go on without a person's answer, which costs it no attempt."""
        task = self.state.tasks[attempt.task]
        task.extra_attempts += 1
        self.state.end(attempt, "blocked")
        self.state.move(task, "blocked", Question("worker", question))

    def merged(self, attempt: Attempt, commit: str) -> None:
        state, task = self.state, self.state.tasks[attempt.task]
        state.run.head, state.run.landed = commit, None
        attempt.merged_as, task.feedback = commit, ""
        state.end(attempt, "merged", commit)
        state.move(task, "merged")
        for said in attempt.work.warnings:
            state.warn(f"{task.id} ({task.title}) {said}.")

    def changed_tests(self, attempt: Attempt, tests: str) -> None:
        """Its worker is told once. After that a reviewer or a person must say yes."""
        task = self.state.tasks[attempt.task]
        said = (
            f"It changes what existing tests expect.\nAs they were, these do not pass on its code:\n{tests}"
        )
        is_from_a_draft = bool(task.job and task.job.start)  # whose author is no longer there to be told
        if not is_from_a_draft and self._may_be_told(task, "changed_tests"):
            step = "Restore them and mend the code or, if the subtask needs this, say why in your summary."
            self.send_back(attempt, "changed_tests", f"{said}\n{step}")
        elif attempt.agent is None and not is_from_a_draft:
            self._hold(task, Question("tests", said))
        else:
            task.question, attempt.position = Question("tests", said), None  # it leaves the stack meanwhile
            about = "\n\n".join([task.title, task.brief.description, task.report.summary, said])
            review = Task(
                kind="verdict", step="test review", title="the test review", cause=task.id, batch=task.batch
            )
            review.brief, review.reads = (
                Brief(description=about),
                Span(f"{attempt.work.commit}^", str(attempt.work.commit)),
            )
            review.criteria, review.max_attempts = [TESTS_MAY_CHANGE], 1
            self.state.add(review)

    def release_held_back(self) -> bool:
        """Nothing is under way. Let changes that wait in vain start again, and say if there were any."""
        state = self.state
        may_be_replanned = bool(state.with_status("failed"))
        stranded = [
            task
            for task in stack.held_back(state)
            if may_be_replanned
            or any(each.status in ("skipped", "done") for each in stack.built_on(state, task))
        ]
        for task in stranded:
            self._build_again(task.last, "Work that it was built on has not merged, or not as it was then.")
        return bool(stranded)

    def send_back(self, attempt: Attempt, ending: Ending, said: str) -> None:
        state, task = self.state, self.state.tasks[attempt.task]
        if stack.is_outdated(state, attempt):
            self._build_again(attempt, f"{said}\nWork that it was built on has been corrected since.")
            return
        self._excuse_work_built_on(attempt)
        task.feedback, left = said, self._attempts_left(task)
        if left > 0:
            if task.kind == "change" and task.route.tier and ending != "conflict":
                self._climb(task, is_last=left == 1)
            state.put_back(attempt, ending, said)
            return
        state.end(attempt, ending, said)
        if task.step == "test review":
            self._give_up_test_review(task)
        else:  # without a new plan, the subtask that failed is what a person needs to see
            state.move(task, "skipped" if task.is_optional or task.step == "replan" else "failed")

    def send_back_early(self, attempt: Attempt, said: str) -> None:
        """Its worker starts on a failure that has been seen once. Nobody is blamed until it is confirmed."""
        state, task = self.state, self.state.tasks[attempt.task]
        left, tier = self._attempts_left(task), task.route.tier
        # A person is not asked for the top tier on a suspicion.
        would_ask = tier and self.next_tier(tier, left == 1) != self.next_tier(tier, False)
        if left <= 0 or would_ask or state.spares_of(task) or stack.is_outdated(state, attempt):
            return
        task.feedback, attempt.is_suspect = said, True
        if tier:
            self._climb(task, is_last=left == 1)
        state.tell(f"{task.title} seems to break a gate. Its worker starts on that while it is confirmed.")
        state.move(task, "pending")

    def confirm(self, suspect: Attempt, said: str) -> None:
        """The failure for which it was sent back early is its own."""
        self._excuse_work_built_on(suspect)
        self.state.tasks[suspect.task].feedback = said
        self.state.end(suspect, "outdated" if stack.is_outdated(self.state, suspect) else "gate_failed", said)

    def _excuse_work_built_on(self, rejected: Attempt) -> None:
        """A dependant may have failed only because this change was broken."""
        for attempt in self.state.attempts:
            if rejected.number in attempt.started_on and (attempt.has_failed or attempt.ending == "replan"):
                task = self.state.tasks[attempt.task]
                task.extra_attempts += 1
                if task.status == "failed":
                    self.state.move(task, "pending")

    def _build_again(self, attempt: Attempt, said: str) -> None:
        self.state.tasks[attempt.task].feedback = said
        self.state.put_back(attempt, "outdated", "starts again, since work that it was built on has changed.")

    def _has_more_to_do(self, attempt: Attempt) -> bool:
        """Part of its subtask remains, and its worker is still getting somewhere."""
        task = self.state.tasks[attempt.task]
        so_far = [_progress(each) for each in task.attempts if each.ending == "partial"]
        most = max(self.state.run.workflow.attempts, MAX_PARTIAL_TURNS)
        is_unfinished = attempt.report.remaining and attempt.report.status in ("done", "partial")
        return bool(
            is_unfinished and attempt.agent and len(so_far) < most and _progress(attempt) not in so_far
        )

    def _go_on(self, attempt: Attempt, problem: str) -> None:
        task, left = self.state.tasks[attempt.task], "; ".join(attempt.report.remaining)
        step = "Go on with it. If it is not part of your subtask, report `done` without it."
        task.feedback = f"You said that this remains: {left}\n{step}\n{problem}".strip()
        task.extra_attempts += 1
        self.state.put_back(attempt, "partial", f"goes on with what remains: {left}")

    def _message_refused(self, attempt: Attempt, said: str) -> None:
        """This costs no attempt. An agent is asked for a subject once, and a person after that."""
        task = self.state.tasks[attempt.task]
        may_ask = attempt.agent and all(each.ending != "message_refused" for each in task.attempts)
        refusal = f"The project's commit hook takes the change, but not its message:\n{said}"
        task.feedback = f"{refusal}\nReport again, with a `subject` and a `summary` that it takes."
        self.state.put_back(attempt, "message_refused", "a hook refused its commit message.")
        if not may_ask:
            self.state.move(
                task, "blocked", Question("message", f"{refusal}\nAnswer with a subject that it takes.")
            )

    def _attempts_left(self, task: Task) -> int:
        allowed = self.state.run.workflow.attempts if task.kind == "change" else ANSWER_TRIES
        return (task.max_attempts or allowed) + task.extra_attempts - task.attempt_count

    def _may_be_told(self, task: Task, ending: Ending) -> bool:
        """A command would only do the same again."""
        was_told = any(attempt.ending == ending for attempt in task.attempts)
        return not (was_told or task.brief.command) and self._attempts_left(task) > 0

    def _climb(self, task: Task, *, is_last: bool) -> None:
        if higher := self.next_tier(str(task.route.tier), is_last):
            task.route.tier, task.route.fallback = higher, 0

    def _no_change(self, attempt: Attempt, task: Task) -> None:
        """A review may be mistaken, and a host may hand out a cell that only asks for reading."""
        is_a_result = attempt.report.status == "no_change" and task.step != "gate fix"
        if (
            is_a_result
            or attempt.report.data.get("failure")
            or task.step == "review fix"
            or self.state.run.hosted
        ):
            self.state.end(attempt, "declined", f"needs no change, says its worker. {attempt.report.summary}")
            self.state.move(task, "done")
        else:
            self.send_back(
                attempt, "no_change", "It changed no file. If none needs changing, report `no_change`."
            )

    def _hold(self, task: Task, question: Question) -> None:
        self.state.move(task, "awaiting_approval", question)

    def _tests_reviewed(self, review: Task, *, agrees: bool, reason: str) -> None:
        task = self.state.tasks[str(review.cause)]
        if task.status != "merging" or task.question is None:  # its cell was closed meanwhile
            return
        if agrees:
            task.last.tests_allowed_by, task.question = "a reviewer", None
            self.state.tell(f"A reviewer agreed to the changed tests of {task.title}. {reason}")
        else:
            self._hold(
                task, Question("tests", f"{task.question.text}\nA reviewer did not agree to that. {reason}")
            )

    def _give_up_test_review(self, review: Task) -> None:
        self.state.move(review, "skipped")
        self._tests_reviewed(review, agrees=False, reason="")

    def _fault(self, attempt: Attempt, task: Task, ending: Ending, detail: str) -> None:
        state, is_clients = self.state, ending == "client_fault"
        task.route.faults, task.route.fallback = task.route.faults + 1, task.route.fallback + 1
        trouble = "cannot run" if is_clients else "is not answering"
        state.put_back(attempt, ending, f"{attempt.agent} {trouble}. {detail[:200]}")
        if task.route.faults <= PROVIDER_RETRIES:
            return
        if task.step == "test review":
            self._give_up_test_review(task)
            return
        if task.is_optional:  # the others of its step go on without it
            task.feedback = f"{attempt.agent} {trouble}. {detail[:300]}"
            state.warn(f"{task.id} is left out: {task.feedback}")
            state.move(task, "skipped")
            return
        culprit = "The agent's client" if is_clients else "The model's provider"
        state.move(
            task,
            "blocked",
            Question("provider", f"{culprit} failed {task.route.faults} times: {detail[:300]}"),
        )

    def _lost(self, attempt: Attempt, task: Task, host: str) -> None:
        spent = f" The ${attempt.cost_usd:.2f} that it had spent is counted." if attempt.cost_usd else ""
        self.state.put_back(
            attempt, "lost", f"it was running on {host}, which is lost. It starts again.{spent}"
        )
        in_a_row = len(list(takewhile(lambda each: each.ending == "lost", reversed(task.attempts))))
        if in_a_row % MAX_LOST_HOSTS == 0:
            said = f"{in_a_row} hosts in a row were lost under it. It may exhaust their memory."
            self.state.move(task, "blocked", Question("host", f"{said} You can `retry` or `skip`."))


def _keep_remaining(task: Task) -> None:
    """A worker that was sent back for something else reports only on that."""
    report = task.last.report
    if len(task.attempts) > 1 and task.last.agent and not report.remaining:
        before = task.attempts[-2]
        if before.has_failed and before.report.remaining and before.report.status != "failed":
            report.handoff["remaining"] = before.report.remaining


def _progress(attempt: Attempt) -> object:
    return attempt.report.remaining, attempt.work.changed, attempt.work.lines


def _tally(report: Report) -> str:
    verdicts = Counter(each.verdict for each in report.verdicts)
    return (
        ", ".join([f"{len(report.findings)} finding(s)", *(f"{n} {each}" for each, n in verdicts.items())])
        + "."
    )


def _was_nudged(task: Task) -> bool:
    """Since it last failed."""
    earlier = takewhile(lambda attempt: not attempt.has_failed, reversed(task.attempts))
    return any(attempt.ending == "nudged" for attempt in earlier)
