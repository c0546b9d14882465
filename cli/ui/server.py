"""The page's server.

A browser first gets a shell that holds no data. Its script then asks for the same address with the key, and
keeps asking with `If-None-Match`. Such a request is answered when the page would look different.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from cli import dispatch, output
from cli.http.statuses import STATUSES
from cli.report import render
from cli.ui import access, actions
from cli.ui.pages.routes import ROUTES
from cli.ui.rendering import Renderer, View
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.repo import Repo

STATIC = Path(__file__).with_name("static")
POLL_SECONDS = 0.075
WAIT_SECONDS = 25
STOP_SECONDS = 2
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "style-src-attr 'unsafe-inline'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _status_of(refusal: Refusal) -> int:
    return STATUSES.get(refusal.code, 409)


def _refused(_request: Request | None, error: Exception) -> Response:
    refusal = as_refusal(error)
    return JSONResponse({"error": output.safe(refusal.message)}, _status_of(refusal))


def _own_site_only(app: ASGIApp) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            access.require_own_site(Headers(scope=scope))
        except Refusal as refusal:
            await _refused(None, refusal)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return checked


class PageServer:
    def __init__(self, repo: Repo, renderer: Renderer, port: int) -> None:
        self.repo = repo
        self.renderer = renderer
        self.access = access.Access()
        self.is_closing: Callable[[], bool] = lambda: False
        self._port = port

    def address(self, ticket: str) -> str:
        """A browser sends what follows the # to no server."""
        return f"http://127.0.0.1:{self._port}/#key={ticket}"

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/static/shared.css", FileResponse(render.TEMPLATES / "shared.css")),
                Mount("/static", StaticFiles(directory=STATIC)),
                Route("/enter", self.enter, methods=["POST"]),
                Route("/do/{name}", self.act, methods=["POST"]),
                *(Route(path, partial(self.show, view)) for path, view in ROUTES.items()),
            ],
            middleware=[
                Middleware(_own_site_only),
                Middleware(RequestBodyLimitMiddleware, dispatch.MAX_REQUEST_BYTES),
            ],
            exception_handlers=dict.fromkeys(EXPECTED, _refused)
            | {ClientDisconnect: lambda *_: Response(status_code=400)},
        )

    async def show(self, view: View, request: Request) -> Response:
        if "authorization" not in request.headers and "text/html" in request.headers.get("accept", ""):
            return FileResponse(STATIC / "shell.html")
        self.access.require_key(request.headers)
        await request.body()
        gone = asyncio.ensure_future(request.receive())
        known = request.headers.get("if-none-match")
        until = time.monotonic() + (WAIT_SECONDS if request.headers.get("prefer") == "wait" else 0)
        try:
            page = last = await self.renderer.current(view, request)
            while page.etag == known and time.monotonic() < until and not (gone.done() or self.is_closing()):
                # A page that is slow to make is made less often, which leaves the processor to the run.
                await asyncio.sleep(POLL_SECONDS if page is last else max(POLL_SECONDS, page.seconds))
                last, page = page, await self.renderer.current(view, request)
        finally:
            gone.cancel()
        headers = {"ETag": page.etag, "Ticket": self.access.new_ticket()}
        if page.etag == known:
            return Response(status_code=304, headers=headers)
        return HTMLResponse(page.html, _status_of(page.refusal) if page.refusal else 200, headers)

    async def enter(self, request: Request) -> Response:
        self.access.require_key_or_ticket(request.headers)
        await _require_person(request)
        if self.access.is_opening(request.headers):
            await asyncio.to_thread(access.require_own_account, _ports(request))
        printed, key = self.access.printed_ticket, self.access.exchange(request.headers)
        if printed != self.access.printed_ticket:
            with suppress(OSError):  # whoever read the first address has stopped reading
                output.say(f"The next address is {self.address(self.access.printed_ticket)}", err=True)
        return JSONResponse({"key": key})

    async def act(self, request: Request) -> Response:
        self.access.require_key(request.headers)
        body = await request.body()
        await _require_person(request)
        return JSONResponse(
            await asyncio.to_thread(actions.perform, self.repo, request.path_params["name"], body)
        )


def _ports(request: Request) -> access.Ports:
    return request.scope["client"][1], request.scope["server"][1]


async def _require_person(request: Request) -> None:
    await asyncio.to_thread(access.refuse_runs, _ports(request))
    if await request.is_disconnected():  # a closed socket has no owner to find
        raise ClientDisconnect


def serve(repo: Repo, listener: socket.socket, *, opens_browser: bool) -> None:
    """Serve until a signal comes."""
    with closing(Renderer(repo)) as renderer:
        pages = PageServer(repo, renderer, listener.getsockname()[1])
        config = uvicorn.Config(
            pages.app(),
            lifespan="off",
            ws="none",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            headers=list(HEADERS.items()),
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        server = uvicorn.Server(config)
        pages.is_closing = lambda: server.should_exit
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Uvicorn raises the signal again when it has stopped, which would end us with a traceback.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        output.say(pages.address(pages.access.printed_ticket))
        said = "That address works once, and whoever opens it can act as you."
        output.say(f"{said} Ctrl-C ends the page, and no run.", err=True)
        if opens_browser:
            _open_in_browser(pages.address(pages.access.opening_ticket))
        server.run([listener])


def _open_in_browser(address: str) -> None:
    """In a session of its own, so that Ctrl-C spares it. Without TERM, no text browser is chosen."""
    subprocess.Popen(
        [sys.executable, "-I", "-m", "webbrowser", "-t", address],
        env={name: value for name, value in os.environ.items() if name != "TERM"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
