"""A worker's `swarm mcp`, which passes requests on to the runner."""

import asyncio
import json
import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from swarm.gateway.client import VARIABLE, CoordinatorClient
from tests.gateway.test_gateway import worker
from tests.support.project import SWARM

__all__ = ["worker"]


def use_tools(worker, calls, mode="legacy"):
    """The names of the tools, and each call's reply."""

    async def talk():
        server = StdioServerParameters(
            command=str(SWARM), args=["mcp", "--role", "worker"], env=os.environ | worker.env, cwd=worker.root
        )
        async with Client(server, mode=mode) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            return names, [json.loads((await client.call_tool(*call)).content[0].text) for call in calls]

    return asyncio.run(talk())


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_a_worker_gets_its_tools_in_either_protocol(worker, mode):
    calls = [("swarmmail_reserve", {"paths": paths}) for paths in ([str(worker.root / "é")], [{}], 2)]
    names, (granted, *refused) = use_tools(worker, calls, mode)
    assert ("swarmmail_reserve" in names, "swarm_run" in names) == (True, False)
    assert granted["granted"] == ["é"]
    assert [each["error"]["code"] for each in refused] == ["invalid"] * 2


def test_it_imports_no_mcp_server_and_survives_lines_that_are_no_requests(worker):
    env = os.environ | worker.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([SWARM, "mcp"], cwd=worker.root, env=env, **pipes) as relay:
        replies = []
        for method in (b"tools/list", b"nothing"):
            relay.stdin.write(b'\xff\n[]\n{}\n{"jsonrpc": "2.0", "id": "a", "method": "%s"}\n' % method)
            relay.stdin.flush()
            replies.append(json.loads(relay.stdout.readline()))
        said = relay.communicate()[1].decode()
    assert (bool(replies[0]["result"]["tools"]), replies[1]["error"]["code"]) == (True, -32601)
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "http.client" in imported
    assert not imported & {"mcp", "click", "pydantic", "asyncio", "hive.store"}


def test_a_client_still_starts_if_its_runner_does_not_answer(worker, tmp_path):
    (file := tmp_path / "client.json").write_text(
        CoordinatorClient.from_file(worker.env[VARIABLE])._replace(token="ended").to_json()
    )
    worker.env[VARIABLE] = str(file)
    names, [reply] = use_tools(worker, [("swarmmail_inbox", {})])
    assert ("swarmmail_inbox" in names, reply["error"]["code"]) == (True, "forbidden")
