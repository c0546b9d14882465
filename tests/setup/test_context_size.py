import json
import subprocess

import pytest

from tests.support.project import SWARM


@pytest.mark.parametrize(("role", "most"), [("worker", 5_000), ("coordinator", 12_000)])
def test_the_tool_list_is_small(project, role, most):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([SWARM, "mcp", "--role", role], cwd=project.root, **pipes) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            return server.stdout.readline() if "id" in message else None

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        listed = send(id=2, method="tools/list")
    names = [tool["name"] for tool in json.loads(listed)["result"]["tools"]]
    assert "swarmmail_inbox" in names and ("swarm_run" in names) == (role == "coordinator")
    assert len(listed) <= most
