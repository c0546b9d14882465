"""What the gates do next, and what their verdicts mean for the run. They do one job at a time."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial

from hive.errors import Refusal
from swarm.engine.coordinator import Coordinator
from swarm.engine.merge_queue import Change, GateVerdict, Rejection, merge
from swarm.judge.evidence import add_judgement, why_unfit
from swarm.judge.judge import Judge
from swarm.judge.running import GateRunner
from swarm.model.gates import Gate
from swarm.model.task import Task
from swarm.workspace.context import RunContext

MAX_HELD_CONFLICTS = 50
MAX_UNSTABLE_VERDICTS = 3  # on one change, before the run stops

Job = Callable[[], GateVerdict]  # runs outside any transaction


class Gatekeeper:
    def __init__(self, coordinator: Coordinator, context: RunContext, run_gates: GateRunner) -> None:
        self.coordinator = coordinator
        self.record = coordinator.record
        self.context = context
        self.judge = Judge(context, run_gates, self.record.run.base)
        self._prepared: set[str] = set()
        self._unstable: Counter[str] = Counter()

    @property
    def is_ready(self) -> bool:
        """Whether the project's own gates are known to be able to run."""
        return bool(self._prepared) or not self.record.run.gates

    def trial(self) -> Job | None:
        """A job that must come before any merge: looking for new gates' programs, then running them."""
        head, gates = self.record.run.head, deepcopy(self.record.run.gates)
        if not self._prepared.issuperset(gate.command for gate in gates):
            return lambda: GateVerdict(self.judge.prepare(head, gates))
        if any(gate.is_untried for gate in gates):
            return lambda: GateVerdict(self.judge.try_gates(head, gates))
        return None

    def merging(self, tasks: list[Task]) -> Job:
        run = self.record.run
        changes = [Change.of(task, run.workflow.build) for task in tasks]
        accepted = list(run.evidence.changed_expectations)
        return partial(merge, self.context, self.judge, run.head, changes, deepcopy(run.gates), accepted)

    def take_verdict(self, verdict: GateVerdict) -> None:
        record, run = self.record, self.record.run
        for position, gate in enumerate(verdict.gates):
            before, run.gates[position] = run.gates[position], gate
            gate.required = before.required  # a plan may have arrived meanwhile
            self._prepared.add(gate.command)
            self._tell_of(before, gate)
        for judgement, allowed_by in verdict.judgements:
            add_judgement(run.evidence, judgement, allowed_by)
        for cell, commit in verdict.merged.items():
            self.coordinator.outcomes.merged(record.tasks[cell].last, commit)
        if verdict.rejection:
            self._reject(record.tasks[verdict.rejection.cell], verdict.rejection)

    def stop_if_unfit(self) -> None:
        run = self.record.run
        if reason := why_unfit(run.gates, plan_is_known=bool(self.record.subtasks)):
            self.record.stop("blocked", reason)

    def _tell_of(self, before: Gate, gate: Gate) -> None:
        record, run = self.record, self.record.run
        for test in gate.flaky_tests[len(before.flaky_tests) :][:5]:
            record.warn(f"`{test}` is flaky: it failed and then passed on the same commit.")
        if gate.not_run and gate.kind == "lint":
            record.warn(f"`{gate.command}` is not run, since {gate.not_run}.")
        elif before.green is None and gate.green is False:
            rule = "It must end green" if gate.required else "Only new failures will block a merge"
            what = ", ".join(gate.failing[:5]) or " ".join(gate.output.splitlines()[-4:])[-400:]
            when = "before any change" if run.head == run.base else "on the run's branch"
            record.warn(f"`{gate.command}` fails {when}. {rule}. {what}")
        elif gate.green and not before.green:
            record.tell(f"`{gate.command}` is green.")

    def _reject(self, task: Task, rejection: Rejection) -> None:
        outcomes, said = self.coordinator.outcomes, rejection.said
        if rejection.why == "changed_tests":
            outcomes.changed_tests(task.last, said)
        elif rejection.why == "unstable":  # nobody is to blame, so the change stays in the queue
            gate = said.partition(" failed on ")[0]
            self.record.warn(f"{gate} is flaky or broken: it also fails without the change.")
            self._unstable[task.id] += 1
            if self._unstable[task.id] % MAX_UNSTABLE_VERDICTS == 0:
                self.record.stop(
                    "blocked", f"A gate now fails on a commit that it passed. Mend its environment. {said}"
                )
        else:
            self._hold_conflicts(task, rejection.conflicts)
            outcomes.send_back(task.last, rejection.why, said)

    def _hold_conflicts(self, task: Task, paths: tuple[str, ...]) -> None:
        """Holding these, its next attempt cannot lose the same race again."""
        task.work.conflicts = sorted({*task.work.conflicts, *paths})
        for path in paths[:MAX_HELD_CONFLICTS]:
            with suppress(Refusal):
                if path != "." and (pattern := self.coordinator.paths.in_git(path)) not in task.held:
                    task.also_held.append(pattern)
