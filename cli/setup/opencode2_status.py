"""Asking OpenCode 2 whether our server starts. Its `mcp list` answers before it has even read the config."""

import json
import re
import secrets
import threading
from base64 import b64encode
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from swarm.agents.base import SERVER
from swarm.agents.turn import MISSHAPEN
from swarm.processes import run_process

_LOOPBACK = "127.0.0.1"


def fault_of_our_server(root: Path, seconds: float) -> str:
    """What went wrong, or nothing. It runs a server of its own, and leaves the background service alone."""
    password, port = secrets.token_urlsafe(), 0
    status = {"status": "pending"}

    def hear(line: str) -> None:
        nonlocal port
        if found := re.search(rf"http://{re.escape(_LOOPBACK)}:(\d+)", line):
            port = port or int(found[1])

    def is_settled() -> bool:
        with suppress(OSError, HTTPException, *MISSHAPEN):
            status.update(_status(port, password, seconds) if port else {})
        return status["status"] != "pending"

    with TemporaryDirectory() as scratch:
        ended = run_process(
            ["opencode", "serve", "--hostname", _LOOPBACK, "--port", "0"],
            cwd=root,
            env=dict.fromkeys(("OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"), password),
            owner="doctor",
            log=Path(scratch, "log"),
            seconds=seconds,
            stop=threading.Event(),
            on_line=hear,
            give_up=is_settled,
        )
    if status["status"] == "pending":
        return ended.tail if ended.ending == "exited" else "no answer"
    return "" if status["status"] == "connected" else str(status.get("error") or status["status"])


def _status(port: int, password: str, seconds: float) -> dict[str, str]:
    login = b64encode(f"opencode:{password}".encode()).decode()
    with closing(HTTPConnection(_LOOPBACK, port, seconds)) as connection:
        connection.request("GET", "/api/mcp", headers={"Authorization": f"Basic {login}"})
        servers = json.load(connection.getresponse())["data"]
    return next((dict(server["status"]) for server in servers if server["name"] == SERVER), {})
