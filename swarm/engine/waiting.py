"""Applying usage limits and provider faults to a run. These run inside a transaction."""

from swarm.agents import AgentSpec, Reply
from swarm.engine.moves import move
from swarm.engine.outcomes import PROVIDER_RETRIES
from swarm.runs.record import Record
from swarm.runs.state import Job
from swarm.runs.waiting import local_time


def note_limits(record: Record, agent: AgentSpec, reply: Reply) -> None:
    """Take in what a turn learnt about its account."""
    accounts, now = record.run.accounts, record.store.now()
    accounts.report(agent, reply.quotas)
    if reply.ending == "finished":
        accounts.served(agent, now)
    elif reply.limit and (name := accounts.pause(agent, reply.limit, now)):
        until = local_time(accounts.pauses[name].until, now)
        record.tell(f"{name} has reached a usage limit, and is paused until {until}. {reply.detail[:200]}")


def available_choice(record: Record, job: Job, choices: list[AgentSpec]) -> AgentSpec | None:
    """Who may do the job now. With None, the run notes how long it has to wait."""
    run, now = record.run, record.store.now()
    # If the others only fail, the last retry waits for a paused account and does not ask a person.
    if job.faults >= PROVIDER_RETRIES and (paused := run.accounts.first_to_reset(choices, now)) is not None:
        place = paused
    else:
        place = run.accounts.first_free(choices, job.fallback, now)
    job.fallback = place  # so that its next fault moves on from this choice
    if (until := run.accounts.paused_until(choices[place])) > now:
        run.waiting_until = min(run.waiting_until or until, until)
        return None
    return choices[place]


def retry_provider_faults(record: Record) -> None:
    """As a run resumes, what only a provider had blocked gets its retries again."""
    for subtask in record.with_status("blocked"):
        if subtask.faults > PROVIDER_RETRIES:
            subtask.faults, subtask.fallback, subtask.question = 0, 0, ""
            move(record, subtask, "pending")
