"""Making a page, and making it again only when something may have changed."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from starlette.requests import Request

from cli.report.gather import for_display
from cli.report.render import make_environment
from cli.ui.reader import Page, Reader, has_stopped
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store

TEMPLATES = Path(__file__).with_name("templates")
IDLE_SECONDS = 60  # a page ages even so: leases end, and git may bring new cells
RUNNING_SECONDS = 1  # clocks advance, and a runner may die
MAX_KEPT = 16

View = Callable[..., Page]


class Rendered(NamedTuple):
    html: str
    etag: str
    refusal: Refusal | None
    version: int  # of the database
    stale_at: float
    seconds: float  # that it took to make


class Renderer:
    def __init__(self, repo: Repo) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._reader = self._thread.submit(lambda: Reader(Session(Store(repo)))).result()
        self._watched = Store(repo)  # it never writes, so its `data_version` tells of every write
        self._templates = make_environment(TEMPLATES, autoescape=True, auto_reload=False)
        self._templates.tests["stopped"] = has_stopped
        for name, file in (("parts", "parts.html"), ("ui", "controls.html")):
            self._templates.globals[name] = self._templates.get_template(file).module
        self._kept: dict[str, Rendered] = {}

    def close(self) -> None:
        self._thread.submit(self._reader.store.close).result()
        self._thread.shutdown()
        self._watched.db.close()

    async def current(self, view: View, request: Request) -> Rendered:
        """A page that is opened anew is made anew, since it may show files as well as the database."""
        address = f"{request.scope['path']}?{request.query_params}"
        version = self._watched.db.execute("PRAGMA data_version").fetchone()[0]
        kept = self._kept.get(address) if "if-none-match" in request.headers else None
        if kept and kept.version == version and time.monotonic() < kept.stale_at:
            return kept
        made = await asyncio.wrap_future(self._thread.submit(self._render, view, request, version))
        if not made.refusal:
            self._watched.refresh()  # in case the file was replaced
        self._kept = dict(list(self._kept.items())[-MAX_KEPT:]) | {address: made}
        return made

    def _render(self, view: View, request: Request, version: int) -> Rendered:
        reader, start, refusal = self._reader, time.monotonic(), None
        counts = {"needs": 0, "running": 0, "unread": 0}
        try:
            reader.begin()
            counts = reader.counts()
            page = view(reader, request.query_params, **request.path_params)
        except EXPECTED as error:
            refusal = as_refusal(error)
            page = Page("refused.html", {"code": refusal.code, "message": refusal.message})
        around = {
            "counts": counts,
            "project": reader.store.repo.root.name,
            "path": request.scope["path"],
            "query": dict(request.query_params),
        }
        data = for_display(reader.store, around | page.data)
        html = self._templates.get_template(page.template).render(data | page.markup)
        etag = f'"{hashlib.sha256(html.encode()).hexdigest()[:16]}"'
        shows_clocks = counts["running"] and request.scope["path"].split("/")[1] in ("", "runs")
        lasts = page.stale_after or (RUNNING_SECONDS if shows_clocks else IDLE_SECONDS)
        now = time.monotonic()
        return Rendered(html, etag, refusal, version, now + lasts, now - start)
