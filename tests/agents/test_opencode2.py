"""OpenCode 2, as a headless agent and as the client that a person works in."""

import json
import sys
import time

import pytest

from mail.tools import swarmmail_agents, swarmmail_send
from swarm.agents import Usage
from swarm.agents import turn as turn_module
from swarm.agents.conversation import Conversation
from tests.agents.test_runs import DONE, configure, plan_of, script_the_host
from tests.mail.test_clients import after_mail, heard
from tests.support.clients import opencode_server
from tests.support.clock import time_passes_only_while
from tests.support.model_server import Call, Fail, Say, Shell, Silence, Write
from tests.swarm.bench import wait_until

pytestmark = pytest.mark.usefixtures("opencode2")


def delegate(prompt):
    return Call("subagent", agent="general", description="Help", prompt=prompt)


def test_a_worker_has_our_tools_and_hooks_and_continues_its_conversation(model, project, turn):
    project.call("swarmmail_reserve", agent_name="other", paths=["held.txt"])
    model.on("Look around", Say("Seen"))
    model.on(
        "First job",
        Call("swarmmail_send", to=["other"], subject="Hello", body="Hi", agent_name="impostor"),
        after_mail(project, "w1", "While busy", Write("mine.txt", "one\n")),
        Write("held.txt", "two\n"),
        Shell("echo $SWARM_AGENT:$EXTRA"),
        delegate("Look around"),
        Say("Done"),
    )
    actions = []
    first = turn("opencode", "First job", env={"EXTRA": "é x"}, actions=actions)
    assert (first.ending, first.text) == ("finished", "Done"), first.detail
    _, noticed, held, echoed, seen = model.asks[-1].results
    assert "While busy" in noticed and "other" in held and "w1:é x" in echoed and "Seen" in seen
    assert "hiveswarm_swarm_run" not in model.asks[0].tools
    assert project.call("swarmmail_inbox", agent_name="other")["messages"][0]["from"] == "w1"
    assert project.git("status", "--porcelain", "--ignored") == "?? mine.txt"
    assert "write mine.txt" in actions
    assert first.usage == Usage(model.tokens(), pytest.approx(model.cost()))

    model.served.clear()
    model.on("Second job", Say("Again"))
    second = turn("opencode:mock/unpriced", "Second job", role="reviewer", conversation=first.conversation)
    assert second.text == "Again" and "First job" in model.asks[-1].text
    assert second.usage == Usage(model.tokens(), None)


def test_a_planner_only_reads_and_starts_afresh_if_its_conversation_is_lost(model, project, turn):
    write = Call("write", path="a.txt", content="x")
    model.on("Whole job", write, Call("read", path="README.md"), Say("A plan"))
    lost = Conversation("opencode", "ses_d2923268cffejfA59SvmaWua1q").handed_on()
    reply = turn("opencode", "Go on", role="planner", conversation=lost, fresh_prompt="Whole job")
    assert (reply.ending, reply.text) == ("finished", "A plan"), reply.detail
    assert {tool for ask in model.asks for tool in ask.tools} == {"read", "glob", "grep"}
    assert "# Project" in model.asks[-1].results[-1] and project.git("status", "--porcelain") == ""


def test_a_worker_keeps_the_users_rules_and_stays_in_its_folder(model, project, turn, tmp_path):
    project.swarm("setup", "opencode")
    config = json.loads((project.root / "opencode.json").read_text())
    rules = {"edit": {"*": "ask", "*.lock": "deny", "*.sql": "ask"}, "bash": "ask"}
    project.commit(
        {"opencode.json": json.dumps({"mcp": config["mcp"], "permission": rules}), ".env": "A=hidden"}
    )
    project.git("add", ".")
    project.git("commit", "-qm", "Set up")
    writes = [Write(path, "x") for path in (str(tmp_path / "outside.txt"), "a.lock", "a.sql", "a.txt")]
    model.on("Job", *writes, Shell("touch asked"), Call("read", path=".env"), Say("Done"))
    reply = turn("opencode", "Job")
    assert reply.ending == "finished", reply.detail
    assert project.git("status", "--porcelain") == "?? a.txt" and not (tmp_path / "outside.txt").exists()
    assert "A=hidden" not in model.asks[-1].text
    tools = model.asks[0].tools
    assert "hiveswarm_swarm_run" not in tools and "hiveswarm_swarmmail_send" in tools


@pytest.mark.parametrize(
    ("fault", "requests"), [(Fail(401), 2), (Fail(500), 3), (Silence(), 2)], ids=["401", "500", "silence"]
)
def test_a_provider_fault_is_reported_early_with_what_was_spent(model, turn, fault, requests, monkeypatch):
    model.on("Job", Call("read", path="README.md"), fault)
    time_passes_only_while(monkeypatch, turn_module, lambda: model.unanswered)
    reply = turn("opencode", "Job", role="planner", config={"response_seconds": 10})
    assert (reply.ending, len(model.asks)) == ("provider_fault", requests), reply.detail
    assert reply.usage == Usage(model.tokens(), pytest.approx(model.cost()))


def test_a_provider_fault_is_read_from_the_log_if_its_event_is_lost(model, turn, monkeypatch):
    monkeypatch.setattr("swarm.agents.opencode2.Adapter._fail", lambda *_: None)
    model.on("Job", Call("read", path="README.md"), Fail(401))
    reply = turn("opencode", "Job", role="planner")
    assert (reply.ending, "Scripted failure" in reply.detail) == ("provider_fault", True), reply.detail


@pytest.mark.parametrize("message", ["Slow down", "subscription_sharing_usage_limit_exceeded"])
def test_a_usage_limit_is_reported_at_once(model, turn, message):
    model.on("", Fail(429, retry_after=3600, message=message))
    before = time.time()
    reply = turn("opencode", "Job", role="planner")
    assert (reply.ending, len(model.asks)) == ("provider_fault", 1), reply.detail
    assert before + 3600 <= reply.limit.resets_at <= time.time() + 3600
    assert reply.limit.is_for_account == ("subscription" in message)


def test_an_unknown_model_is_named(turn):
    reply = turn("opencode:mock/absent", "Job", role="planner")
    assert reply.ending == "provider_fault" and "mock/absent" in reply.detail and reply.usage == Usage(0, 0)


def test_a_model_that_never_stops_is_stopped_at_the_cap(model, turn):
    model.on("Job", Call("read", path="README.md"))
    reply = turn("opencode", "Job", role="planner", limits={"cost_usd": 0.01})
    assert reply.ending == "over_budget" and reply.usage.cost_usd > 0.01


def test_two_subagents_are_two_agents_and_mail_wakes_their_parent(project, session, model):
    project.swarm("setup", "opencode")
    # This is version 2's own form of config, with a limit that every call would pass if our plugin kept it.
    server = json.loads((project.root / "opencode.json").read_text())["mcp"]["hiveswarm"]
    servers = {"hiveswarm": server | {"timeout": {"startup": server["timeout"], "execution": 1}}}
    project.write({"opencode.json": json.dumps({"mcp": {"servers": servers}})})
    queen = Call("swarmmail_init", agent_name="queen")
    model.on("Lead the work", queen, delegate("Be first"), delegate("Be second"), Say("Waiting."))
    model.on("Be first", Call("swarmmail_reserve", paths=["*.py"]), Write("a.py", "first\n"), Say("Done."))
    model.on("Be second", Write("a.py", "second\n"), Say("Done."))
    model.on("This is automatic", Say("Awake."))
    model.on("Carry on", Say("Carrying on."))

    def agents():
        return {agent["name"]: agent for agent in swarmmail_agents(session)["agents"]}

    with opencode_server(project) as post:
        path = f"/api/session/{post('/api/session', {'title': 'Host'})['data']['id']}/prompt"
        post(path, {"text": "Lead the work"})
        wait_until(lambda: agents().get("queen", {}).get("status") == "idle")
        swarmmail_send(session, ["queen"], "Wake up", "")
        wait_until(lambda: heard(model, "Wake up"))
        post(path, {"text": "Carry on"})
        wait_until(lambda: heard(model, "Carry on"))

    (first,) = [name for name, agent in agents().items() if agent["holds"]]
    assert first != "queen" and heard(model, f"a.py is reserved: {first} holds *.py")
    assert (project.root / "a.py").read_text() == "first\n"
    assert model.asks[-1].text.count("Wake up") == 2  # The prompt brings the notice again.


def test_orchestrate_goes_from_a_task_to_a_landed_branch(model, project):
    test = "import unittest\nimport one\n\nclass Test(unittest.TestCase):\n    def test_one(self):\n"
    project.commit({"test_one.py": f"{test}        self.assertTrue(one.ONE)\n", "one.py": "ONE = 2\n"})
    configure(project, gates=[f"{sys.executable} -m unittest"])
    project.swarm("setup", "opencode")
    project.git("add", ".")
    project.git("commit", "-qm", "Set up")
    script_the_host(model, plan_of("one"))
    model.on("Your subtask: Make one", Write("one.py", "ONE = 1\n"), DONE)

    with opencode_server(project) as post:
        id = post("/api/session", {"title": "Host"})["data"]["id"]
        post(f"/api/session/{id}/command", {"name": "orchestrate", "text": "swarm Add arithmetic"})
        post(f"/api/experimental/session/{id}/wait", {})

    assert "swarm Add arithmetic" in model.asks[0].text
    assert '"status":"completed"' in model.asks[-1].results[-1]
    assert (
        "shell" in next(ask for ask in model.asks if "Your subtask" in ask.text).tools
    )  # Version 2 did the work.
    assert project.call("swarm_status")["verification"] == "verified"
    project.swarm("orchestrate", "land")
    assert project.git("show", "main:one.py") == "ONE = 1"
