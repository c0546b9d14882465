"""A run with its tasks and attempts, and the only ways to move them. Each move is also an event."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from swarm.model import events, lifecycle
from swarm.model.attempt import Attempt
from swarm.model.lifecycle import RUN_MOVES, TASK_MOVES, Ending, RunStatus, TaskStatus
from swarm.model.run import Run, RunWarning
from swarm.model.task import PLANNED, Question, Task

MAX_WARNINGS = 50


class RunState:
    run: Run
    tasks: dict[str, Task]  # in the order in which they were added
    attempts: list[Attempt]  # by number
    now: Callable[[], float]

    def emit(self, event: events.Event) -> None:
        """Called after each move, for whoever keeps the run."""
        raise NotImplementedError

    @property
    def subtasks(self) -> dict[str, Task]:
        return {id: task for id, task in self.tasks.items() if task.kind == "change"}

    def own_spending(self) -> tuple[float, int]:
        """Dollars and tokens, as far as they are known."""
        dollars = sum(attempt.cost_usd or 0 for attempt in self.attempts)
        return dollars, sum(attempt.tokens or 0 for attempt in self.attempts)

    @property
    def workspaces(self) -> set[int | None]:
        """Those that its tasks keep for their next attempt."""
        return {task.workspace for task in self.tasks.values()}

    def attempt(self, number: int) -> Attempt:
        return self.attempts[number - 1]

    def with_status(self, *statuses: TaskStatus) -> list[Task]:
        """The subtasks that have one of these."""
        return [task for task in self.tasks.values() if task.status in statuses and task.kind == "change"]

    def is_being_replanned(self, task: Task) -> bool:
        """Whether a planner is at work on a plan that will replace it, so that it must not start."""
        planners = (each for each in self.tasks.values() if each.step in ("replan", "revise"))
        return task.cause == PLANNED and any(each.status not in lifecycle.SETTLED for each in planners)

    def tell(self, words: str) -> None:
        self.emit(events.Notice(words=words))

    def warn(self, words: str, *, gate: str = "") -> None:
        if (warning := RunWarning(words, gate)) not in self.run.warnings:
            self.run.warnings = [*self.run.warnings, warning][-MAX_WARNINGS:]
            self.emit(events.Notice(kind="warning", words=words))

    def stop(self, status: RunStatus, reason: str = "") -> None:
        """End the run with this status, once its workers have stopped. The first reason stands."""
        if not self.run.stopping:
            self.run.stopping, self.run.reason = status, reason

    def finish(self) -> None:
        """Take the status that it was stopping for. No work is under way."""
        status, self.run.stopping = self.run.stopping, None
        if status and status != self.run.status:
            self.run.ended = self.now()
            self._move_run(status)

    def reopen(self) -> None:
        """It is about to go on. What only a provider or an unusable answer had stopped is tried again."""
        run = self.run
        if run.status == "failed":
            run.rounds_from = len(self.tasks)
        run.stopping, run.reason, run.launched, run.ended = None, "", self.now(), None
        if run.status != "running":  # a run whose runner died still has that status
            self._move_run("running")
        for task in self.tasks.values():
            if task.status == "blocked" and task.question and task.question.about == "provider":
                task.route.fallback = 0
                self.retry(task)
            elif task.status == "failed" and task.kind != "change":
                task.route.tier = None
                self.retry(task)

    def wake(self) -> None:
        """A stopped run of subagents has no runner to wait for, so it goes on once there is work again."""
        if self.run.hosted and self.run.status not in ("running", "cancelled"):
            self.reopen()

    def next_id(self, step: str) -> str:
        return f"{step.replace(' ', '-')}-{sum(each.step == step for each in self.tasks.values()) + 1}"

    def add(self, task: Task, *, is_news: bool = False) -> Task:
        task.id = task.id or self.next_id(task.step)
        self.tasks[task.id] = task
        self.emit(events.TaskAdded(task=task.id, title=task.title, is_news=is_news))
        if task.question:
            self.move(
                task, "awaiting_approval" if task.question.about == "approval" else "blocked", task.question
            )
        return task

    def move(self, task: Task, status: TaskStatus, question: Question | None = None) -> None:
        before = task.status
        lifecycle.move(task, status, TASK_MOVES)
        task.question = question
        if before == "merging":
            task.last.position = None
        # A command starts afresh anywhere. An agent's conversation belongs to its folder.
        starts_afresh = task.brief.command and status in ("pending", "merging") and not task.by_hand
        if task.attempts and (starts_afresh or status in (*lifecycle.SETTLED, "failed")):
            task.last.workspace = task.last.conversation = None
        self.emit(
            events.TaskMoved(task=task.id, title=task.title, before=before, status=status, question=task.asks)
        )

    def start(
        self, task: Task, worker: str, agent: str | None = None, workspace: int | None = None
    ) -> Attempt:
        """A new attempt, which takes over what the last one had done."""
        attempt = Attempt(
            number=len(self.attempts) + 1,
            task=task.id,
            worker=worker,
            turn=len(task.attempts),
            agent=agent,
            tier=task.route.tier if agent else None,
            workspace=workspace,
            guidance_given=len(task.guidance),
            started=self.now(),
        )
        attempt.work.commit, attempt.work.saved = task.work.commit, task.work.saved
        attempt.work.conflicts = list(task.work.conflicts)
        if task.attempts and _client(task.last.agent) == _client(agent):
            attempt.conversation = task.last.conversation
        self.attempts.append(attempt)
        task.attempts.append(attempt)
        if task.status != "running":
            self.move(task, "running")
        doer = worker.rpartition(".")[2] if task.kind == "change" else agent or "no agent"
        count = task.attempt_count
        self.emit(
            events.AttemptStarted(
                attempt=attempt.number, task=task.id, title=task.title, count=count, doer=doer
            )
        )
        return attempt

    def start_spare(self, task: Task, workspace: int) -> Attempt:
        """Start a second attempt beside the one that is under way, from the same commit."""
        spare = replace(
            deepcopy(task.last), number=len(self.attempts) + 1, is_spare=True, workspace=workspace
        )
        spare.started, spare.action, spare.conversation = self.now(), "", None
        spare.is_second, spare.cost_usd, spare.tokens = True, None, None
        self.attempts.append(spare)
        self.emit(
            events.AttemptStarted(
                attempt=spare.number,
                task=task.id,
                title=task.title,
                count=task.attempt_count,
                doer="a second worker, since the first is slow",
            )
        )
        return spare

    def spares_of(self, task: Task) -> list[Attempt]:
        return [each for each in self.attempts if each.is_spare and each.task == task.id and not each.ending]

    def promote(self, spare: Attempt) -> None:
        """It becomes its task's own attempt. If that one is still under way, they change places."""
        task = self.tasks[spare.task]
        if task.last.ending is None:
            task.attempts.pop().is_spare = True
        spare.is_spare, spare.turn = False, len(task.attempts)
        task.attempts.append(spare)
        if task.status != "running":
            self.move(task, "running")

    def clear_suspects(self) -> None:
        """Their failures were not confirmed, so their changes return to the queue and their retries end."""
        for task in self.tasks.values():
            if suspect := task.suspect:
                self._clear(task, suspect)

    def _clear(self, task: Task, suspect: Attempt) -> None:
        if (retry := task.last) is not suspect:
            self.end(retry, "outrun")
            self.move(task, "pending")
            retry.is_spare = retry.is_second = True
            task.attempts.pop()
            suspect.workspace = suspect.conversation = None  # the retry has changed both
        if task.status != "pending":  # its cell was edited meanwhile, and cannot be used
            self.end(suspect, "cancelled")
            return
        suspect.is_suspect, task.feedback, task.route.tier = False, "", suspect.tier
        self.tell(f"{task.title}: its failure was not confirmed, so its change returns to the merge queue.")
        self.move(task, "merging")

    def end(self, attempt: Attempt, ending: Ending, detail: str = "") -> None:
        task = self.tasks[attempt.task]
        lifecycle.end(attempt, ending)
        attempt.ended = attempt.ended or self.now()
        later = task.attempts[attempt.turn + 1 :] if attempt.is_suspect else []
        self.emit(
            events.AttemptEnded(
                attempt=attempt.number,
                task=task.id,
                title=task.title,
                count=task.attempt_count - len(later),
                ending=ending,
                has_failed=attempt.has_failed,
                detail=detail.strip().partition("\n")[0][:300],
            )
        )

    def put_back(self, attempt: Attempt, ending: Ending, detail: str = "") -> None:
        """End an attempt, and let its task start again unless another is still at work on it."""
        self.end(attempt, ending, detail)
        task = self.tasks[attempt.task]
        if not attempt.is_spare and all(each.ending for each in task.attempts):
            self.move(task, "pending")

    def retry(self, task: Task) -> None:
        """Let a task that waits for a person start again."""
        if task.status == "failed":  # it gets as many attempts as at first
            task.extra_attempts = task.attempt_count
        elif task.question and task.question.about == "top tier":  # refused, so it keeps the tier that it had
            task.route.tier = "mid"
        elif task.question and task.status == "awaiting_approval":
            task.feedback = f"A person turned this down. {task.question.text}"
            task.extra_attempts += 1
            self.end(task.last, "rejected", task.feedback)
        task.route.faults = 0
        self.move(task, "pending")

    def skip(self, task: Task) -> None:
        for attempt in task.attempts:
            if attempt.ending is None:
                self.end(attempt, "skipped")
        self.move(task, "skipped")

    def _move_run(self, status: RunStatus) -> None:
        lifecycle.move(self.run, status, RUN_MOVES)
        self.emit(events.RunMoved(run=self.run.id, status=status))


def _client(agent: str | None) -> str:
    """A conversation can go on with another model, but not with another client."""
    return (agent or "").partition(":")[0]
