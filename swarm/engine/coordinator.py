"""Applying a run's rules to its record, inside a transaction, for runners and subagents alike."""

from dataclasses import replace

from hive.errors import Refusal
from mail.paths import Paths
from mail.tools import holds_of
from swarm.config import Config
from swarm.engine import effects
from swarm.engine.outcomes import Outcomes, Screening
from swarm.executors.base import AttemptResult
from swarm.judge.evidence import cover, why_unfit
from swarm.judge.gates import project_gates
from swarm.judge.screening import among, in_scope, protected_changes
from swarm.judge.shared_files import beyond_adding
from swarm.model.attempt import Attempt
from swarm.model.gates import Gate
from swarm.model.lifecycle import DELIVERED, Ending
from swarm.model.task import Task
from swarm.model.workflow import Build
from swarm.records import applying, cells
from swarm.records.record import Record
from swarm.routing import Router
from swarm.workflows import steps
from swarm.workflows.decisions import CompleteGates, End, OpenBatch
from swarm.workspace.commits import changed_files, readable


class Coordinator:
    def __init__(self, record: Record, config: Config, router: Router) -> None:
        self.record = record
        self.config = config
        self.router = router
        self.paths = Paths(record.repo)
        self.outcomes = Outcomes(record, self._next_tier)

    def begin(self) -> None:
        """Take up a run that is new, or that was stopped."""
        run = self.record.run
        run.launched = 0
        # These gates are tried again, and what is still wrong with them is then said again.
        about_them = {gate.command for gate in run.gates if not gate.green}
        run.warnings = [warning for warning in run.warnings if warning.gate not in about_them]
        were_named = any(gate.source == "option" for gate in run.gates)
        if why_unfit(run.gates, plan_is_known=True) and self.config.gates is not None and not were_named:
            # The person has answered by naming other checks.
            own = [gate for gate in run.gates if gate.source in ("plan", "verify")]
            run.gates, run.detects_gates = [*project_gates(self.record.repo, self.config), *own], False
        for gate in run.gates:
            if not gate.green:  # whatever made it red may have been mended
                gate.forget()
        cells.take_cells(self.record)

    def advance(self) -> None:
        """No work is under way, so give the run something to do, or stop it."""
        record, run = self.record, self.record.run
        if self.outcomes.release_held_back():
            return
        reused = [gate for gate in run.gates if gate.is_reused and gate.green and record.subtasks]
        match steps.decide(record):
            case End("completed") if reused:  # nothing has merged, and the result needs evidence of its own
                run.proved = run.head
                for gate in reused:
                    gate.forget()
            case End(status, reason):
                record.stop(status, reason)
            case OpenBatch(batch):
                record.tell("The batch is merged. The next one starts.")
                run.batch, run.batch_base = batch, run.head
            case CompleteGates():
                self.complete_gates()
            case list(tasks):
                effects.add_tasks(record, tasks)
            case effect:
                effects.apply(record, effect)

    def take_result(self, attempt: Attempt, result: AttemptResult) -> None:
        """An attempt's worker has stopped."""
        record, task, reply = self.record, self.record.tasks[attempt.task], result.reply
        attempt.ended, task.by_hand = record.now(), False
        if result.lost:
            self.outcomes.turn_unfinished(attempt, "lost", result.lost)
            return
        attempt.report = result.report
        attempt.work = replace(result.work, saved=result.work.saved or attempt.work.saved)
        for warning in filter(None, [*result.warnings, reply.warning]):
            record.warn(warning)
        if task.kind == "change":
            reserved = holds_of(record.store, attempt.worker)
            task.also_held += [path for path in reserved if path not in task.held]

        if reply.ending != "finished":
            if task.kind == "change" and result.problem and not result.work.commit:
                record.warn(f"{task.id} ({task.title}): {result.problem}")  # it says where the work is
            ending: Ending = "usage_limit" if reply.limit else reply.ending
            self.outcomes.turn_unfinished(attempt, ending, reply.detail)
        elif task.role == "worker":
            self.outcomes.delivered(attempt, self._screen(task, result))
        elif problem := result.problem or self._adopt_plan(attempt):
            self.outcomes.send_back(attempt, "rejected", problem)
        else:
            self.outcomes.answered(attempt)

    def _screen(self, task: Task, result: AttemptResult) -> Screening:
        changed = result.work.changed
        scope = [*task.held, *task.brief.shared]
        own = in_scope(self.paths, scope, changed) if task.brief.scope else set(changed)
        strays = sorted(set(changed) - own) if result.outside is None else result.outside
        if strays:
            strays = applying.allow_likely_files(self.record, task, sorted(own), strays)
        held = among(self.paths, task.held, changed)
        shared = set(among(self.paths, task.brief.shared, changed)).difference(held)
        wiped, edited = beyond_adding(self.record.repo.root, str(result.work.commit), shared)
        task.work.warnings += [f"does more than add to {readable(path)}, which is shared" for path in edited]
        return Screening(
            outside=strays,
            undoes=[
                *(f"keeps {path}, which merged work deleted or moved" for path in result.resurrected),
                *(f"deletes or overwrites {path}, which it may only add to" for path in wiped),
                *result.forbidden,
            ],
            needs_a_person=[
                *protected_changes(self.paths, self.config.protected, task.brief.files, changed),
                *result.credentials,
            ],
            problem=result.problem,
            refused_message=result.refused_message,
        )

    def _adopt_plan(self, attempt: Attempt) -> str:
        """Make subtasks of a planner's plan. Returns why not, if the hive refuses one of its cells."""
        from swarm.planning.plan import Plan

        if attempt.report.plan and self.record.run.workflow.find(Build):
            plan, step = Plan.model_validate(attempt.report.plan), self.record.tasks[attempt.task].step
            if step == "replan":  # a new plan after a failure may not drop the criteria
                plan.acceptance = self.record.run.acceptance or plan.acceptance
            elif step == "revise" and self.record.run.acceptance and not plan.acceptance:
                plan.acceptance = [*self.record.run.acceptance, self.record.run.revisions[-1][:2000]]
            try:
                cells.adopt_plan(self.record, plan, by_person=False)
            except Refusal as refusal:
                return refusal.message
        return ""

    def complete_gates(self) -> None:
        """The last commit must pass each subtask's own check, and the tests of any project that is new."""
        record, run = self.record, self.record.run
        run.proved = run.head
        new = [
            Gate(task.brief.verify, "verify") for task in record.with_status(*DELIVERED) if task.brief.verify
        ]
        if run.detects_gates:
            changed = changed_files(record.repo.root, run.base, run.head)
            new += cover(record.repo.root, run.head, changed, run.gates, run.evidence)
        for gate in new:
            if all(gate.command != known.command for known in run.gates):
                run.gates.append(replace(gate, required=True))

    def _next_tier(self, tier: str, is_last: bool) -> str | None:
        """The top tier is worth a person's attention only for the last attempt."""
        higher = self.router.next_tier(tier)
        is_allowed = higher and (is_last or self.record.run.top_tier or not self.router.needs_consent(higher))
        return higher if is_allowed else None
