"""The tool that takes holds."""

import time

from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.store import Store
from hive.times import iso_seconds
from hive.tool import Result, tool
from mail import agents, waiting
from mail.reservations import holds, queue
from mail.reservations.holds import MAX_NAMED, Hold
from mail.reservations.queue import Obstacle, ReservationRequest, WaitQueue
from mail.schema import tables

MAX_PATHS = 2_000
MAX_TTL = 30 * 24 * 3600
MAX_REASON = 1_000


@tool("mail reserve", "worker", acts=True, wait="wait_seconds")
def swarmmail_reserve(
    session: Session,
    paths: list[str],
    exclusive: bool = True,
    ttl_seconds: float = 3600,
    reason: str = "",
    wait_seconds: float = 0,
) -> Result:
    """Hold files or globs before editing.

    You get all of them or none. Asking again for what you hold renews it.

    Args:
        paths: Files, folders or globs, from the repository's top.
        exclusive: Keep everyone else out. A shared hold keeps out only exclusive ones.
        ttl_seconds: When the hold ends by itself.
        reason: What others are told, such as the cell's id.
        wait_seconds: Wait in line this long if they are held. Over MCP it is cut to 50.
    Example:
        swarm mail reserve "src/auth/**" README.md --reason "Add OAuth"
    """
    require_range("ttl_seconds", ttl_seconds, 0.001, MAX_TTL)
    require_range("wait_seconds", wait_seconds, 0, waiting.MAX_SECONDS)
    require_text("reason", reason, MAX_REASON, blank=True)
    store = session.store
    request = ReservationRequest(agents.check_in(session), normalised(store, paths), exclusive)
    if wait_seconds:
        return _wait_in_line(session, request, ttl_seconds, reason, wait_seconds)
    return _reserve(store, request, ttl_seconds, reason)


def reserve_exactly(session: Session, patterns: list[str], ttl: float, reason: str) -> None:
    """For a run. It checks its workers' diffs, so it need not hold what their symlinks lead to."""
    _reserve(session.store, ReservationRequest(agents.check_in(session), patterns, True), ttl, reason)


def _reserve(store: Store, request: ReservationRequest, ttl: float, reason: str) -> Result:
    with store.transaction():
        if obstacles := WaitQueue(store).obstacles(request):
            raise _conflict(
                obstacles, "Work on something else, write to them, or ask again with wait_seconds."
            )
        return _grant(store, request, ttl, reason)


def normalised(store: Store, paths: list[str]) -> list[str]:
    if not paths:
        raise Refusal("invalid", "paths is empty. Name at least one file, folder or glob.")
    if len(paths) > MAX_PATHS:
        raise Refusal("too_large", f"There are over {MAX_PATHS:,} paths. Name their folders or use globs.")
    return list(dict.fromkeys(map(holds.paths_of(store).normalise, paths)))


def _wait_in_line(
    session: Session, request: ReservationRequest, ttl: float, reason: str, seconds: float
) -> Result:
    store = session.store
    obstacles: list[Obstacle] = []
    renew_at = 0.0
    try:
        for _ in waiting.changes(session, seconds):
            with store.transaction():
                if time.monotonic() >= renew_at:  # rarely, since each write wakes the other waiters
                    agents.check_in(session)
                    request = queue.join(store, request)
                    renew_at = time.monotonic() + queue.LEASE_SECONDS / 3
                line = WaitQueue(store)
                if not (obstacles := line.obstacles(request)):
                    queue.leave(store, request)
                    return _grant(store, request, ttl, reason)
                if other := line.deadlock(request):
                    queue.step_aside(store, request)  # now, so that the other is not refused as well
            if other:
                advice = (
                    f"Waiting would deadlock: {other} waits for your holds. Release them, then ask for all."
                )
                raise _conflict(obstacles, advice)
    finally:
        queue.step_aside(store, request)
    raise _conflict(obstacles, "The wait is over. Ask again with wait_seconds to keep your place in line.")


def _grant(store: Store, request: ReservationRequest, ttl: float, reason: str) -> Result:
    now = store.now()
    tables(store).execute("DELETE FROM mail_holds WHERE expires_at <= ?", (now,))
    for pattern in request.patterns:
        holds.grant(store, Hold(request.agent, pattern, request.exclusive, reason, now + ttl))
    return {"granted": request.patterns, "agent_name": request.agent, "expires_at": iso_seconds(now + ttl)}


def _conflict(obstacles: list[Obstacle], advice: str) -> Refusal:
    said, conflicts = ["Nothing was reserved."], []
    for agent, example, hold in obstacles[:MAX_NAMED]:
        said.append(
            f"{hold.describe()}, which covers {example}."
            if hold
            else f"{agent} is first in line for {example}."
        )
        conflicts.append((hold.as_json() if hold else {"waiter": agent}) | {"example": example})
    if len(obstacles) > MAX_NAMED:
        said.append(f"`swarm mail holds` lists the other {len(obstacles) - MAX_NAMED:,}.")
    return Refusal("conflict", " ".join([*said, advice]), conflicts=conflicts)
