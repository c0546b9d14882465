"""One definition of a tool serves MCP, `swarm call` and the subcommand."""

import asyncio
import json
import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from cli.stdio import MAX_LINE_BYTES
from tests.support.project import PATIENCE, SWARM, Project


def over_mcp(project, conversation, *options):
    async def talk():
        server = StdioServerParameters(
            command=SWARM, args=["mcp", *options], cwd=project.root, env=dict(os.environ)
        )
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.is_error, json.loads(result.content[0].text)

            return await conversation(call)

    return asyncio.run(talk())


def test_the_three_surfaces_give_the_same_json_and_the_server_flushes_while_it_lives(project):
    async def conversation(call):
        _, cell = await call("hive_create", title="A", type="Bug", priority=None, project_key="/ignored")
        while not project.git("for-each-ref", "refs/heads/hive-state"):
            await asyncio.sleep(0.05)
        return cell["id"], await call("hive_show", id=cell["id"]), await call("hive_show", id="nope")

    cell, (_, shown), (is_error, refusal) = over_mcp(
        project, lambda call: asyncio.wait_for(conversation(call), PATIENCE)
    )
    assert (
        shown
        == project.call("hive_show", id=cell)
        == json.loads(project.swarm("hive", "show", cell, "--json").stdout)
    )
    assert is_error
    assert refusal["error"] == project.refusal("hive_show", id="nope")


def test_a_worker_is_refused_the_coordinators_tools(project):
    _, refusal = over_mcp(project, lambda call: call("swarm_run", task="more"), "--role", "worker")
    assert refusal["error"]["code"] == "forbidden"


def test_outside_a_repository_the_server_starts_and_says_why_it_cannot_help(tmp_path):
    _, refusal = over_mcp(Project(tmp_path), lambda call: call("hive_ready"))
    assert "git init" in refusal["error"]["message"]


def test_the_server_reads_a_file_with_a_stray_line_and_crlf_and_refuses_an_endless_one(project, tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "é", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    saved = tmp_path / "requests"
    saved.write_bytes(b"\xff\r\n\r\n" + request.encode() + b"\r\n" + b"x" * MAX_LINE_BYTES)
    with saved.open("rb") as requests:
        done = subprocess.run(
            [SWARM, "mcp"], cwd=project.root, stdin=requests, capture_output=True, text=True
        )
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "hiveswarm"
    assert done.returncode == 1 and "longer than 64,000,000 bytes" in done.stderr


@pytest.mark.parametrize(
    ("tool", "text", "said"),
    [
        ("hive_create", '{"titel": "a"}', "Did you mean title"),
        ("hive_create", '{"title": "a", "priority": "high"}', "priority"),
        ("hive_create", '{"title": "a", "priority": 9}', "0 to 4"),
        ("hive_craete", "{}", "Did you mean hive_create"),
        ("hive_create", "[]", "not a JSON object"),
        ("hive_create", "{", "not valid JSON"),
        ("swarm_land", "{}", "for people"),
    ],
)
def test_a_bad_call_names_its_cause(project, tool, text, said):
    assert said in json.loads(project.swarm("call", tool, text, code=1).stdout)["error"]["message"]


def test_a_usage_error_exits_with_2(project):
    assert "Did you mean ready" in project.swarm("hive", "redy", code=2).stderr


def test_escape_codes_stay_text_in_the_terminal(project):
    cell = project.call("hive_create", title="plain", description="\x1b[2Jgone\x9b\u202e")
    shown = project.swarm("hive", "show", cell["id"]).stdout
    assert r"\x1b[2Jgone\x9b\u202e" in shown


@pytest.mark.parametrize(
    "words", [("hive", "ready"), ("call", "hive_query", '{"status": "OPEN", "limit": 5}')]
)
def test_a_simple_read_imports_nothing_heavy(project, words):
    project.call("hive_create", title="A")
    imported = project.swarm(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "sqlite3" in imported
    assert not [
        name for name in ("pydantic", "sqlite_utils", "dulwich", "rich", "mcp") if f" {name}\n" in imported
    ]


def test_a_report_with_no_run_to_look_back_on_does_not_import_the_engine(project):
    imported = project.swarm("learn", "report", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "swarm.landing.earlier_runs" in imported and "swarm.records.record" not in imported
