"""Staying with a run until it stops: driving it in this process, or watching another's."""

import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from cli import dispatch, output
from cli.following import follow, in_background, leave_running
from cli.signals import STOP_SIGNALS
from cli.views.swarm import swarm_plan
from hive.session import Session
from hive.store import Store
from hive.tool import Result
from swarm.api import control
from swarm.api.plans import plan_of
from swarm.api.summary import summarise
from swarm.model.events import Event
from swarm.model.workflow import Land
from swarm.records.liveness import true_status
from swarm.records.record import Record


def drive_and_report(session: Session, record: Record, as_json: bool, *, after: int) -> None:
    if record.run.hosted:  # its host's subagents do the work
        show_summary(control.swarm_resume(session, record.run.id), as_json)
        return
    if in_background() and record.run.status != "completed":
        leave_running(record, as_json)
        return
    run_here(session, record, stop_on_signals(), after)
    report_and_exit(record, as_json)


def stop_on_signals() -> threading.Event:
    interrupted = threading.Event()
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: interrupted.set())
    return interrupted


def run_here(
    session: Session,
    record: Record,
    interrupted: threading.Event,
    after: int,
    is_shown: Callable[[Event], bool] | None = None,
) -> None:
    """Run it in a thread, and show it from this one, which alone receives signals."""
    id = record.run.id
    drive: Callable[[Store, str, threading.Event], Record]
    if record.run.backlog:
        from swarm.backlog.supervisor import supervise as drive
    else:
        from swarm.engine.runner import drive

    def work() -> None:
        with closing(Store(session.store.repo)) as store:
            drive(store, id, interrupted)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        try:
            follow(
                record, lambda seconds: bool(wait([running], seconds).done), after=after, is_shown=is_shown
            )
        except BaseException:
            interrupted.set()
            raise
        running.result()


def show_summary(summary: Result, as_json: bool) -> None:
    if as_json:
        print(dispatch.to_json(summary))
    else:
        output.show("swarm", "swarm_status", summary)


def report_and_exit(record: Record, as_json: bool) -> None:
    record.reload()
    summary, run = summarise(record), record.run
    if "approval" in summary and not as_json:
        output.say(swarm_plan(plan_of(record)))
    show_summary(summary, as_json)
    was_not_landed = (
        (run.workflow.find(Land) or run.pull_request) and not run.is_handed_over and run.head != run.base
    )
    counts = summary.get("counts", {})  # a backlog's
    is_stuck = (
        counts.get("stuck") or counts.get("unfinished") or (run.pull_request and run.pull_request.stuck)
    )
    sys.exit(summary["status"] != "completed" or bool(was_not_landed or is_stuck))


def last_event(record: Record) -> int:
    return max((row["id"] for row in record.story()), default=0)


def has_stopped(record: Record, seconds: float) -> bool:
    if stopped := true_status(record) != "running":
        return stopped
    time.sleep(seconds)
    record.reload()
    return False


def watch_and_report(record: Record, as_json: bool, after: int) -> None:
    follow(record, lambda seconds: has_stopped(record, seconds), after=after)
    report_and_exit(record, as_json)
