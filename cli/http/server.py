"""`swarm mcp --http`. It keeps no sessions: every request brings its token, so a restart loses nothing."""

import asyncio
import contextlib
import errno
import ipaddress
import json
import os
import resource
import signal
import socket
import ssl
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
import uvicorn
from mcp.server import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from cli import dispatch, output
from cli.http.auth import AuthMiddleware, refusal_reply
from cli.http.hook_answers import answer_hook
from cli.http.limits import as_itself
from cli.registry import ROLES
from cli.server import Connection, in_thread
from hive.errors import EXPECTED, Refusal
from hive.session import Session
from hive.tool import Result, Tool
from swarm.gateway.bearer import Bearer
from swarm.gateway.client import FULL_WAIT_HEADER
from swarm.gateway.listening import listen_on
from swarm.gateway.tokens import bearer_of
from swarm.gateway.turn_tokens import TurnTokens

MAX_WAITING = 2_000  # calls, each of which takes a thread
MAX_FILES = 10_000  # a waiting call has a socket and a database open, and macOS starts with 256
KEEP_ALIVE_SECONDS = 300  # longer than clients keep a connection, so that none is closed as it is reused
STOP_SECONDS = 2


class Callers(Connection):
    """Everyone who has a token. `role` is the most that any of them gets."""

    def __init__(self, role: str, turn_tokens: TurnTokens | None) -> None:
        super().__init__(role)
        self.turn_tokens = turn_tokens
        self.waiting = 0

    def bearer_of(self, token: str) -> Bearer | None:
        self.session.store.refresh()
        return self.turn_tokens.bearer_of(token) if self.turn_tokens else bearer_of(self.session.store, token)

    def role_of(self, context: ServerRequestContext[Any]) -> str:
        return min(self.role, _scope(context)["bearer"].role, key=lambda role: len(ROLES[role]))

    async def call(self, context: ServerRequestContext[Any], tool: Tool, arguments: dict[str, Any]) -> Result:
        scope = _scope(context)
        session = Session(self.session.store, scope["bearer"].name, fixed=True)
        arguments = self.shared.before(session, tool, as_itself(session, tool, arguments))
        if FULL_WAIT_HEADER not in Request(scope).headers:
            arguments = dispatch.with_short_wait(tool, arguments)

        def require_token() -> None:
            if not self.bearer_of(scope["token"]):
                raise Refusal("forbidden", "Your token ended during this call. Stop working.")

        if dispatch.may_wait(tool, arguments):
            with self._room_to_wait():
                result = await in_thread(context, session, tool, arguments, require_token)
            require_token()
        else:
            result = dispatch.call(session, tool, arguments)
        if self.turn_tokens and (granted := result.get("granted")):
            from swarm.executors.reservations import refresh_for

            if said := await asyncio.to_thread(refresh_for, session.store.repo, session.name, granted):
                return result | {"workspace": said}
        return result

    @contextlib.contextmanager
    def _room_to_wait(self) -> Iterator[None]:
        if self.waiting >= MAX_WAITING:
            raise Refusal("too_many", f"{MAX_WAITING:,} calls wait on this server. Try again in a minute.")
        self.waiting += 1
        try:
            yield
        finally:
            self.waiting -= 1

    async def hook(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            said = answer_hook(self.session.store, scope["bearer"].name, await Request(scope, receive).body())
            reply = Response(json.dumps(said), media_type="application/json")
        except ClientDisconnect:
            return
        except EXPECTED as error:
            reply = refusal_reply(error)
        await reply(scope, receive, send)


def _scope(context: ServerRequestContext[Any]) -> Scope:
    assert context.request
    scope: Scope = context.request.scope
    return scope


def listen(host: str, port: int) -> socket.socket:
    return listen_on(host, port, "Choose another --port, or a --host that is an address of this machine.")


def _own_names(address: str) -> list[str]:
    names = ["localhost", "127.0.0.1", "::1", address]
    if not ipaddress.ip_address(address).is_loopback:
        names.append(socket.gethostname())
        names += [each.address for card in psutil.net_if_addrs().values() for each in card]
    return names


def _tls_fault(error: OSError) -> str:
    """OpenSSL's own words, such as "PEM lib", name no cause."""
    if error.errno == errno.EINVAL:
        return "its key has a pass phrase, and there is no terminal to ask for it"
    if not isinstance(error, ssl.SSLError):
        return str(error)
    if error.reason == "KEY_VALUES_MISMATCH":
        return "the key belongs to another certificate"
    return error.reason or "it or its key is missing, is not in PEM form, or has another pass phrase"


def serve(
    role: str,
    listener: socket.socket,
    hosts: Sequence[str],
    cert: Path | None,
    key: Path | None,
    turn_tokens: Path | None = None,
) -> None:
    """Serve until a signal comes. A runner's server takes only its `turn_tokens`, and ends with stdin."""
    callers = Callers(role, TurnTokens(turn_tokens) if turn_tokens else None)
    address, port, *_ = listener.getsockname()
    manager = StreamableHTTPSessionManager(
        callers.server(), stateless=True, max_request_body_size=dispatch.MAX_REQUEST_BYTES
    )
    hook = RequestBodyLimitMiddleware(callers.hook, dispatch.MAX_REQUEST_BYTES)
    config = uvicorn.Config(
        AuthMiddleware(
            {"/mcp": manager.handle_request, "/hook": hook}, [*_own_names(address), *hosts], callers.bearer_of
        ),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        ssl_certfile=cert,
        ssl_keyfile=key,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        step = "Give a certificate in PEM form with --cert, and its key with --key."
        raise Refusal("invalid", f"{cert} cannot be used for TLS: {_tls_fault(error)}. {step}") from None
    server = uvicorn.Server(config)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each reply can wait 40 ms
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(MAX_FILES, hard)), hard))

    def stop(*_: object) -> None:
        server.should_exit = True

    def stop_with_runner() -> None:
        while os.read(0, 1):
            pass
        stop()

    async def run() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_WAITING))
        async with manager.run():
            await server.serve([listener])

    # Uvicorn raises the signal again when it has stopped, which would skip the last flush.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with callers.resources:
        root = callers.session.store.repo.root
        if turn_tokens:
            threading.Thread(target=stop_with_runner, daemon=True).start()
        else:
            shown = f"[{address}]" if ":" in address else address
            output.say(f"Serving {root} at {'https' if cert else 'http'}://{shown}:{port}/mcp")
            if not cert and not ipaddress.ip_address(address).is_loopback:
                print("Warning: without --cert, tokens and mail cross the network in clear.", file=sys.stderr)
        asyncio.run(run())
