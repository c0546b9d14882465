"""How a worker on a host calls the coordinator. Hooks use this too, so it imports little."""

import http.client
import json
import os
import ssl
from pathlib import Path
from typing import Any, NamedTuple

from hive.errors import Refusal

VARIABLE = "SWARM_COORDINATOR"  # names a file, since some clients show their variables on a command line
CONNECT_SECONDS = 10
REPLY_SECONDS = 70
PROTOCOL = "2025-11-25"
_OVER = "Your attempt is over, and its token has ended. Stop working."


class Line(NamedTuple):
    host: str
    port: int
    token: str = ""
    authority: str = ""  # with TLS: the certificate, in PEM form, that signed the coordinator's
    folder: str = ""  # the worker's worktree

    @classmethod
    def here(cls) -> "Line":
        try:
            return cls(*json.loads(Path(os.environ[VARIABLE]).read_bytes()))
        except FileNotFoundError:
            raise Refusal("forbidden", _OVER) from None

    def relative(self, path: str) -> str:
        """The coordinator has its checkout elsewhere, so a path in the worktree goes from its top."""
        if not os.path.isabs(path):
            return path
        if not (real := Path(os.path.realpath(path))).is_relative_to(self.folder):
            return path
        return str(real.relative_to(self.folder)) + "/" * path.endswith("/")  # which marks a folder

    def connect(self) -> http.client.HTTPConnection:
        if not self.authority:
            return http.client.HTTPConnection(self.host, self.port, CONNECT_SECONDS)
        context = ssl.create_default_context(cadata=self.authority)
        # As in Dask, the cluster's own authority vouches for a peer, whatever its name.
        context.check_hostname = False
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return http.client.HTTPSConnection(self.host, self.port, timeout=CONNECT_SECONDS, context=context)

    def post(self, path: str, body: bytes) -> bytes:
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": PROTOCOL,
        }
        connection = self.connect()
        try:
            connection.connect()
            connection.sock.settimeout(REPLY_SECONDS)
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            data = response.read()
        except (OSError, http.client.HTTPException) as error:
            said = f"The coordinator at {self.host} port {self.port} cannot be reached: {error}."
            raise Refusal("unavailable", f"{said} Go on without this call, and keep to your files.") from None
        finally:
            connection.close()
        if response.status == 401:
            raise Refusal("forbidden", _OVER)
        if response.status != 200:
            code = "too_large" if response.status == 413 else "unavailable"
            raise Refusal(code, f"The coordinator refused the call: {data[:300].decode(errors='replace')}")
        return data

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """A tool's result, or its refusal."""
        for name in filter(arguments.get, ("paths", "files", "files_touched")):
            arguments = arguments | {name: list(map(self.relative, arguments[name]))}
        params = {"name": tool, "arguments": arguments}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        stream = self.post("/mcp", json.dumps(request).encode())
        events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith(b"data: {")]
        if not events or "result" not in events[-1]:
            raise Refusal("unavailable", f"The coordinator gave no result for {tool}. Call it again.")
        result: dict[str, Any] = json.loads(events[-1]["result"]["content"][0]["text"])
        if events[-1]["result"].get("isError"):
            raise Refusal(**result.pop("error"), **result)
        return result
