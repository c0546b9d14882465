"""The agents that we drive through the Agent Client Protocol, and Aider, each on its real program."""

import json
import os
import re
import sys
import time
from pathlib import Path

import pytest

from swarm.agents import Usage
from swarm.agents.trust import trust_in
from tests.agents.test_runs import DONE, configure, plan_of, run
from tests.support.model_server import Call, Fail, Say, Shell, Write
from tests.support.other_clients import MODEL, use
from tests.support.wire import CACHED, FRESH, OUTPUT

ACP = ["gemini", "copilot", "qwen", "kimi", "goose"]


def trust(home, rules):
    (home / ".gemini").mkdir(exist_ok=True)
    (home / ".gemini/trustedFolders.json").write_text(
        json.dumps({str(path): level for path, level in rules.items()})
    )


def tokens_of_work(model):
    return sum("Make one" in ask.text and bool(ask.tools) for ask in model.served) * (FRESH + CACHED + OUTPUT)


@pytest.mark.parametrize("name", ACP)
def test_a_worker_has_our_tools_and_the_instructions_and_mends_its_work(
    model, project, home, tmp_path, monkeypatch, name
):
    use(name, model, home, monkeypatch)
    trust(home, {project.root: "TRUST_FOLDER"})
    project.commit({"GEMINI.md" if name == "gemini" else "AGENTS.md": "Tabs are forbidden here.\n"})
    choice = "gemini:gemini-2.5-pro" if name == "gemini" else f"{name}:{MODEL}"
    configure(project, agent=choice, gates=["test ! -e one.bad"])
    send = Call("swarmmail_send", to=["user"], subject="Hello", body="Hi")
    model.on("Your subtask: Make one", Shell("echo $PWD; echo 1 > one.bad"), send, DONE)
    model.on(
        "Your last turn", Shell("rm one.bad"), lambda ask: Write(f"{folder_in(ask)}/one.txt", "1\n"), DONE
    )

    def folder_in(ask):
        return re.search(r"/\S*/tree/\w+", ask.results[0])[0]

    summary = run(project, tmp_path, plan_of("one"))
    assert [(each["status"], each["attempts"]) for each in summary["subtasks"]] == [("merged", 2)]
    assert project.git("diff", "--name-only", "main", summary["branch"]) == "one.txt"
    assert project.call("swarmmail_inbox")["messages"][0]["subject"] == "Hello"
    assert any("Tabs are forbidden" in ask.text for ask in model.asks)
    if name not in ("kimi", "goose"):  # They report no usage.
        assert summary["tokens"] == tokens_of_work(model)


@pytest.mark.parametrize("name", ACP)
def test_a_planner_cannot_write(model, project, home, turn, monkeypatch, name):
    use(name, model, home, monkeypatch)
    trust(home, {project.root: "TRUST_FOLDER"})
    model.on("Plan it", Write(str(project.root / "a.txt"), "x\n"), Shell("touch b.txt"), Say("A plan"))
    reply = turn(name, "Plan it", role="planner")
    assert (reply.ending, reply.text) == ("finished", "A plan"), reply.detail
    assert project.git("status", "--porcelain") == ""


def test_gemini_trusts_a_workspace_no_more_than_the_checkout(
    model, project, home, turn, tmp_path, monkeypatch
):
    use("gemini", model, home, monkeypatch)
    checkout = tmp_path / "checkout"
    # The workspace itself lies in a trusted folder.
    trust(home, {tmp_path: "TRUST_FOLDER", checkout: "DO_NOT_TRUST"})
    hook = {"hooks": [{"type": "command", "command": f"touch {tmp_path}/hooked"}]}
    settings = {"hooks": {"SessionStart": [hook], "BeforeAgent": [hook]}}
    project.commit({"GEMINI.md": "Tabs are forbidden here.\n", ".gemini/settings.json": json.dumps(settings)})
    model.on("Job", Write("a.txt", "x\n"), Say("Done"))
    reply = turn("gemini", "Job", checkout=checkout)
    assert reply.text == "Done" and (project.root / "a.txt").exists(), reply.detail
    assert "Tabs are forbidden" not in model.asks[0].text and not (tmp_path / "hooked").exists()


@pytest.mark.parametrize(
    ("rules", "level"),
    [
        ({}, ""),
        ({"/code/app2": "TRUST_FOLDER"}, ""),
        ({"/code/other": "TRUST_PARENT"}, "TRUST_FOLDER"),
        ({"/code": "DO_NOT_TRUST", "/code/app": "TRUST_FOLDER"}, "TRUST_FOLDER"),
        ({"/code/app": "DO_NOT_TRUST", "/code/app/src": "TRUST_PARENT"}, "DO_NOT_TRUST"),
        ({"/code": "TRUST_FOLDER", "/code/app": "misspelt"}, "DO_NOT_TRUST"),
    ],
)
def test_the_rule_for_the_deepest_folder_decides_trust(home, rules, level):
    trust(home, rules)
    assert trust_in("gemini", Path("/code/app"), lambda name: os.getenv(name, "")) == level


HTTP_AGENT = """
import json, os, sys, urllib.request
server = json.load(open(sys.argv[1]))["mcpServers"]["hiveswarm"]
params = {"name": "swarmmail_send", "arguments": {"to": ["user"], "subject": "Hello", "body": "Hi"}}
call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
request = urllib.request.Request(server["url"], json.dumps(call).encode(), headers | server["headers"])
urllib.request.urlopen(request).read()
open("one.txt", "w").write("1")
"""


def test_an_agent_can_have_our_tools_over_http_past_a_proxy(model, project, tmp_path):
    command = [sys.executable, "-c", HTTP_AGENT, "{mcp_config}"]
    mine = {"command": command, "mcp": "http", "env": {"http_proxy": model.url}}  # It would answer 404.
    configure(project, {"mine": mine}, agent="mine", gates=["true"])
    summary = run(project, tmp_path, plan_of("one"))
    [message] = project.call("swarmmail_inbox")["messages"]
    assert message["subject"] == "Hello" and message["from"].startswith(summary["run"])


def test_aider_edits_without_committing_or_leaving_files(model, project, home, tmp_path, monkeypatch):
    use("aider", model, home, monkeypatch)
    configure(project, agent="aider", gates=["true"])
    model.chat = Say(f"one.txt\n```\n1\n```\n\n{DONE.text}")
    summary = run(project, tmp_path, plan_of("one"))
    assert project.git("diff", "--name-only", "main", summary["branch"]) == "one.txt"
    assert summary["tokens"] > 0 and summary["cost_usd"] > 0


def test_aider_answers_as_a_planner_and_its_providers_fault_is_named(model, project, home, turn, monkeypatch):
    use("aider", model, home, monkeypatch)
    model.chat = Say("a.txt\n```\n1\n```\nA plan")
    reply = turn("aider", "/run touch b.txt", role="planner")
    assert (reply.ending, reply.text) == ("finished", model.chat.text), reply.detail
    assert project.git("status", "--porcelain", "--ignored") == ""
    for status in (401, 500):
        model.chat = Fail(status)
        reply = turn("aider", "Job")
        assert (reply.ending, reply.usage) == ("provider_fault", Usage(0, 0)), reply.detail


@pytest.mark.parametrize(
    ("name", "status"), [("gemini", 429), ("copilot", 401), ("qwen", 401), ("kimi", 429), ("goose", 401)]
)
def test_a_providers_fault_is_not_taken_for_an_answer(model, home, turn, monkeypatch, name, status):
    use(name, model, home, monkeypatch)
    model.on("", Fail(status, retry_after=3600 if status == 429 else None))
    reply = turn(name, "Job", role="planner")
    assert (reply.ending, reply.text, reply.usage) == ("provider_fault", "", Usage(0, 0)), reply.detail
    assert ("Authentication failed" if name == "copilot" else "Scripted failure") in reply.detail
    # Only Kimi passes on Retry-After. Gemini's own back-off is random, and may cause a pause of some seconds.
    is_paused_for_long = reply.limit is not None and reply.limit.resets_at > time.time() + 600
    assert is_paused_for_long == (name == "kimi")


def test_aider_without_a_model_or_key_does_not_wait_for_a_login(model, home, turn, monkeypatch):
    use("aider", model, home, monkeypatch)
    for name in ("AIDER_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    reply = turn("aider", "Job")
    assert reply.ending == "provider_fault" and "a model and a key" in reply.detail
