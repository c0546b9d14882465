"""Who may use the page.

Workers can read the person's files, see every process's arguments and reach loopback. So the key stays in the
memory of this process and of the open tabs. It is no cookie, which a browser would write to disk and send to
every other port. What has to pass through an argument or a file is a ticket, which can be exchanged for the
key once. Any address that a browser may put in its history holds a ticket, which is spent by then.
"""

import hmac
import os
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import psutil
from starlette.datastructures import Headers

from hive.errors import Refusal
from swarm.descendants import of_other_runs

TICKET_SECONDS = 120
# The port is left open, so that a tunnel may have another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_NO_KEY = "This needs the key of this launch. Open the address that `swarm ui` printed last."

Ports = tuple[int, int]  # the caller's and ours


class Access:
    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self.key = secrets.token_urlsafe(24)
        self._now = now
        self._spent: set[str] = set()
        self.opening_ticket = self.new_ticket()
        self.printed_ticket = secrets.token_urlsafe(24)  # lasts until it is used, and is then replaced

    def is_opening(self, headers: Headers) -> bool:
        return _same(_presented(headers), self.opening_ticket)

    def new_ticket(self) -> str:
        """It is signed and not stored, so handing one out changes nothing."""
        body = f"{int(self._now()) + TICKET_SECONDS}.{secrets.token_hex(8)}"
        return f"{body}.{self._signature(body)}"

    def require_key(self, headers: Headers) -> None:
        if not _same(_presented(headers), self.key):
            raise Refusal("unauthorized", _NO_KEY)

    def require_key_or_ticket(self, headers: Headers) -> None:
        ticket = _presented(headers)
        if _same(ticket, self.printed_ticket):
            return
        body, _, signature = ticket.rpartition(".")
        is_ours = _same(signature, self._signature(body))
        if not is_ours or int(body.partition(".")[0]) < self._now() or ticket in self._spent:
            self.require_key(headers)

    def exchange(self, headers: Headers) -> str:
        """The key, for a ticket or for the key itself."""
        self.require_key_or_ticket(headers)
        self._spent.add(_presented(headers))
        if _same(_presented(headers), self.printed_ticket):
            self.printed_ticket = secrets.token_urlsafe(24)
        return self.key

    def _signature(self, body: str) -> str:
        return hmac.new(self.key.encode(), body.encode(), "sha256").hexdigest()[:32]


def _presented(headers: Headers) -> str:
    return headers.get("authorization", "").removeprefix("Bearer ")


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())


def require_own_site(headers: Headers) -> None:
    """Another site can make a browser call loopback, even under a name that the site controls."""
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        raise Refusal("misdirected", "The Host header names another server. Use 127.0.0.1 or localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        raise Refusal("forbidden", "A page from another site or port cannot call this one.")


def refuse_runs(ports: Ports) -> None:
    """A worker or a gate may have found a ticket, as in redirected output."""
    if any(_calls_from(process, ports) for process in of_other_runs()):
        raise Refusal("forbidden", "This page is for people, and a run's process cannot use it.")


def require_own_account(ports: Ports) -> None:
    """Every user of this machine can see the arguments with which the browser is opened."""
    own = (
        each
        for each in psutil.process_iter(["uids"])
        if each.info["uids"] and each.info["uids"].real == os.getuid()
    )
    if not any(_calls_from(process, ports) for process in own):
        raise Refusal("unauthorized", _NO_KEY)


def _calls_from(process: psutil.Process, ports: Ports) -> bool:
    with suppress(psutil.Error):
        return any(
            each.raddr and (each.laddr[1], each.raddr[1]) == ports for each in process.net_connections("tcp")
        )
    return False
