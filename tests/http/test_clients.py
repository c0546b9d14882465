import asyncio
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.clients import host
from tests.support.model_server import Call, Say
from tests.support.project import PATIENCE


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_official_clients_share_claims_and_mail(served, mode):
    names = [f"{mode}-{number}" for number in range(6)]
    tokens = [served.token(name, "coordinator") for name in names]
    cell = served.call(tokens[0], "hive_create", title=f"Wanted by all in {mode} mode")["id"]

    async def agent(token):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE) as http,
            Client(streamable_http_client(served.url, http_client=http), mode=mode) as client,
        ):
            assert "hive_start" in [tool.name for tool in (await client.list_tools()).tools]
            claim = await client.call_tool("hive_start", {"id": cell})
            if claim.is_error:
                inbox = await client.call_tool("swarmmail_wait", {"timeout_seconds": PATIENCE})
                return json.loads(inbox.content[0].text)["messages"][0]["from"]
            await client.call_tool("swarmmail_send", {"to": names, "subject": "Mine", "body": "I have it"})
            return json.loads(claim.content[0].text)["assignee"]

    async def everyone():
        return await asyncio.gather(*map(agent, tokens))

    assert set(asyncio.run(everyone())) == {served.call(tokens[0], "hive_show", id=cell)["assignee"]}


def test_opencode_in_another_repository_uses_the_served_hive(served, model, project, monkeypatch):
    monkeypatch.setenv("HIVESWARM_TOKEN", served.token("far-away"))
    headers = {"Authorization": "Bearer {env:HIVESWARM_TOKEN}"}
    server = {"type": "remote", "url": served.url, "oauth": False, "headers": headers}
    project.write({"opencode.json": json.dumps({"mcp": {"hiveswarm": server}})})
    model.on("Hold it", Call("swarmmail_reserve", paths=["far.py"]), Say("Held."))
    assert "Held." in host(project, "opencode", "run", "Hold it")
    assert "far-away" in served.project.refusal("swarmmail_reserve", paths=["far.py"])["message"]
