"""Who may use the page.

Workers can read the person's files, see every process's arguments and reach loopback. So the key stays in the
memory of this process and of the open tabs. It is no cookie, which a browser would write to disk and send to
every other port. What has to pass through an argument or a file is a ticket, which can be exchanged for the
key once, and only for a short while.
"""

import hmac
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
_NO_KEY = "This needs the key of this launch. Open the address that `swarm ui` printed."


class Access:
    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self.key = secrets.token_urlsafe(24)
        self._now = now
        self._spent: set[str] = set()

    def new_ticket(self) -> str:
        """It is signed and not stored, so handing one out changes nothing."""
        body = f"{int(self._now()) + TICKET_SECONDS}.{secrets.token_hex(8)}"
        return f"{body}.{self._signature(body)}"

    def require_key(self, headers: Headers) -> None:
        if not _same(_presented(headers), self.key):
            raise Refusal("unauthorized", _NO_KEY)

    def exchange(self, headers: Headers) -> str:
        """The key, for a ticket or for the key itself."""
        body, _, signature = _presented(headers).rpartition(".")
        is_ours = _same(signature, self._signature(body))
        if is_ours and int(body.partition(".")[0]) >= self._now() and body not in self._spent:
            self._spent.add(body)
        else:
            self.require_key(headers)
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


def refuse_runs(client_port: int, own_port: int) -> None:
    """A worker or a gate may have found the key, as in a browser's history or in redirected output."""
    for process in of_other_runs():
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                if connection.raddr and (connection.laddr[1], connection.raddr[1]) == (client_port, own_port):
                    raise Refusal("forbidden", "This page is for people, and a run's process cannot use it.")
