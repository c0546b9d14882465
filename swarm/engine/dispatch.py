"""Starting work: who does a job, in which workspace, and within which limits."""

from copy import deepcopy
from itertools import count

from mail.paths import Paths
from mail.tools import swarmmail_init, take_unread
from swarm.agents import AgentSpec, Limits
from swarm.config import Config
from swarm.engine import prompts
from swarm.engine.attempt import Attempt
from swarm.engine.inquiries import Question
from swarm.engine.moves import hold, move
from swarm.engine.scheduler import Scheduler
from swarm.engine.stages import stop
from swarm.engine.waiting import available_choice
from swarm.routing import Router
from swarm.runs.record import Record
from swarm.runs.state import Job, Subtask, Turn

FAULT_PAUSE_SECONDS = 2.0  # times the rounds so far, once every fallback has been tried


class Dispatcher:
    def __init__(self, record: Record, config: Config, router: Router, paths: Paths) -> None:
        self.record = record
        self.config = config
        self.router = router  # for workers, which may be on a cluster
        self.router_here = Router(config, record.run.agent)  # for planners and reviewers
        self.scheduler = Scheduler(paths.overlap)
        self.agents: dict[int, AgentSpec] = {}  # by turn, while it runs
        self.waiting = False  # something could start, but for a passing reason
        self.gates_are_ready = not record.run.gates  # their environment is made, and has their programs
        self._told: set[str] = set()

    def start_work(self) -> list[Attempt | Question]:
        """Mark as started all that can start now."""
        record, run = self.record, self.record.run
        self.waiting, run.waiting_until = False, None
        started: list[Attempt | Question] = []

        for inquiry in run.inquiries:
            if self.gates_are_ready and not inquiry.running and inquiry.findings is None:
                inquiry.tier = inquiry.tier or self._consented(self.router_here.first_tier(inquiry.role))
                if agent := self._agent_for(inquiry, inquiry.kind):
                    inquiry.running = True
                    turn = self._new_turn(
                        inquiry,
                        inquiry.kind,
                        f"{run.id}.{inquiry.kind.split()[0]}{inquiry.subtask or ''}",
                        agent,
                    )
                    record.tell(f"Started the {inquiry.kind} with {agent.label}")
                    snapshot = deepcopy(run), deepcopy(inquiry)
                    started.append(
                        Question(
                            *snapshot, agent, turn.worker, turn.number, inquiry.conversation, self._limits()
                        )
                    )

        busy = {subtask.worker for subtask in record.with_status("running")}
        free = [name for n in range(run.pattern.workers, 0, -1) if (name := f"{run.id}.w{n}") not in busy]
        for subtask in self.scheduler.startable(record.subtasks, run.batch) if free else ():
            # No money is spent until the gates are known to be able to run.
            if (self.gates_are_ready or subtask.run) and (attempt := self._start(subtask, free[-1])):
                started.append(attempt)
                free.pop()
                if not free:
                    break
        return started

    def _start(self, subtask: Subtask, worker: str) -> Attempt | None:
        record, run = self.record, self.record.run
        agent = None
        if not subtask.run and not subtask.by_hand:
            subtask.tier = subtask.tier or self._first_tier(subtask)
            if self.router.needs_consent(subtask.tier) and not run.top_tier:
                subtask.question = (
                    f"It would next use the top tier ({self.router.choice(subtask.tier).label})."
                )
                subtask.asks_for_top = True
                move(record, subtask, "awaiting_approval")
                record.tell(f"{subtask.id} ({subtask.title}) needs a person: {subtask.question}")
                return None
            if not (agent := self._agent_for(subtask, subtask.id)):
                return None
        subtask.worker = worker
        if refusal := hold(record, subtask):
            self.waiting = True
            if subtask.id not in self._told:
                self._told.add(subtask.id)
                record.tell(f"{subtask.title} waits for its files. {refusal}")
            return None
        swarmmail_init(record.session_of(worker), worker, subtask.title)
        subtask.attempts, subtask.question, subtask.guidance_given = (
            subtask.attempts + 1,
            "",
            len(subtask.guidance),
        )
        move(record, subtask, "running")
        turn = self._new_turn(subtask, subtask.id, worker, agent)
        again = f", attempt {subtask.attempts}" if subtask.attempts > 1 else ""
        record.tell(f"Started {subtask.title} ({worker.rpartition('.')[2]}{again})")
        return self._attempt(subtask, turn, agent)

    def _attempt(self, subtask: Subtask, turn: Turn, agent: AgentSpec | None) -> Attempt:
        record, store = self.record, self.record.store
        mail, memories = "", []
        if agent:
            from learning.tools import memories_for

            mail = take_unread(store, turn.worker)
            memories = memories_for(store, f"{subtask.title} {subtask.description[:500]}", 3)
        packet = whole = prompts.packet(record, subtask, memories, mail)
        if subtask.conversation:
            packet = f"You are now {turn.worker}. Go on.\n\n{prompts.follow_up(subtask, mail)}"
        assert subtask.worktree
        return Attempt(
            cell=subtask.id,
            title=subtask.title,
            description=subtask.description,
            files=list(subtask.files),
            number=subtask.attempts,
            turn=turn.number,
            worker=turn.worker,
            worktree=subtask.worktree,
            base=record.run.head,
            earlier=subtask.commit,
            conflicts=list(subtask.conflicts),
            doer=None if subtask.by_hand else agent or subtask.run,
            packet=packet,
            whole_packet=whole if subtask.conversation else "",
            feedback=subtask.feedback,
            conversation=subtask.conversation,
            limits=self._limits(),
        )

    def _first_tier(self, subtask: Subtask) -> str:
        """The routed tier, or a higher one where evidence says that it costs less per success."""
        from learning.tools import choose_tier

        routed, ladder = self.router.first_tier("worker", subtask.category), self.router.tiers()
        higher = ladder[ladder.index(routed) + 1 :] if routed in ladder else []
        allowed = [tier for tier in higher if self.record.run.top_tier or not self.router.needs_consent(tier)]
        return choose_tier(self.record.store, self.record.run.goal, [routed, *allowed]) if allowed else routed

    def _consented(self, tier: str) -> str:
        """A planner or reviewer does not stop the run to ask for the top tier: it takes the one below."""
        refused = self.router_here.needs_consent(tier) and not self.record.run.top_tier
        if refused:
            self.record.warn("A role is routed to the top tier. Set allow_top = true to let it use that.")
        return self.router_here.tiers()[-2] if refused else tier

    def _agent_for(self, job: Job, subject: str) -> AgentSpec | None:
        """None if it must wait, or if the run has no budget left."""
        record = self.record
        assert job.tier
        if self.over_budget():
            return None
        router = self.router if isinstance(job, Subtask) else self.router_here
        if (agent := available_choice(record, job, router.choices(job.tier))) is None:
            self.waiting = True
            return None
        on_a_host = record.run.cluster and isinstance(job, Subtask)  # which has agents of its own
        if not (agent.command or on_a_host):  # a cell joined a run of commands, or the config changed
            stop(record, "blocked", f"No agent is installed for {subject}. Install one, or `skip` it.")
            return None
        rounds = job.faults // len(router.choices(job.tier))
        resting = (
            rounds
            and record.store.now() < (record.turns_of(subject)[-1].ended or 0) + rounds * FAULT_PAUSE_SECONDS
        )
        if resting or not self.router.has_room(agent, list(self.agents.values())):
            self.waiting = True
            return None
        if job.conversation_with != agent.agent:
            job.conversation, job.conversation_with = None, agent.agent
        return agent

    def over_budget(self) -> bool:
        """Stop the run if it has spent all that it may."""
        run, (dollars, tokens) = self.record.run, self.record.spent()
        if dollars >= run.budget_usd:
            stop(self.record, "over_budget", f"It has spent ${dollars:.2f} of its ${run.budget_usd:.2f}.")
        elif tokens >= run.budget_tokens:
            stop(self.record, "over_budget", f"It has used {tokens:,} of its {run.budget_tokens:,} tokens.")
        return run.stopping == "over_budget"

    def _limits(self) -> Limits:
        run, budget, (dollars, tokens) = self.record.run, self.config.budget, self.record.spent()
        return Limits(
            seconds=run.seconds,
            silence_seconds=self.config.silence,
            cost_usd=min(budget.attempt_usd, run.budget_usd - dollars),
            tokens=min(budget.attempt_tokens, run.budget_tokens - tokens),
        )

    def _new_turn(self, job: Job, subject: str, worker: str, agent: AgentSpec | None) -> Turn:
        record = self.record
        if job.worktree is None:
            jobs: list[Job] = [*record.subtasks.values(), *record.run.inquiries]
            taken = {each.worktree for each in jobs}
            job.worktree = next(number for number in count(1) if number not in taken)
        label, tier = (agent.label, job.tier) if agent else (None, None)
        record.turns.append(Turn(len(record.turns) + 1, subject, worker, label, tier, record.store.now()))
        if agent:
            self.agents[len(record.turns)] = agent
        return record.turns[-1]
