"""The line for held paths: first come, first served, unless that would make agents wait on each other."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from hive.store import Store
from mail.reservations import holds
from mail.reservations.holds import Hold
from mail.schema import tables

LEASE_SECONDS = 5  # a waiter that is killed holds up the line no longer than this
RETURN_SECONDS = 120  # one that timed out and asks again within this time has its old place


class ReservationRequest(NamedTuple):
    agent: str
    patterns: list[str]
    exclusive: bool
    ticket: float = float("inf")  # at the back of the line


class Obstacle(NamedTuple):
    agent: str
    example: str
    hold: Hold | None  # None: the agent is ahead in the line


class WaitQueue:
    """Who waits on whom at one moment. Build and use it inside one transaction."""

    def __init__(self, store: Store) -> None:
        self.store = store
        query = """SELECT agent, patterns, exclusive, ticket FROM mail_waiters
            WHERE waiting_until > ? ORDER BY ticket"""
        rows = tables(store).execute(query, (store.now(),))
        self.waiters = [ReservationRequest(row[0], json.loads(row[1]), row[2], row[3]) for row in rows]

    def obstacles(self, request: ReservationRequest) -> list[Obstacle]:
        held = list(self._holders(request))
        if held or not self.waiters:
            return held
        # Yielding to a waiter that itself waits on us would stop both, so we go first.
        behind_us = self._waiting_on(request.agent, through_line=True)
        mine = holds.held_by(self.store, request.agent)
        renewed = {hold.pattern for hold in mine if hold.exclusive or not request.exclusive}
        new = request._replace(patterns=[pattern for pattern in request.patterns if pattern not in renewed])
        return [ahead for ahead in self._ahead(new) if ahead.agent not in behind_us]

    def deadlock(self, request: ReservationRequest) -> str | None:
        """A holder that cannot release before the requester does, because it waits on the requester."""
        stuck = self._waiting_on(request.agent, through_line=False)
        return next((holder.agent for holder in self._holders(request) if holder.agent in stuck), None)

    def _holders(self, request: ReservationRequest) -> Iterator[Obstacle]:
        for pattern in request.patterns:
            for hold, example in holds.overlapping(self.store, pattern):
                if hold.agent != request.agent and (hold.exclusive or request.exclusive):
                    yield Obstacle(hold.agent, example, hold)

    def _ahead(self, request: ReservationRequest) -> Iterator[Obstacle]:
        overlap = holds.paths_of(self.store).overlap
        for waiter in self.waiters:
            earlier = waiter.ticket < request.ticket and waiter.agent != request.agent
            if earlier and (waiter.exclusive or request.exclusive):
                examples = (overlap(a, b) for a in waiter.patterns for b in request.patterns)
                if example := next(filter(None, examples), None):
                    yield Obstacle(waiter.agent, example, None)

    def _waiting_on(self, agent: str, *, through_line: bool) -> set[str]:
        """Everyone who waits on an agent, directly or through others."""
        waited_on_by: dict[str, set[str]] = {}
        for waiter in self.waiters:
            for obstacle in (*self._holders(waiter), *(self._ahead(waiter) if through_line else ())):
                waited_on_by.setdefault(obstacle.agent, set()).add(waiter.agent)
        found: set[str] = set()
        pending = [agent]
        while pending:
            new = waited_on_by.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found


def join(store: Store, request: ReservationRequest) -> ReservationRequest:
    """Join the line or stay in it, and return the request with its ticket."""
    db, now, place = tables(store), store.now(), _place(request)
    db.execute("DELETE FROM mail_waiters WHERE waiting_until < ?", (now - RETURN_SECONDS,))
    db.execute(
        """INSERT INTO mail_waiters (agent, patterns, exclusive, waiting_until) VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET exclusive = excluded.exclusive, waiting_until = excluded.waiting_until""",
        (*place, request.exclusive, now + LEASE_SECONDS),
    )
    (ticket,) = db.execute(
        "SELECT ticket FROM mail_waiters WHERE agent = ? AND patterns = ?", place
    ).fetchone()
    return request._replace(ticket=ticket)


def step_aside(store: Store, request: ReservationRequest) -> None:
    """Stop holding others up, but keep the ticket for a while."""
    query = "UPDATE mail_waiters SET waiting_until = ? WHERE agent = ? AND patterns = ?"
    tables(store).execute(query, (store.now(), *_place(request)))


def leave(store: Store, request: ReservationRequest) -> None:
    tables(store).execute("DELETE FROM mail_waiters WHERE agent = ? AND patterns = ?", _place(request))


def _place(request: ReservationRequest) -> tuple[str, str]:
    return request.agent, json.dumps(sorted(request.patterns))
