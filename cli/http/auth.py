"""The checks that every request passes before anything reads its body."""

from collections import Counter
from collections.abc import Callable, Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from cli.http.statuses import STATUSES
from hive.errors import EXPECTED, Refusal, as_refusal
from swarm.gateway.bearer import Bearer

MAX_OPEN_CALLS = 32  # requests of one agent, since each that waits takes a thread


def refusal_reply(error: Exception) -> JSONResponse:
    refusal = as_refusal(error)
    status = STATUSES.get(refusal.code, 400 if refusal.code == "invalid" else 503)
    challenge = {"WWW-Authenticate": 'Bearer realm="hiveswarm"'} if status == 401 else {}
    return JSONResponse(refusal.as_json(), status, challenge)


def _name_in(address: str) -> str:
    """The host's name in a URL, a Host header or a bare address; "" if there is none."""
    is_bare_ipv6 = address.count(":") > 1 and "[" not in address and "/" not in address
    try:
        url = address if "//" in address else f"//[{address}]" if is_bare_ipv6 else f"//{address}"
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


class AuthMiddleware:
    """Leaves the caller in the scope, as `bearer` and `token`."""

    def __init__(
        self, routes: dict[str, ASGIApp], hosts: Collection[str], bearer_of: Callable[[str], Bearer | None]
    ) -> None:
        self.routes = routes
        self.hosts = {_name_in(host.strip()) for host in hosts} - {""}
        self.bearer_of = bearer_of
        self.open: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            route, name = self._admit(scope), scope["bearer"].name
        except EXPECTED as error:
            await refusal_reply(error)(scope, receive, send)
            return
        self.open[name] += 1
        try:
            await route(scope, receive, send)
        finally:
            self.open[name] -= 1

    def _admit(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        # A web page can make a browser call any address, under a name that the page's owner controls.
        if _name_in(headers.get("host", "")) not in self.hosts:
            step = "If clients use that name for this server, start it with --allow-host NAME."
            raise Refusal("misdirected", f"The Host header names another server. {step}")
        if "origin" in headers and _name_in(headers["origin"]) not in self.hosts:
            raise Refusal("forbidden", "A web page from another site cannot call this server.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        scope["token"] = token.strip()
        scope["bearer"] = bearer = self.bearer_of(scope["token"]) if scheme.lower() == "bearer" else None
        if bearer is None:
            step = "Make one with `swarm token create NAME`, and send it as `Authorization: Bearer TOKEN`."
            raise Refusal("unauthorized", f"The token is missing, unknown, revoked or expired. {step}")
        if self.open[bearer.name] >= MAX_OPEN_CALLS:
            raise Refusal("too_many", f"{bearer.name} has {MAX_OPEN_CALLS} calls open. Wait for one to end.")
        if (route := self.routes.get(scope["path"].rstrip("/"))) is None:
            raise Refusal("not_found", "There is nothing at this path. The tools are at /mcp.")
        return route
