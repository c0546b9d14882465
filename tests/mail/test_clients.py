"""The hooks inside real clients."""

import pytest

from hive.session import open_session
from mail.tools import swarmmail_agents, swarmmail_reserve, swarmmail_send
from tests.support.clients import host, opencode_server
from tests.support.model_server import Call, Say, Write
from tests.swarm.bench import wait_until


def heard(model, words):
    return any(words in ask.text for ask in model.asks)


def after_mail(project, name, subject, step):
    """A step before which someone else writes to the agent."""

    def send_first(_ask):
        with open_session(project.root, "outsider") as outsider:
            swarmmail_send(outsider, [name], subject, "")
        return step

    return send_first


def test_two_subagents_in_opencode_are_two_agents_and_mail_wakes_their_parent(project, session, model):
    def delegate(prompt):
        return Call("task", description="Help", prompt=prompt, subagent_type="general")

    project.swarm("setup", "opencode")
    queen = Call("swarmmail_init", agent_name="queen")
    model.on("Lead the work", queen, delegate("Be first"), delegate("Be second"), Say("Waiting."))
    # The first gives no name at all, and the second gives one only once.
    model.on("Be first", Call("swarmmail_reserve", paths=["*.py"]), Write("a.py", "first\n"), Say("Done."))
    model.on(
        "Be second",
        Call("swarmmail_init", agent_name="second"),
        Write("a.py", "second\n"),
        after_mail(project, "second", "Use b.txt", Write("b.txt", "second\n")),
        Call("swarmmail_read_message", message_id=1),
        Say("Done."),
    )
    model.on("This is automatic", Say("Awake."))
    model.on("Carry on", Say("Carrying on."))

    def agents():
        return {agent["name"]: agent for agent in swarmmail_agents(session)["agents"]}

    with opencode_server(project) as post:
        path = f"/session/{post('/session', {})['id']}/message"
        post(path, {"parts": [{"type": "text", "text": "Lead the work"}]})
        wait_until(lambda: agents()["queen"]["status"] == "idle")
        swarmmail_send(session, ["queen"], "Wake up", "")
        wait_until(lambda: heard(model, "Wake up"))
        post(path, {"parts": [{"type": "text", "text": "Carry on"}]})

    (first,) = [name for name, agent in agents().items() if agent["holds"]]
    _, blocked, noticed, read = max((ask.results for ask in model.asks if "Be second" in ask.text), key=len)
    assert first not in ("queen", "second") and f"a.py is reserved: {first} holds *.py" in blocked
    assert (project.root / "a.py").read_text() == "first\n"
    assert 'outsider wrote "Use b.txt"' in noticed and "another agent's words" in read
    assert "Wake up" in model.asks[-1].text.partition("Carry on")[2]


@pytest.mark.parametrize(
    "command",
    [
        "claude --permission-mode acceptEdits --allowedTools mcp__hiveswarm -p",
        "codex exec -s workspace-write --dangerously-bypass-hook-trust",
    ],
    ids=["claude", "codex"],
)
def test_the_hooks_in_claude_code_and_codex(project, alice, model, command):
    project.swarm("setup", command.split()[0], "--global")
    swarmmail_reserve(alice, ["held.py"])
    model.on(
        "Do the work",
        Call("swarmmail_reserve", paths=["mine.py"]),
        Call("swarmmail_init", agent_name="bob"),
        Call("swarmmail_reserve", paths=["also.py"]),
        Write(str(project.root / "held.py"), "bob\n"),
        after_mail(project, "bob", "While busy", Write(str(project.root / "also.py"), "bob\n")),
        Write(str(project.root / "mine.py"), "bob\n"),
        after_mail(project, "bob", "While finishing", Say("Done.")),
    )
    model.on("This is automatic", Say("Awake."))
    host(project, *command.split(), "Do the work")
    assert heard(model, "held.py is reserved: alice") and not (project.root / "held.py").exists()
    assert (project.root / "also.py").exists() and (project.root / "mine.py").exists()
    assert heard(model, "While busy") and heard(model, "While finishing")
