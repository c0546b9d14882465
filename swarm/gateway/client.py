"""How a worker calls its runner. Hooks use this too, so it imports little.

It connects to the address that it was given and reads no proxy variable, so nothing can divert a token.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hive.errors import Refusal

if TYPE_CHECKING:
    from http.client import HTTPConnection
    from socket import socket

VARIABLE = "SWARM_COORDINATOR"  # names a file, since some clients show their variables on a command line
WORKSPACE = "SWARM_WORKSPACE"
FULL_WAIT_HEADER = "Hiveswarm-Full-Wait"  # the caller is no MCP client, so its waits need not be cut short
CONNECT_SECONDS = 10
REPLY_SECONDS = 70  # of silence; the server sends pings while a tool waits
PROTOCOL = "2025-11-25"
_OVER = "Your attempt is over, and its token has ended. Stop working."

# Told the connection once it is open. Shutting it down from another thread cancels the call.
OnConnect = Callable[["socket"], None]


class CoordinatorClient(NamedTuple):
    host: str
    port: int
    token: str = ""
    authority: str = ""  # with TLS: the certificate, in PEM form, that signed the coordinator's
    repository: str = ""  # git's folder in the user's checkout
    secrets: Sequence[str] = ()  # on a cluster's host: its own, which the coordinator cannot mask

    @classmethod
    def from_environment(cls) -> "CoordinatorClient":
        return cls.from_file(os.environ[VARIABLE])

    @classmethod
    def from_file(cls, path: str) -> "CoordinatorClient":
        try:
            return cls(**json.loads(Path(path).read_bytes()))
        except FileNotFoundError:
            raise Refusal("forbidden", _OVER) from None
        except (ValueError, TypeError):
            step = "Leave it as the runner set it, or unset it outside a run."
            raise Refusal("invalid", f"{VARIABLE} names a file that no runner wrote. {step}") from None

    def to_json(self) -> str:
        return json.dumps(self._asdict())

    def connection(self) -> "HTTPConnection":
        import ssl
        from http.client import HTTPConnection, HTTPSConnection

        if not self.authority:
            return HTTPConnection(self.host, self.port, CONNECT_SECONDS)
        context = ssl.create_default_context(cadata=self.authority)
        # As in Dask, the cluster's own authority vouches for a peer, whatever its name.
        context.check_hostname = False
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return HTTPSConnection(self.host, self.port, timeout=CONNECT_SECONDS, context=context)

    def post(
        self,
        path: str,
        body: bytes,
        on_connect: OnConnect | None = None,
        more_headers: Mapping[str, str] = {},
    ) -> bytes:
        from http.client import HTTPException

        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": PROTOCOL,
            **more_headers,
        }
        connection = self.connection()
        try:
            connection.connect()
            connection.sock.settimeout(REPLY_SECONDS)
            if on_connect:
                on_connect(connection.sock)
            connection.request("POST", path, body, headers)
            response = connection.getresponse()
            data = response.read()
        except (OSError, HTTPException) as error:
            said = f"The coordinator at {self.host} port {self.port} cannot be reached: {error}."
            raise Refusal("unavailable", f"{said} Go on without this call, and keep to your files.") from None
        finally:
            connection.close()
        if response.status == 401:
            raise Refusal("forbidden", _OVER)
        if response.status != 200 and not data.startswith(
            b'{"jsonrpc"'
        ):  # that is an MCP error, with its own code
            code = "too_large" if response.status == 413 else "unavailable"
            raise Refusal(code, f"The coordinator refused the call: {data[:300].decode(errors='replace')}")
        return data

    def outgoing(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A tool's arguments as the coordinator should get them. It refuses any that are misshapen."""
        for name in ("paths", "files", "files_touched"):
            if isinstance(paths := arguments.get(name), list | tuple):
                moved = [from_workspace_top(path) if isinstance(path, str) else path for path in paths]
                arguments = arguments | {name: moved}
        if self.secrets:
            from hive.secrets import Secrets

            arguments = Secrets(dict.fromkeys(self.secrets, "this host")).mask_data(arguments)
        return arguments

    def call(
        self, tool: str, arguments: dict[str, Any], on_connect: OnConnect | None = None
    ) -> dict[str, Any]:
        """A tool's result, or its refusal."""
        params = {"name": tool, "arguments": self.outgoing(arguments)}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        body = json.dumps(request, ensure_ascii=False).encode()
        reply = last_reply(self.post("/mcp", body, on_connect, {FULL_WAIT_HEADER: "1"}))
        if "result" not in reply:
            raise Refusal("unavailable", f"The coordinator gave no result for {tool}. Call it again.")
        result: dict[str, Any] = json.loads(reply["result"]["content"][0]["text"])
        if not reply["result"].get("isError"):
            return result
        refusal = Refusal(**result["error"])
        if "notice" in result:
            from mail.calls import RefusalWithNotice

            raise RefusalWithNotice(refusal, result["notice"])
        raise refusal


def last_reply(body: bytes) -> dict[str, Any]:
    """The answer in an MCP response, which is one message or a stream of them."""
    events = (
        [body]
        if body.startswith(b"{")
        else [line[5:] for line in body.splitlines() if line.startswith(b"data: {")]
    )
    if not events or "method" in (reply := dict(json.loads(events[-1]))):
        raise Refusal("unavailable", "The coordinator gave no result. Call it again.")
    return reply


def from_workspace_top(path: str) -> str:
    """The coordinator has its checkout elsewhere, so an absolute path in the workspace is made relative."""
    workspace, given = os.environ.get(WORKSPACE), os.path.expanduser(path.strip())
    if not (workspace and os.path.isabs(given)) or "\0" in given:
        return path
    top = os.path.realpath(workspace)
    # A symbolic link keeps its own name, since it can be held as well as its target.
    folder, name = os.path.split(given)
    for real in (Path(os.path.realpath(folder), name), Path(os.path.realpath(given))):
        if real.is_relative_to(top):
            relative = str(real.relative_to(top))
            return f"{relative}/" if given.endswith("/") else relative  # the slash marks a folder
    return path
