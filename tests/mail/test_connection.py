"""Who is calling, and the notice, over MCP."""

import asyncio
import json
import os

from mcp import Client, StdioServerParameters

from cli import dispatch
from cli.registry import find_tool
from hive.tool import TOOLS
from hive.tools import claims_of, hive_create, hive_ready, hive_start
from tests.support.clock import PATIENT_SWARM


def over_mcp(project, script, **env):
    async def run():
        command, *args = *PATIENT_SWARM, "mcp"
        server = StdioServerParameters(command=command, args=args, cwd=project.root, env=os.environ | env)
        async with Client(server) as client:

            async def call(tool, **arguments):
                return json.loads((await client.call_tool(tool, arguments)).content[0].text)

            await script(call)

    asyncio.run(run())


def test_subagents_on_one_connection_stay_apart(project):
    async def script(call):
        await call("swarmmail_init", agent_name="queen")
        assert (await call("swarmmail_reserve", paths=["plan.md"]))["agent_name"] == "queen"
        await call("swarmmail_reserve", paths=["a.py"], agent_name="w1")
        await call("swarmmail_send", to=["w1"], subject="Hurry", body="")

        refused = await call("swarmmail_reserve", paths=["plan.md"], agent_name="w1")
        assert refused["error"]["code"] == "conflict" and "queen wrote" in refused["notice"]
        assert "Hurry" in (await call("hive_ready", agent_name="w1"))["notice"]
        assert "notice" not in await call("hive_ready")
        assert "notice" not in await call("swarmmail_read_message", message_id=1, agent_name="w1")
        assert (await call("swarmmail_init"))["agent_name"] != "queen"

        # Waits run beside each other, and beside other calls.
        names = [f"s{number}" for number in range(10)]
        for name in names:
            await call("swarmmail_init", agent_name=name)
        waits = [call("swarmmail_wait", agent_name=name, timeout_seconds=600) for name in names]
        waits.append(call("swarmmail_reserve", paths=["a.py"], agent_name="w2", wait_seconds=600))
        running = asyncio.gather(*waits)
        while not (await call("swarmmail_holds"))["waiting"]:
            await asyncio.sleep(0.02)
        await call("swarmmail_send", to=names, subject="Go", body="", agent_name="w1")
        await call("swarmmail_release", agent_name="w1")
        *inboxes, reserved = await running
        assert [inbox["total"] for inbox in inboxes] == [1] * 10 and reserved["granted"] == ["a.py"]

        assert (await call("swarmmail_reserve", paths=["b.py"]))["error"]["code"] == "ambiguous"

    over_mcp(project, script)


def test_a_name_from_the_runner_cannot_be_overridden(project):
    project.call("swarmmail_reserve", paths=["a.py"], agent_name="other")

    async def script(call):
        assert (await call("swarmmail_init", agent_name="other"))["agent_name"] == "r-1.w1"
        assert (await call("swarmmail_release", agent_name="other"))["released"] == []

    over_mcp(project, script, SWARM_AGENT="r-1.w1", SWARM_WORKER="1")


def test_a_wait_over_mcp_stays_inside_a_clients_time_limit():
    asked = dispatch.with_short_wait(TOOLS["swarmmail_wait"], {"timeout_seconds": 3600})
    assert asked["timeout_seconds"] < 60
    status = find_tool("swarm_status", "coordinator"), {"wait_seconds": 3600}
    assert dispatch.with_short_wait(*status)["wait_seconds"] < 60
    assert dispatch.with_short_wait(*status, 3300)["wait_seconds"] == 3300


def test_any_call_keeps_a_claim_alive_and_most_write_nothing(session, clock, alice):
    cell = hive_start(alice, hive_create(session, "Login")["id"])
    for _ in range(3):
        clock.advance(40 * 60)
        dispatch.call(alice, TOOLS["swarmmail_inbox"], {})
    assert hive_ready(session)["total"] == 0
    assert [claim["id"] for claim in claims_of(session.store, "alice")] == [cell["id"]]
    written = session.store.db.total_changes
    dispatch.call(alice, TOOLS["swarmmail_inbox"], {})
    assert session.store.db.total_changes == written
