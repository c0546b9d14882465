import json
import os
import subprocess

import pytest

from hive.tools import hive_create, hive_start
from mail.hooks.answer import answer
from mail.hooks.events import HookEvent
from mail.hooks.install import pre_commit_line
from mail.hooks.news import MAX_WAKES
from mail.tools import swarmmail_agents, swarmmail_inbox, swarmmail_reserve, swarmmail_send
from tests.mail.helpers import refusal
from tests.support.project import PATIENCE, SWARM, Project
from tests.swarm.bench import wait_until

PATCH = "*** Begin Patch\r\n*** Add File: free.py\r\n+x\r\n*** {}: src/a.py\r\n*** End Patch"


def event(project, kind, conversation="s1", **fields):
    return json.dumps(
        {"hook_event_name": kind, "session_id": conversation, "cwd": str(project.root)} | fields
    )


def hook(project, kind, client="claude", **fields):
    said = answer(HookEvent(event(project, kind, **fields).encode()), client)
    return said.get("hookSpecificOutput", said)


def is_blocked(project, path="src/a.py", **fields):
    said = hook(project, "PreToolUse", tool_name="Write", tool_input={"file_path": path}, **fields)
    return said.get("permissionDecision") == "deny"


def joins(project, name, **fields):
    called = {"tool_name": "mcp__hiveswarm__swarmmail_init", "tool_input": {"agent_name": name}}
    return hook(project, "PostToolUse", **called, **fields)


def listening(project, session, client, name):
    process = subprocess.Popen(
        [SWARM, "hook", client],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    process.stdin.write(event(project, "Stop"))
    process.stdin.close()
    process.stdin = None
    wait_until(
        lambda: (name, "idle") in [(a["name"], a["status"]) for a in swarmmail_agents(session)["agents"]]
    )
    return process


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "src/a.py"}),
        ("NotebookEdit", {"notebook_path": "docs/../src/a.py"}),
        ("write", {"filePath": "link.py"}),
        ("apply_patch", {"patchText": PATCH.format("Update File")}),
        ("apply_patch", {"command": PATCH.format("Delete File")}),
        ("Bash", {"command": "apply_patch <<'EOF'\n" + PATCH.format("Move to") + "\nEOF"}),
    ],
)
def test_an_edit_of_a_held_file_is_blocked_and_says_who(project, alice, tool, arguments):
    (project.root / "link.py").symlink_to("src/a.py")
    swarmmail_reserve(alice, ["src/*.py"], reason="login")
    said = hook(project, "PreToolUse", tool_name=tool, tool_input=arguments)
    assert said["permissionDecision"] == "deny"
    assert 'src/a.py is reserved: alice holds src/*.py for "login"' in said["permissionDecisionReason"]


def test_what_is_not_blocked(project, alice, tmp_path):
    swarmmail_reserve(alice, ["src"])
    swarmmail_reserve(alice, ["docs"], exclusive=False)
    assert not any(
        is_blocked(project, path) for path in ("src2/a.py", "docs/a.md", str(tmp_path / "src/a.py"))
    )
    assert not is_blocked(project, "src/" + "a" * 5000)  # no file can have that name
    assert hook(project, "PreToolUse", tool_name="Read", tool_input={"file_path": "src/a.py"}) == {}


def test_a_hook_knows_which_agent_a_conversation_is(project, alice, bob):
    swarmmail_reserve(alice, ["src"])
    joins(project, "alice")
    assert not is_blocked(project)
    assert is_blocked(project, agent_id="subagent") and is_blocked(project, conversation="s2")
    hook(project, "PostToolUse", tool_name="swarm_swarmmail_inbox", tool_input={"agent_name": "bob"})
    assert not is_blocked(project)

    command = {"command": "swarm mail reserve src --as alice"}
    hook(project, "PostToolUse", conversation="s2", tool_name="Bash", tool_input=command)
    reply = {"content": [{"text": json.dumps({"granted": ["src"], "agent_name": "alice"})}]}
    hook(project, "PostToolUse", conversation="s3", tool_name="swarmmail_reserve", tool_response=reply)
    assert not is_blocked(project, conversation="s2") and not is_blocked(project, conversation="s3")


def test_conversations_that_give_no_name_get_one_each(project, alice):
    def named(tool="mcp__hiveswarm__swarmmail_reserve", **fields):
        return hook(project, "PreToolUse", tool_name=tool, tool_input={"paths": ["a"]}, **fields)

    parent, child = (named(**who)["updatedInput"] for who in ({}, {"agent_id": "subagent"}))
    assert parent["paths"] == ["a"] and parent["agent_name"] != child["agent_name"]
    assert "permissionDecision" not in named()
    assert named("mcp__other__memory_store") == named(client="codex") == {}
    joins(project, "alice")
    assert named()["updatedInput"]["agent_name"] == "alice"


def test_a_worker_is_guarded_in_its_worktree_and_never_held_up(project, alice, bob, tmp_path, monkeypatch):
    project.git("worktree", "add", "-q", str(tmp_path / "tree"))
    tree = Project(tmp_path / "tree")
    swarmmail_reserve(alice, ["src"])
    swarmmail_reserve(bob, ["docs"])
    swarmmail_send(alice, ["bob"], "Wait", "")
    monkeypatch.setenv("SWARM_AGENT", "bob")
    monkeypatch.setenv("SWARM_WORKER", "1")
    assert "Wait" in joins(tree, "alice")["additionalContext"]
    assert is_blocked(tree) and not is_blocked(tree, "docs/a.md")
    assert hook(tree, "Stop", client="opencode") == {}


def test_news_comes_once_after_a_tool_and_again_on_a_prompt(project, session, alice, bob):
    joins(project, "bob")
    cell = hive_start(bob, hive_create(session, "Login form")["id"])
    swarmmail_send(alice, ["bob"], "Schema changed", "")
    told = hook(project, "PostToolUse", tool_name="Read")["additionalContext"]
    assert "Schema changed" in told and f'{cell["id"]} "Login form"' in told
    assert hook(project, "PostToolUse", tool_name="Read") == {}
    assert hook(project, "UserPromptSubmit", prompt="Go on")["additionalContext"] == told
    assert hook(project, "UserPromptSubmit", conversation="stranger") == {}
    assert swarmmail_inbox(bob)["total"] == 1


@pytest.mark.parametrize(("client", "code"), [("opencode", 0), ("claude", 2)])
def test_an_idle_agent_is_woken(project, session, alice, bob, client, code):
    joins(project, "bob")
    swarmmail_send(alice, ["bob"], "Whenever", "", importance="low")
    process = listening(project, session, client, "bob")
    swarmmail_send(alice, ["bob"], "Wake up", "")
    assert "Wake up" in "".join(process.communicate(timeout=PATIENCE)) and process.returncode == code


def test_a_prompt_ends_the_wait(project, session, bob):
    joins(project, "bob")
    process = listening(project, session, "claude", "bob")
    wait_until(lambda: hook(project, "UserPromptSubmit") or process.poll() is not None)
    assert (process.communicate(), process.returncode) == (("", ""), 0)


def test_the_wait_ends_with_the_client(project, session, bob):
    joins(project, "bob")
    with listening(project, session, "opencode", "bob") as process:
        process.stdout.close()
        assert process.wait(PATIENCE) == 0


def test_wake_ups_do_not_repeat_or_go_on_for_ever(project, alice, bob):
    def woken():
        swarmmail_send(alice, ["bob"], "Ping", "")
        return bool(hook(project, "Stop", client="codex"))

    joins(project, "bob")
    assert woken() and hook(project, "Stop", client="codex") == {}
    assert sum(woken() for _ in range(MAX_WAKES + 5)) == MAX_WAKES - 1
    hook(project, "UserPromptSubmit")
    assert woken()


def test_waking_can_be_turned_off(project, alice, bob):
    joins(project, "bob")
    swarmmail_send(alice, ["bob"], "Ping", "")
    project.write({"swarm.toml": "[mail]\nwake = false\n"})
    assert hook(project, "Stop", client="opencode") == {}
    project.write({"swarm.toml": '[mail]\nwake = "no"\n'})
    assert "wake = false" in refusal(hook, project, "Stop").message


def test_a_hook_stays_out_of_the_way(project, tmp_path):
    assert not is_blocked(project) and not is_blocked(Project(tmp_path))
    assert not (project.root / ".git/hive").exists()
    for text in ("", "[1]", "{}"):
        assert "JSON object" in project.swarm("hook", stdin=text, code=1).stderr
    assert "pre-commit" in project.swarm("hook", "--help").stdout


def test_the_guard_imports_nothing_heavy(project, alice):
    swarmmail_reserve(alice, ["src"])
    asked = event(project, "PreToolUse", tool_name="Write", tool_input={"file_path": "src/a.py"})
    done = project.swarm("hook", stdin=asked, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "deny" in done.stdout and "sqlite3" in imported
    assert not imported & {"click", "pydantic", "sqlite_utils", "dulwich", "filelock", "mail.tools"}


def test_the_commit_guard(project, alice):
    def commit(**env):
        project.write({"README.md": str(env)})
        command = ["git", "commit", "-qam", "Edit"]
        return subprocess.run(command, cwd=project.root, env=os.environ | env, capture_output=True, text=True)

    script = project.root / ".git/hooks/pre-commit"
    script.write_text(f"#!/bin/sh\n{pre_commit_line(['not-installed'])}\n{pre_commit_line([SWARM])}\n")
    script.chmod(0o755)
    swarmmail_reserve(alice, ["*.md"])
    joins(project, "alice", agent_id="subagent")
    for refused in (commit(), commit(SWARM_AGENT="bob"), commit(SWARM_CONVERSATION="s2")):
        assert refused.returncode and "README.md is reserved: alice" in refused.stderr
    assert commit(SWARM_AGENT="alice").returncode == commit(CLAUDE_CODE_SESSION_ID="s1").returncode == 0
