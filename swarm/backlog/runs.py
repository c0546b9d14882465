"""A backlog's runs: starting one for a cell, taking up those left unfinished, and acting on each ending."""

from contextlib import suppress
from typing import Literal

from hive.cells.cell import BLOCKED, State
from hive.cells.index import load, operations_of
from hive.cells.landing.review import CodeInReview, cells_in_review
from hive.cells.replay import COMMENT, EDIT
from hive.errors import Refusal
from hive.tools import hive_comment, hive_update, owner_of
from swarm.api.control import prepare_resume, swarm_cancel
from swarm.api.start import Request, create_run
from swarm.judge.evidence import why_unfit
from swarm.model.backlog import Backlog
from swarm.model.events import NeedsPerson
from swarm.model.lifecycle import OVER, UNFINISHED
from swarm.model.run import BACKLOG
from swarm.model.workflow import Land
from swarm.records.liveness import has_runner
from swarm.records.own_cell import comment_once, why_stuck
from swarm.records.record import Record

MAX_FRESH_STARTS = 2  # for a cell whose result no longer fits the branch
_OF_A_BACKLOG = f"parent GLOB '{BACKLOG}*'"

# A setback is no fault of the cell's: a provider is down, or a gate cannot run.
RunOutcome = Literal["done", "failure", "setback", "neither"]


class CellRuns:
    def __init__(self, record: Record, backlog: Backlog, claimant: str) -> None:
        self.record = record
        self.store = record.store
        self.session = record.session
        self.options = backlog.options
        self.claimant = claimant

    def start(self, cell: State, base: str | None) -> Record:
        """Making the run claims the cell, in one transaction."""
        options = self.options
        for earlier in self._of_cell(cell["id"]):
            if earlier.run.status not in OVER:  # it asked a question, and a person reopened the cell instead
                swarm_cancel(self.session, earlier.run.id)
        request = Request(
            pattern=options.pattern or "swarm",
            plans=bool(options.pattern),
            task=cell["id"],
            claimant=self.claimant,
            parent=self.record.run.id,
            base=base,
            onto=self.record.run.base_branch,
            land=options.land,
            pr=options.pr,
            gates=options.gates,
            attempts=options.attempts,
            agent=options.agent,
            timeout=options.timeout,
        )
        return create_run(self.store, request)

    def unfinished(self) -> list[str]:
        """The runs that were stopped by a kill, Ctrl-C or a budget, or have a runner elsewhere."""
        return self._ids("json_extract(state, '$.status') IN ('running', 'interrupted', 'over_budget')")

    def unlanded(self) -> list[str]:
        """The completed runs that are still to land, or to open their pull request."""
        reviews = map(CodeInReview.of, cells_in_review(self.store))
        waiting = {review.run for review in reviews if not review.pull_request}
        ids = [id for id in self._ids("json_extract(state, '$.status') = 'completed'") if id in waiting]
        return [id for id in ids if Record(self.store, id).run.workflow.find(Land)]

    def after_setbacks(self) -> list[str]:
        """The runs to try again. A gate may have been mended by a commit, so that cell starts afresh."""
        again = []
        is_stuck = f"json_extract(state, '$.cell') IN (SELECT id FROM cells WHERE stage = {BLOCKED})"
        for id in self._ids(f"json_extract(state, '$.status') = 'blocked' AND {is_stuck}"):
            child = Record(self.store, id)
            if _waits_for_a_provider(child):
                again.append(id)
            elif _has_unfit_gates(child):
                hive_update(self.session, str(child.run.cell), status="open")
        return again

    def take_up(self, id: str) -> Record | None:
        """Make it ready for a runner. None if it has one, or has lost its cell."""
        child = Record(self.store, id)
        if has_runner(child) or self.cancel_if_lost(child):
            return None
        self.adopt(child)
        prepare_resume(child)
        return child

    def adopt(self, child: Record) -> None:
        """From now on it spends this backlog's budget."""
        with self.record.editing(), child.editing():
            ours, run = self.record.run, child.run
            assert ours.backlog
            if run.parent != ours.id:
                dollars, tokens = child.own_spending()
                ours.backlog.carried_usd += dollars
                ours.backlog.carried_tokens += tokens
                ours.budget_usd += dollars
                ours.budget_tokens += tokens
                run.parent = ours.id
            run.budget_usd, run.budget_tokens = ours.budget_usd, ours.budget_tokens

    def cancel_if_lost(self, child: Record) -> bool:
        """In another clone, someone may have closed, released or claimed a cell that this run holds."""
        with self.store.transaction():
            child.reload()
            run = child.run
            cell = load(self.store.db, str(run.cell)) or {}
            holds = run.status in UNFINISHED
            is_ours = (cell.get("status"), cell.get("assignee")) == ("in_progress", run.claimant)
            if not holds or owner_of(self.store, str(run.cell)) != run.id:
                return False
            if is_ours and not cell.get("deleted"):
                return False
        with self.record.editing():
            self.record.tell(f"Someone else has moved {run.cell}, so run {run.id} is cancelled.")
        with suppress(Refusal):  # it has just completed, or is slow to stop
            swarm_cancel(self.session, run.id)
        return True

    def ended(self, child: Record) -> RunOutcome:
        """Tell how it went. The run itself has marked its cell if it is stuck."""
        run, verdict = child.run, _verdict(child)
        cell = load(self.store.db, str(run.cell)) or {}
        name = f"{run.cell} ({cell.get('title', run.goal)[:80]})"
        with self.record.editing():
            if run.status != "completed" or cell.get("status") == "blocked":
                if run.status not in UNFINISHED:
                    self.record.tell(f"Stuck: {name}. {why_stuck(child)}")
            elif run.landed:
                self.record.tell(f"Landed on {run.landed}: {name}")
            elif cell.get("status") != "in_review":
                self.record.tell(f"Closed: {name}")
            elif run.pull_request or not run.workflow.find(Land):
                self.record.tell(
                    f"In review at {run.pull_request.url if run.pull_request else run.branch}: {name}"
                )
            else:
                return self._not_landed(child, name)
        return verdict

    def block(self, cell: str, reason: str) -> None:
        with self.record.editing():
            hive_update(self.session, cell, status="blocked")
            comment_once(self.session, cell, reason)
            self.record.emit(NeedsPerson(status="blocked", task=cell, words=f"Stuck: {cell}. {reason}"))

    def was_given_up(self, cell: str) -> bool:
        """Whether it is open only because its last result was turned down."""
        for operation in reversed(operations_of(self.store.db, cell)):
            fields = operation.data.get("set")
            if operation.kind == EDIT and isinstance(fields, dict) and "status" in fields:
                return False
            if operation.kind == COMMENT and operation.data.get("given_up"):
                return True
        return False

    def _not_landed(self, child: Record, name: str) -> RunOutcome:
        run, cell = child.run, str(child.run.cell)
        outdated = [
            each for each in self._of_cell(cell) if each.run.is_outdated and each.run.parent == run.parent
        ]
        if run.is_outdated and len(outdated) <= MAX_FRESH_STARTS:
            with child.editing():
                child.run.given_up = f"It no longer fits {run.base_branch}, so its cell starts afresh."
            hive_update(self.session, cell, status="open")
            said = f"The result of run {run.id} no longer fits {run.base_branch}. It is on {run.branch}."
            hive_comment(self.session, cell, said)
            self.record.tell(f"Starting afresh: {name}. {said}")
            return "neither"
        reason = run.reason.partition("\n")[0]
        is_new = comment_once(self.session, cell, f"Run {run.id} completed on {run.branch}. {reason}")
        if is_new and run.is_outdated:  # the run has told of any other cause
            self.record.emit(NeedsPerson(status="blocked", task=cell, words=f"Stuck: {name}. {reason}"))
        else:
            self.record.tell(f"Stuck: {name}. {reason}")
        return "failure"

    def _of_cell(self, cell: str) -> list[Record]:
        return [Record(self.store, id) for id in self._ids("json_extract(state, '$.cell') = ?", cell)]

    def _ids(self, test: str, *values: object) -> list[str]:
        query = f"SELECT id FROM runs WHERE {_OF_A_BACKLOG} AND {test} ORDER BY number"
        return [id for (id,) in self.store.db.execute(query, values)]


def _verdict(child: Record) -> RunOutcome:
    if child.run.status == "blocked" and (_waits_for_a_provider(child) or _has_unfit_gates(child)):
        return "setback"
    if child.run.status == "failed":
        return "failure"
    return "done" if child.run.status == "completed" else "neither"


def _waits_for_a_provider(child: Record) -> bool:
    return {task.question.about for task in child.tasks.values() if task.question} == {"provider"}


def _has_unfit_gates(child: Record) -> bool:
    return bool(why_unfit(child.run.gates, plan_is_known=True))
