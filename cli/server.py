"""The MCP server."""

import asyncio
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from cli import dispatch, stdio
from cli.arguments import checked, schema_of
from cli.registry import find_tool, tools_for
from cli.signature import doc_of
from hive.errors import EXPECTED, as_refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from hive.tool import Result, Tool
from swarm.gateway.client import CoordinatorClient

MAX_THREADS = 128
FLUSH_SECONDS = 1.0
PROGRESS_SECONDS = 5  # clients give up on a call that stays silent for a minute


class Connection:
    """One client. The session opens on the first call, so a missing repository is a refusal, not a crash."""

    def __init__(self, role: str, status_wait: int = dispatch.MAX_MCP_WAIT) -> None:
        self.role = role
        self.shared = dispatch.SharedConnection()
        self.status_wait = status_wait
        self.resources = ExitStack()
        self._session: Session | None = None
        self._flush: asyncio.Task[None] | None = None

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = self.resources.enter_context(dispatch.session_here())
        return self._session

    def role_of(self, context: ServerRequestContext[Any]) -> str:
        return self.role

    def server(self) -> Server[Any]:
        server: Server[Any] = Server(
            "hiveswarm",
            version=version("hiveswarm"),
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
        )
        server.middleware.clear()  # the SDK's way to turn off tracing, which is a tenth of a call
        return server

    async def list_tools(self, context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools_for(self.role_of(context))])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            tool = find_tool(params.name, self.role_of(context))
            result, refused = await self.call(context, tool, checked(tool, params.arguments or {})), False
        except EXPECTED as error:
            result, refused = as_refusal(error).as_json(), True
        if self._session and not self._flush:
            self._flush = asyncio.create_task(self._flush_soon(self._session.store.repo))
        return types.CallToolResult(
            content=[types.TextContent(text=dispatch.to_json(result))], is_error=refused
        )

    async def call(self, context: ServerRequestContext[Any], tool: Tool, arguments: dict[str, Any]) -> Result:
        arguments = dispatch.with_short_wait(tool, arguments, self.status_wait)
        if dispatch.is_remote():
            return await _relay(tool, arguments)
        session = self.session
        session.store.refresh()
        arguments = self.shared.before(session, tool, arguments)
        if dispatch.may_wait(tool, arguments):
            return await in_thread(context, session, tool, arguments)
        result = dispatch.call(session, tool, arguments)
        self.shared.after(session, tool, result)
        return result

    async def _flush_soon(self, repo: Repo) -> None:
        await asyncio.sleep(FLUSH_SECONDS)
        self._flush = None
        try:
            await asyncio.to_thread(lambda: Store(repo).close())
        except EXPECTED as error:  # the writes are safe in SQLite, and the next flush takes them
            print(as_refusal(error), file=sys.stderr)


@cache
def _listed(tool: Tool) -> types.Tool:
    return types.Tool(name=tool.name, description=doc_of(tool).summary, input_schema=schema_of(tool))


async def _relay(tool: Tool, arguments: dict[str, Any]) -> Result:
    """Pass a worker's call to its runner. If the client cancels it, hang up, which ends a wait there too."""
    connections: list[socket.socket] = []
    call = CoordinatorClient.from_environment().call
    try:
        return await asyncio.to_thread(call, tool.name, arguments, connections.append)
    finally:
        for connection in connections:
            with suppress(OSError):  # it is closed already, unless the call was cancelled
                connection.shutdown(socket.SHUT_RDWR)


async def in_thread(
    context: ServerRequestContext[Any],
    session: Session,
    tool: Tool,
    arguments: dict[str, Any],
    check: Callable[[], None] = lambda: None,
) -> Result:
    """`check` is called every second, and ends the call by raising."""
    cancelled = threading.Event()

    def work() -> Result:
        own = Session(Store(session.store.repo), session.agent, fixed=session.fixed)
        own.cancelled = cancelled
        try:
            return dispatch.call(own, tool, arguments)
        finally:
            own.store.close()

    running = asyncio.create_task(asyncio.to_thread(work))
    try:
        waited = 0
        while not (await asyncio.wait([running], timeout=1))[0]:
            check()
            if (waited := waited + 1) % PROGRESS_SECONDS == 0:
                await context.session.report_progress(waited)
        return running.result()
    finally:
        cancelled.set()


def serve(role: str, status_wait: int) -> None:
    connection = Connection(role, status_wait)
    server = connection.server()

    async def run() -> None:
        # Each waiting subagent takes a thread, and the default pool has only a few.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        async with stdio_server(requests, replies) as (reader, writer), writer:
            await server.run(reader, stdio.ReplyStream(replies), server.create_initialization_options())

    with stdio.wire() as (requests, replies), connection.resources:
        anyio.run(run, backend_options={"loop_factory": stdio.new_loop})
