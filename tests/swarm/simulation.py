"""A run with no database, process or real clock. Chance plays its agents, its gates and its person."""

import operator
import random
from dataclasses import replace
from functools import partial
from itertools import count

from swarm.engine import overlap, stragglers
from swarm.engine.outcomes import Outcomes, Screening
from swarm.engine.scheduler import Scheduler
from swarm.model import stack
from swarm.model.attempt import Finding, Position, Report, Verdict, Work
from swarm.model.gates import Footprint, Gate
from swarm.model.run import Run
from swarm.model.state import RunState
from swarm.model.task import PLANNED, Brief, Task
from swarm.model.workflow import Approve, Build, MakePlan
from swarm.planning import graph
from swarm.workflows import steps
from swarm.workflows.decisions import CompleteGates, End, OpenBatch
from swarm.workflows.files import find_workflow

MAX_TURNS = 3000
UNFINISHED = ("failed", "timeout", "silent", "over_budget", "provider_fault", "client_fault", "lost")


class Simulation(RunState):
    def __init__(self, pattern, seed):
        self.chance = random.Random(seed)
        # At 1, an agent never does what is wanted, which is where an endless loop would show.
        self.odds = {who: self.chance.choice([0, 0.2, 0.5, 1]) for who in ("reviewer", "decline", "red")}
        self.odds |= {who: self.chance.choice([0, 0, 0.1, 0.3, 1]) for who in ("turn", "worker", "gate")}
        self.now = partial(next, count(1))
        self.tasks, self.attempts, self.events = {}, [], []
        self.outcomes, self.scheduler = Outcomes(self), Scheduler(operator.eq)
        self.run = Run(
            id="r-1", created=0, workflow=find_workflow(None, pattern), goal="g", root="", base="0", head="0"
        )
        self.run.gates = [Gate("test", required=True, green=True, footprint=Footprint(seed % 2 * 60))]
        self.run.workflow.steps = [
            replace(step, second_attempts=seed % 3 == 0) if isinstance(step, Build) else step
            for step in self.run.workflow.steps
        ]
        self.run.unapproved = "It needs approval." if self.run.workflow.find(Approve) else ""
        if not self.run.workflow.find(MakePlan):
            self._adopt_plan(1)

    def emit(self, event):
        self.events.append(event)

    def drive(self):
        """As the runner does, until the run stops."""
        for _ in range(MAX_TURNS):
            is_starting = not (self.run.stopping or self.run.awaits_plan_approval)
            overlap.settle(self)
            stragglers.settle(self)
            if is_starting:
                self._start_all()
            suspects = [task.suspect for task in self.tasks.values() if task.suspect]
            moves = [partial(self._confirm, each) for each in suspects]
            moves += [
                partial(self._end_turn, each)
                for each in self.attempts
                if each.ended is None and not self.tasks[each.task].suspect  # a retry's result waits
            ]
            if is_starting:
                moves += [partial(self._stack, task.last) for task in stack.next_to_stack(self)[:1]]
            if is_starting and not suspects:
                moves += [partial(self._judge, task.last) for task in stack.stacked(self)[:1]]
            if moves:
                self.chance.choice(moves)()
                self._interfere()
            elif self.run.stopping:
                self.finish()
                return
            else:
                self._advance()
        raise AssertionError(f"It does not end. Its last tasks: {list(self.tasks)[-8:]}")

    def steer(self):
        """A person deals with all that waits for them, and resumes the run."""
        if self.run.epic_id:
            self.run.unapproved = ""
        for task in list(self.tasks.values()):
            if task.kind != "change":
                if task.status == "blocked" and task.question.about != "provider":
                    self.retry(task)
            elif task.status == "awaiting_approval" and self.chance.random() < 0.5:
                task.last.tests_allowed_by = "a person"
                self.move(task, "merging")
            elif task.status in ("awaiting_approval", "blocked", "failed"):
                self.chance.choice([self.retry, self.skip])(task)
        self.reopen()

    def _happens(self, what):
        return self.chance.random() < self.odds[what]

    def _interfere(self):
        roll, unsettled = self.chance.random(), self.with_status("pending", "running")
        if roll < 0.01:
            self.stop(self.chance.choice(["cancelled", "interrupted", "over_budget"]))
        elif roll < 0.03 and unsettled:
            self.chance.choice(unsettled).guidance.append("Do it so.")

    def _start_all(self):
        overlap.read_early(self)
        for task in list(self.tasks.values()):
            if task.kind != "change" and task.status == "pending":
                self.start(task, task.id, "agent")
        for task, under in self.scheduler.startable(self):
            if len(self.with_status("running")) < self.run.workflow.workers:
                attempt = self.start(task, task.id, None if task.brief.command else "agent")
                attempt.built_on = [each.last.number for each in under]
        if slow := stragglers.slowest(self):
            self.start_spare(slow, 0)

    def _advance(self):
        if self.outcomes.release_held_back():
            return
        match steps.decide(self):
            case End(status, reason):
                self.stop(status, reason)
            case OpenBatch(batch):
                self.run.batch, self.run.batch_base = batch, self.run.head
            case CompleteGates():
                self.run.proved = self.run.head
            case tasks:
                for task in tasks:
                    self.add(task)

    def _end_turn(self, attempt):
        task, attempt.ended = self.tasks[attempt.task], self.now()
        if attempt.is_spare:
            stragglers.spare_ended(self, attempt, has_delivered=not self._happens("turn"))
        if attempt.ending or attempt.is_spare:
            attempt.ended = attempt.ending and attempt.ended  # a spare's result may wait
            return
        if self.run.stopping or self.chance.random() < 0.03:
            self.outcomes.turn_unfinished(attempt, "cancelled" if self.run.stopping else "usage_limit", "")
        elif self._happens("turn"):
            self.outcomes.turn_unfinished(attempt, self.chance.choice(UNFINISHED), "")
        elif task.kind == "change":
            self._work(task, attempt)
        else:
            self._answer(task, attempt)

    def _work(self, task, attempt):
        pick = self.chance.choice
        attempt.work = Work(f"work-{attempt.number}", changed=[pick("ab")], lines=pick([5, 100, 700]))
        attempt.work.is_sensitive = pick([False, True])
        screening, trouble = Screening([], [], []), self._happens("worker") and self.chance.randrange(8)
        if task.step != "build" and self._happens("decline"):
            attempt.work, attempt.report = Work(), Report(status="no_change", handoff={"rejected": ["No."]})
        elif trouble is False:
            pass
        elif trouble < 3:
            screening[trouble].append("something")
        elif trouble == 3:
            attempt.work, attempt.report = Work(), Report(status=pick(["done", "no_change"]))
        elif trouble == 4:
            attempt.report = pick(
                [Report(question="Which?"), Report(status="failed"), Report(status="replan")]
            )
        elif trouble == 5:
            screening = screening._replace(**{pick(["problem", "refused_message"]): "No."})
        else:
            attempt.report = Report(status="partial", handoff={"remaining": [str(attempt.number)]})
        self.outcomes.delivered(attempt, screening)

    def _answer(self, task, attempt):
        report, pick = attempt.report, self.chance.choice
        if task.kind != "plan":
            for index in range(len(task.criteria)):
                is_unmet = self._happens("reviewer") and pick([False, True])
                report.verdicts.append(Verdict(index, "unmet" if is_unmet else "met"))
            if self._happens("reviewer"):
                report.findings = [
                    Finding(f"Fault {attempt.number}", pick(["", "a", "b", str(attempt.number)]))
                ]
        elif (roll := self.chance.random()) < 0.1:
            report.question = "Which?"
        elif roll < 0.15:
            report.answer = "Nothing needs changing."
        else:
            self._adopt_plan(self.chance.randint(1, 5))
        self.outcomes.answered(attempt)

    def _adopt_plan(self, size):
        run, chance = self.run, self.chance
        for task in self.with_status("pending", "failed"):
            self.skip(task)
        needs = [[each for each in range(at) if chance.random() < 0.4] for at in range(size)]
        batches = graph.batches(needs, [None] * size, by_depth=run.workflow.build.by_level)
        ids = [f"cell-{len(self.tasks) + at}" for at in range(size)]
        for id, own, batch in zip(ids, needs, batches, strict=True):
            brief = Brief(files=[chance.choice("abcdef")], command=chance.choice([None, None, None, "true"]))
            task = Task(id=id, title=id, brief=brief, needs=[ids[at] for at in own], cause=PLANNED)
            task.batch = run.batch + batch - min(batches)
            self.add(task)
        run.epic_id, run.acceptance = "epic", chance.choice([[], ["It works."]])

    def _stack(self, attempt):
        if self._happens("gate") and self.chance.random() < 0.3:
            self.outcomes.send_back(attempt, "conflict", "")
        else:
            attempt.position = Position(stack.tip_of(self, stack.stacked(self)), f"stacked-{self.now()}")

    def _judge(self, attempt):
        if not self._happens("gate"):
            assert attempt.position.on == self.run.head
            self.outcomes.merged(attempt, attempt.position.commit)
            self.run.gates[0].green = not self._happens("red")
        elif not attempt.tests_allowed_by and self.chance.random() < 0.5:
            self.outcomes.changed_tests(attempt, "a test")
        else:
            if self.chance.random() < 0.5:
                self.outcomes.send_back_early(attempt, "")
            if not attempt.is_suspect:
                self.outcomes.send_back(attempt, "gate_failed", "")

    def _confirm(self, suspect):
        if self.run.stopping or self.chance.random() < 0.4:
            self.clear_suspects()
        else:
            self.outcomes.confirm(suspect, "")
