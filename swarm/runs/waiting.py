"""What people see of a run's usage limits."""

from datetime import datetime

from hive.times import iso_seconds
from hive.tool import Result
from swarm.runs.record import Record


def local_time(moment: float, now: float) -> str:
    when = datetime.fromtimestamp(moment).astimezone()
    is_today = when.date() == datetime.fromtimestamp(now).date()
    return f"{when:%H:%M:%S %Z}" if is_today else f"{when:%a %d %b %H:%M %Z}"


def waiting_because(record: Record) -> str:
    """Why a run that has a runner does nothing, or "" if no usage limit is the cause."""
    run, now = record.run, record.store.now()
    is_busy = record.with_status("running", "merging") or any(inquiry.running for inquiry in run.inquiries)
    if is_busy or run.stopping or not run.waiting_until or run.waiting_until <= now:
        return ""
    names = " and ".join(run.accounts.paused(now))
    return f"It waits for the usage limit of {names}, and goes on at {local_time(run.waiting_until, now)}."


def quotas_of(record: Record) -> list[Result]:
    return [
        {
            "account": account,
            "window": quota.window,
            "percent_left": max(round(100 * (1 - quota.used)), 0),
            "resets_at": iso_seconds(quota.resets_at),
        }
        for account, quota in record.run.accounts.current_quotas(record.store.now())
    ]


def end_pauses(record: Record) -> None:
    """A person says that the limits no longer hold, as after buying more usage."""
    with record.editing():
        record.run.accounts.pauses, record.run.waiting_until = {}, None
