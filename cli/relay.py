"""A worker's `swarm mcp`: it passes each request from standard input on to its runner's server.

It imports neither the MCP SDK nor any tool, which would take most of a second for every turn. Clients could
call the runner themselves, but they would write its token into their settings and send it through a proxy.
"""

import json
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from hive.errors import Refusal
from swarm.gateway.client import PROTOCOL, CoordinatorClient, last_reply

MAX_LINE_BYTES = 64_000_000  # far above what any tool takes, so that a long request gets that tool's refusal
_INTERNAL_ERROR = -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

Message = dict[str, Any]


def serve() -> bool:
    """Relay until the input ends. Returns False at once, with nothing read, if the runner does not answer."""
    try:
        runner = CoordinatorClient.from_environment()
        runner.post("/mcp", b'{"jsonrpc": "2.0", "id": 0, "method": "ping"}')
    except Refusal:
        return False
    relay = _Relay(runner)
    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES):
        with suppress(ValueError, RecursionError):  # as in the SDK, what is no message gets no reply
            relay.take(json.loads(line.decode(errors="replace")))
    return True


class _Relay:
    def __init__(self, runner: CoordinatorClient) -> None:
        self._runner = runner
        self._version = PROTOCOL
        self._open: dict[str, list[socket.socket]] = {}  # the requests under way, by id
        self._writing = threading.Lock()

    def take(self, message: object) -> None:
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                _hang_up(self._open.pop(repr(id), []))
            case {"method": str(), "id": id} if isinstance(message, dict):
                self._open[repr(id)] = []
                threading.Thread(target=self._answer, args=[message], daemon=True).start()

    def _answer(self, request: Message) -> None:
        key = repr(request["id"])
        try:
            reply = self._ask(request, key)
        except Refusal as refusal:
            reply = {"error": {"code": _INTERNAL_ERROR, "message": refusal.message}}
            if request["method"] == "tools/call":
                text = {"type": "text", "text": json.dumps(refusal.as_json())}
                reply = {"result": {"content": [text], "isError": True, "resultType": "complete"}}
        if self._open.pop(key, None) is not None:  # or else it was cancelled
            with self._writing:
                print(json.dumps(reply | {"jsonrpc": "2.0", "id": request["id"]}), flush=True)

    def _ask(self, request: Message, key: str) -> Message:
        def connected(connection: socket.socket) -> None:
            self._open.get(key, []).append(connection)
            if key not in self._open:
                _hang_up([connection])

        headers = {"MCP-Protocol-Version": self._version}
        match request:
            case {"method": "tools/call", "params": {"arguments": dict(arguments)} as params}:
                params["arguments"] = self._runner.outgoing(arguments)
        match request:
            # From 2026 there is no handshake. Each request has its version, and repeats its route as headers.
            case {"params": {"_meta": dict(meta)} as params} if _VERSION_KEY in meta:
                said = {"MCP-Protocol-Version": meta[_VERSION_KEY], "Mcp-Method": request["method"]}
                said |= {"Mcp-Name": params["name"]} if "name" in params else {}
                headers = {name: json.dumps(str(value))[1:-1] for name, value in said.items()}
        body = json.dumps(request, ensure_ascii=False).encode(errors="backslashreplace")
        reply = last_reply(self._runner.post("/mcp", body, connected, headers))
        if request["method"] == "initialize" and "result" in reply:
            self._version = reply["result"]["protocolVersion"]
        return reply


def _hang_up(connections: list[socket.socket]) -> None:
    """That ends a wait at the runner too."""
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
