"""Starting work: who does a task, in which workspace, and within which limits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from mail.tools import release_exactly, swarmmail_init, take_unread
from swarm.agents import FAULTS, AgentSpec, Limits, Reply, Usage
from swarm.engine import prompts, stragglers
from swarm.engine.coordinator import Coordinator
from swarm.engine.outcomes import PROVIDER_RETRIES
from swarm.engine.scheduler import Scheduler
from swarm.executors.base import Assignment
from swarm.model import guidance, stack
from swarm.model.accounts import local_time
from swarm.model.attempt import Attempt, Report
from swarm.model.events import Waiting
from swarm.model.lifecycle import DELIVERED
from swarm.model.task import Question, Task
from swarm.records import applying
from swarm.records.tracking import hold
from swarm.routing import Router
from swarm.workflows.decisions import has_agents

FAULT_PAUSE_SECONDS = 2.0  # times the rounds so far, once every fallback has been tried
# No worker is kept for a change that takes longer to join the stack, as when a lock file is written anew.
MAX_ARRIVAL_SECONDS = 2.0


class Dispatcher:
    def __init__(self, coordinator: Coordinator) -> None:
        self.record = coordinator.record
        self.config = coordinator.config
        self.router = coordinator.router  # for workers, which may be on a cluster
        self.router_here = Router(self.config, self.record.run.agent)  # for planners and reviewers
        self.scheduler = Scheduler(coordinator.paths.overlap)
        self.agents: dict[int, AgentSpec] = {}  # by attempt, while it runs
        # By attempt. Its worker and its workspace are taken until its result has been taken in or dropped.
        self.under_way: dict[int, Assignment] = {}
        self.waiting = False  # something could start, but for a passing reason
        self._told: set[str] = set()

    def start_work(self, *, may_spend: bool) -> list[Assignment]:
        """Mark as started all that can start now. Until it `may_spend`, that is only commands."""
        record, run = self.record, self.record.run
        self.waiting, run.waiting_until = False, None
        started = []
        for task in list(record.tasks.values()) if may_spend else ():
            if task.kind != "change" and task.status == "pending" and self._has_room_for(task):
                started.append(self._start(task, f"{run.id}.{task.id}"))

        busy = [each.worker for each in self.under_way.values()]
        free = [name for n in range(run.workflow.workers, 0, -1) if (name := f"{run.id}.w{n}") not in busy]
        del free[: len(busy) - len(set(busy))]  # a spare has the name of the worker beside it
        arriving = stack.next_to_stack(record, self._is_arriving) if free else []
        for task, under in self.scheduler.startable(record, arriving) if free else ():
            if record.is_being_replanned(task):
                continue
            if any(need is each for need in under for each in arriving):
                # It can start in a moment. A less urgent subtask would take its worker for a whole turn, or
                # the last place under a limit on its agent.
                free = [] if self.config.concurrency else free[1:]
            elif (may_spend or task.brief.command) and (assignment := self._start(task, free[-1], under)):
                started.append(assignment)
                free.pop()
            if not free:
                break
        if free and (slow := stragglers.slowest(record)):
            started.append(self._start_spare(slow))
        self._announce_wait()
        return list(filter(None, started))

    def reserve_files(self, task: Task, worker: str | None = None) -> bool:
        """Reserve its files, or renew that. If someone else has one, the run waits."""
        if not (refusal := hold(self.record.session, task, worker)):
            self._told.discard(task.id)
            return True
        self.waiting = True
        if task.id not in self._told:
            self._told.add(task.id)
            self.record.tell(f"{task.title} waits for its files. {refusal}")
        return False

    def may_merge(self, task: Task) -> bool:
        """Not while someone has a file that it lost in a long pause, as when a laptop slept."""
        if task.id in self._told and self.reserve_files(task, self.record.run.id):
            release_exactly(self.record.session, task.held)
        return task.id not in self._told

    def count(self, attempt: Attempt, usage: Usage) -> None:
        """Note what an attempt has used so far."""
        usage = agent.priced(usage) if (agent := self.agents.get(attempt.number)) else usage
        attempt.cost_usd = attempt.cost_usd if usage.cost_usd is None else usage.cost_usd
        attempt.tokens = attempt.tokens if usage.tokens is None else usage.tokens

    def count_turn(self, attempt: Attempt, reply: Reply) -> None:
        """Take in what a turn has spent, and what it has learnt about its account."""
        record, accounts, now = self.record, self.record.run.accounts, self.record.now()
        self.count(attempt, reply.usage)
        if agent := self.agents.pop(attempt.number, None):
            accounts.report(agent, reply.quotas)
            if reply.ending == "finished":
                accounts.served(agent, now)
            elif reply.limit and (name := accounts.pause(agent, reply.limit, now)):
                until = local_time(accounts.pauses[name].until, now)
                record.tell(
                    f"{name} has reached a usage limit, and is paused until {until}. {reply.detail[:200]}"
                )
        if reply.ending == "over_budget":
            self.stop_if_over_budget()
        if reply.ending not in FAULTS:
            record.tasks[attempt.task].route.faults, attempt.conversation = 0, reply.conversation
        elif attempt.conversation:  # with its new totals, or the next turn would be billed for this one too
            attempt.conversation = reply.conversation or attempt.conversation

    def stop_if_over_budget(self) -> bool:
        """Stop the run if it has spent all that it may."""
        run, (dollars, tokens) = self.record.run, self.record.spent()
        if dollars >= run.budget_usd:
            self.record.stop("over_budget", f"It has spent ${dollars:.2f} of its ${run.budget_usd:.2f}.")
        elif tokens >= run.budget_tokens:
            self.record.stop("over_budget", f"It has used {tokens:,} of its {run.budget_tokens:,} tokens.")
        return run.stopping == "over_budget"

    def _is_arriving(self, task: Task) -> bool:
        is_fresh = self.record.now() < (task.last.ended or 0) + MAX_ARRIVAL_SECONDS
        return is_fresh and task.id not in self._told

    def _announce_wait(self) -> None:
        """Say once that a usage limit holds up the whole run."""
        record, run, until = self.record, self.record.run, self.record.run.waiting_until
        if until and until != run.announced_wait and not (run.stopping or stack.is_busy(record)):
            run.announced_wait = until
            record.emit(Waiting(until=until, local_time=local_time(until, record.now())))

    def _start(self, task: Task, worker: str, under: Sequence[Task] = ()) -> Assignment | None:
        """`under` are the changes in the merge queue that it starts on."""
        record, agent = self.record, None
        if task.needs_agent and not (agent := self._agent_for(task)):
            return None
        if task.kind == "change":
            if not self.reserve_files(task, worker):
                return None
            swarmmail_init(record.session_of(worker), worker, task.title)
        workspace = task.workspace or self._free_workspace()
        attempt = record.start(task, worker, agent.label if agent else None, workspace)
        stack.start_on(record, attempt, under)
        if agent:
            self.agents[attempt.number] = agent
        prompt, follow_up = self._prompts(task, agent) if task.role == "worker" else ("", "")
        self.under_way[attempt.number] = Assignment(
            attempt=attempt.number,
            count=task.attempt_count,
            task=task.id,
            step=task.step,
            role=task.role,
            title=task.title,
            description=task.brief.description,
            files=task.brief.scope,
            worker=worker,
            doer=None if task.by_hand else agent or task.brief.command,
            workspace=workspace,
            rank=self.scheduler.rank(task),
            base=task.reads.at if task.reads else stack.tip_of(record, under),
            starts_early=bool(under or (task.reads and task.reads.is_early)),
            earlier=attempt.work.commit,
            conflicts=list(attempt.work.conflicts),
            reported=_reported(task),
            prompt=prompt,
            follow_up=follow_up,
            conversation=attempt.conversation,
            feedback=task.feedback,
            limits=self._limits(),
            is_private=task.is_private,
            may_be_reviewed=has_agents(record),
        )
        return self.under_way[attempt.number]

    def _start_spare(self, task: Task) -> Assignment | None:
        """Under its first worker's name, since it needs the same reservations."""
        first, agent, limits = task.last, self.agents[task.last.number], self._limits()
        can_pay = limits.cost_usd and limits.cost_usd > 2 * (first.cost_usd or 0)
        if (
            not (can_pay and self.router.has_room(agent, list(self.agents.values())))
            or self.stop_if_over_budget()
        ):
            return None
        workspace = self._free_workspace()
        number = self.record.start_spare(task, workspace).number
        self.agents[number] = agent
        self.under_way[number] = replace(
            self.under_way[first.number],
            attempt=number,
            workspace=workspace,
            conversation=None,
            limits=limits,
        )
        return self.under_way[number]

    def _free_workspace(self) -> int:
        taken = self.record.workspaces
        taken |= {each.workspace for each in self.under_way.values()}
        return next(number for number in count(1) if number not in taken)

    def _has_room_for(self, task: Task) -> bool:
        """A step that fans out keeps to the run's number of workers."""
        running = [each for each in self.record.tasks.values() if each.job and each.status == "running"]
        return not task.job or len(running) < self.record.run.workflow.workers

    def _prompts(self, task: Task, agent: AgentSpec | None) -> tuple[str, str]:
        mail = take_unread(self.record.store, task.last.worker) if agent else ""
        follow_up = f"You are now {task.last.worker}. Go on.\n\n{prompts.follow_up(self.record, task, mail)}"
        return prompts.worker_prompt(self.record, task, mail, with_memories=bool(agent)), follow_up

    def _agent_for(self, task: Task) -> AgentSpec | None:
        """None if it must wait, or if the run has no budget left."""
        record, route = self.record, task.route
        router = self.router if task.role == "worker" else self.router_here
        router = Router(self.config, route.agent) if route.agent else router
        tier = route.tier = route.tier or (task.job and task.job.tier) or self._first_tier(task)
        if router.needs_consent(tier) and not record.run.top_tier:
            said = f"It would next use the top tier ({router.choice(tier).label})."
            record.move(task, "awaiting_approval", Question("top tier", said))
            return None
        if self.stop_if_over_budget():
            return None
        choices = router.choices(tier)
        if (agent := self._available(task, choices)) is None:
            self.waiting = True
            return None
        on_a_host = record.run.cluster and task.role == "worker"  # which has agents of its own
        if not (agent.command or on_a_host):  # a cell joined a run of commands, or the config changed
            record.stop("blocked", f"No agent is installed for {task.id}. Install one, or `skip` it.")
            return None
        rounds = route.faults // len(choices)
        is_resting = rounds and record.now() < (task.last.ended or 0) + rounds * FAULT_PAUSE_SECONDS
        if is_resting or not self.router.has_room(agent, list(self.agents.values())):
            self.waiting = True
            return None
        return agent

    def _available(self, task: Task, choices: list[AgentSpec]) -> AgentSpec | None:
        """The first choice whose account is not paused. With None, the run notes how long it has to wait."""
        run, route, now = self.record.run, task.route, self.record.now()
        # If the others only fail, the last retry waits for a paused account and does not ask a person.
        paused = run.accounts.first_to_reset(choices, now) if route.faults >= PROVIDER_RETRIES else None
        route.fallback = run.accounts.first_free(choices, route.fallback, now) if paused is None else paused
        if (until := run.accounts.paused_until(choices[route.fallback])) > now:
            run.waiting_until = min(run.waiting_until or until, until)
            if not run.is_listed:  # someone is waiting for a command to return
                self.record.stop(
                    "blocked",
                    f"The usage limit of {choices[route.fallback].label} resets at {local_time(until, now)}.",
                )
            return None
        return choices[route.fallback]

    def _first_tier(self, task: Task) -> str:
        record, run = self.record, self.record.run
        if task.role != "worker":  # it does not stop the run to ask for the top tier, but takes the one below
            tier, ladder = self.router_here.first_tier(task.role), self.router_here.tiers()
            # It is never a weaker model than an author. One that is on no tier cannot be compared.
            if task.role == "reviewer" and tier in ladder:
                authors = {
                    each.last.tier for each in record.with_status("merging", *DELIVERED) if each.attempts
                }
                tier = next((each for each in reversed(ladder) if each in {tier, *authors}), tier)
            if not self.router_here.needs_consent(tier) or run.top_tier:
                return tier
            record.warn("A role is routed to the top tier. Set allow_top = true to let it use that.")
            return ladder[-2]

        # A higher tier than the routed one is taken where it costs less per success, or the checks are weak.
        routed, ladder = self.router.first_tier("worker", task.brief.category), self.router.tiers()
        higher = ladder[ladder.index(routed) + 1 :] if routed in ladder else []
        allowed = [tier for tier in higher if run.top_tier or not self.router.needs_consent(tier)]
        is_routed = self.router.is_routed(task.brief.category)
        return applying.starting_tier(record, task, [routed, *allowed], is_routed=is_routed)

    def _limits(self) -> Limits:
        run, budget, (dollars, tokens) = self.record.run, self.config.budget, self.record.spent()
        return Limits(
            seconds=run.seconds,
            silence_seconds=self.config.silence,
            cost_usd=min(budget.attempt_usd, run.budget_usd - dollars),
            tokens=min(budget.attempt_tokens, run.budget_tokens - tokens),
        )


def _reported(task: Task) -> Report:
    """What its commit message starts from. If a hook had refused that, a person may have given a subject."""
    if task.guidance and any(attempt.ending == "message_refused" for attempt in task.attempts):
        return replace(task.report, subject=guidance.split(task.guidance[-1])[1])
    return task.report
