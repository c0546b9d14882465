"""Each adapter against its real client."""

import json
import os
import platform
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from swarm.agents import Usage
from swarm.agents import turn as turn_module
from swarm.agents.conversation import Conversation
from tests.support.clients import ACP, MODELS, PINNED, trust
from tests.support.clock import time_passes_only_while
from tests.support.model_server import PRICE, Call, Fail, Say, Shell, Silence, Write
from tests.swarm.bench import wait_until


@pytest.mark.parametrize("client", MODELS)
def test_a_worker_has_our_tools_and_hooks_and_continues_its_conversation(model, project, turn, client):
    project.call("swarmmail_reserve", agent_name="other", paths=["held.txt"])
    model.on(
        "First job",
        Write("mine.txt", "one\n"),
        Write("held.txt", "two\n"),
        Shell("echo $SWARM_AGENT:$SWARM_WORKER:$EXTRA"),
        Call("swarmmail_send", to=["other"], subject="Hello", body="Hi", agent_name="impostor"),
        Call("swarm_run", task="More"),
        Say("Done"),
    )
    actions = []
    first = turn(client, "First job", env={"EXTRA": "é x"}, actions=actions)
    assert (first.ending, first.text) == ("finished", "Done"), first.detail
    _, held, echoed, _, run = model.asks[-1].results
    assert "other" in held and "w1:1:é x" in echoed and '"run"' not in run
    assert project.call("swarmmail_inbox", agent_name="other")["messages"][0]["from"] == "w1"
    assert project.git("status", "--porcelain", "--ignored") == "?? mine.txt"
    assert any("mine.txt" in action for action in actions)
    cost = ANY if client == "codex" else pytest.approx(model.cost())  # Codex's is from the price list
    assert first.usage == Usage(model.tokens(), cost)

    model.served.clear()
    model.on("Second job", Say("Again"))
    second = turn(client, "Second job", conversation=first.conversation, config={"models": {"codex": PRICE}})
    assert second.text == "Again" and "First job" in model.asks[-1].text
    assert second.usage == Usage(model.tokens(), pytest.approx(model.cost()))


@pytest.mark.parametrize(
    "client", ["opencode:mock/unpriced", "claude", "codex:gpt-oss-20b", "acp:mock/unpriced"]
)
def test_a_planner_cannot_write_and_an_unknown_cost_is_not_zero(model, project, turn, client):
    shell = [] if "acp" in client else [Shell("echo x > b.txt")]  # there, the agent's own mode decides
    model.on("Plan", Write("a.txt", "x\n"), *shell, Say("A plan"))
    reply = turn(client, "Plan", role="planner", config=ACP)
    assert (reply.ending, reply.text) == ("finished", "A plan"), reply.detail
    assert project.git("status", "--porcelain") == ""
    assert reply.usage.cost_usd == (pytest.approx(model.cost()) if client == "claude" else None)


def test_opencode_keeps_the_users_rules_and_files_and_counts_its_subagents(model, project, turn, tmp_path):
    project.swarm("setup", "opencode")
    config = json.loads((project.root / "opencode.json").read_text())
    rules = {"edit": {"*": "ask", "*.lock": "deny"}, "bash": "ask"}
    project.write({"opencode.json": json.dumps({"mcp": config["mcp"], "permission": rules})})
    project.git("add", ".")
    project.git("commit", "-qm", "Set up")
    model.on("Look around", Say("Seen"))
    model.on(
        "Job",
        Write(str(tmp_path / "outside.txt"), "x"),
        Write("a.lock", "x"),
        Shell("touch asked"),
        Write("a.txt", "x"),
        Call("task", description="Look", prompt="Look around", subagent_type="general"),
        Say("Done"),
    )
    reply = turn("opencode", "Job")
    assert reply.ending == "finished" and "Seen" in model.asks[-1].text, reply.detail
    assert project.git("status", "--porcelain") == "?? a.txt" and not (tmp_path / "outside.txt").exists()
    assert (
        "hiveswarm_swarm_run" not in model.asks[0].tools and "hiveswarm_swarmmail_send" in model.asks[0].tools
    )
    assert reply.usage == Usage(model.tokens(), pytest.approx(model.cost()))


def test_an_overflow_that_opencode_compacts_away_is_no_failure(model, turn):
    answers = iter([Fail(400, message="This model's maximum context length is 8192 tokens"), Say("Done")])
    model.on("", lambda _: next(answers))
    reply = turn("opencode", "Job", role="planner")
    assert (reply.ending, reply.text) == ("finished", "Done")


def test_claude_cannot_edit_outside_and_starts_afresh_if_its_conversation_is_lost(model, turn, tmp_path):
    model.on("Whole job", Write(str(tmp_path / "outside.txt"), "x"), Say("Done"))
    lost = Conversation("claude", "00000000-0000-4000-8000-000000000000").handed_on()
    reply = turn("claude", "Go on", conversation=lost, fresh_prompt="Whole job")
    assert reply.text == "Done" and not (tmp_path / "outside.txt").exists()


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("fault", [Fail(429), Fail(500), Silence()], ids=["429", "500", "silence"])
def test_a_provider_fault_is_reported_early_with_what_was_spent(model, turn, client, fault, monkeypatch):
    model.on("Job", Call("no_such_tool"), fault)
    time_passes_only_while(monkeypatch, turn_module, lambda: model.unanswered)
    reply = turn(
        client, "Job", role="planner", limits={"silence_seconds": 10}, config={"models": {"codex": PRICE}}
    )
    assert reply.ending == "provider_fault", reply.detail
    assert len(model.asks) <= 11  # left alone, Codex asks 30 times
    assert reply.usage == Usage(model.tokens(), pytest.approx(model.cost()))


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_model_that_never_stops_is_stopped_at_the_cap(model, turn, client):
    model.on("Job", Call("no_such_tool"))
    reply = turn(
        client, "Job", role="planner", limits={"cost_usd": 0.01}, config={"models": {"codex": PRICE}}
    )
    assert reply.ending == "over_budget" and reply.usage.cost_usd > 0.01


def test_codex_works_beside_the_users_entry_for_a_server_elsewhere(model, turn, home):
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'[mcp_servers.hiveswarm]\nurl = "{model.url}/mcp"\n')
    model.on("Job", Say("Done"))
    reply = turn("codex", "Job", role="planner")
    assert reply.text == "Done", reply.detail


def test_codex_gets_its_settings_over_the_users_profile_and_beside_the_projects_server(
    model, project, turn, home
):
    project.swarm("setup", "codex")
    trust(home, project)
    (home / ".codex/work.config.toml").write_text('model = "gpt-5.4"\n')
    with subprocess.Popen(["true"]) as dead:
        (home / f".codex/hiveswarm-{dead.pid}-00000000.config.toml").touch()
    inbox = Call("swarmmail_inbox")
    inbox.namespace = "mcp__swarm"
    model.on("Job", inbox, Say("Done"))
    without_c = 'for word; do [ "$word" != -c ] || exit 2; done; exec codex "$@"'
    (wrapper := home / "codex").write_text(f"#!/bin/sh\n{without_c}\n")
    wrapper.chmod(0o755)
    reply = turn("codex", "Job", config={"agents": {"codex": {"command": [str(wrapper), "-p", "work"]}}})
    assert reply.text == "Done", reply.detail
    assert model.asks[-1].model == "gpt-5.4" and '"messages":[]' in model.asks[-1].results[0]
    assert [path.name for path in home.glob(".codex/*.config.toml")] == ["work.config.toml"]


def test_a_lock_that_a_dead_opencode_left_is_freed_and_a_live_ones_is_kept(turn, home):
    with subprocess.Popen(["true"]) as dead:
        pass
    locks = home / ".local/state/opencode/locks"
    for name, pid in (("dead", dead.pid), ("live", os.getpid())):
        (locks / f"{name}.lock").mkdir(parents=True)
        (locks / f"{name}.lock/meta.json").write_text(json.dumps({"pid": pid, "hostname": platform.node()}))
    turn("opencode", "Anything", config={"agents": {"opencode": {"command": ["true"]}}})
    assert [lock.name for lock in locks.iterdir()] == ["live.lock"]


@pytest.mark.parametrize("client", ["opencode", "claude", "codex"])
def test_a_client_that_rejects_our_command_line_is_named_with_its_version(model, turn, client):
    # This stands for an option of ours that the client has dropped.
    wrapper = f'if [ "$1" = --version ]; then exec {client} "$1"; fi; exec {client} "$@" --dropped-option'
    reply = turn(client, "Job", config={"agents": {client: {"command": ["sh", "-c", wrapper, client]}}})
    assert reply.ending == "client_fault" and not model.asks
    assert f"{client} {PINNED[client]} rejects our command line" in reply.detail


@pytest.mark.parametrize("version", ["model", "opencode2"], ids=["1", "2"])
def test_opencode_goes_on_after_another_instance_has_locked_its_database(request, model, turn, home, version):
    request.getfixturevalue(version)
    held = []

    def lock_once(_ask):
        if not held:
            path = home / ".local/share/opencode/opencode.db"
            held.append(sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=60))
            held[0].execute("BEGIN IMMEDIATE")
        return Say("Lost")

    # The lock is freed only when the client starts for the second time.
    def free_it():
        wait_until(lambda: len(starts.read_text()) > 1 or finished.is_set())
        held[0].close()

    starts, finished = home / "starts", threading.Event()
    starts.touch()
    wrapper = f'[ "$1" = --version ] || printf x >> {starts}; exec opencode "$@"'
    config = {"agents": {"opencode": {"command": ["sh", "-c", wrapper, "opencode"]}}}
    model.on("Job", Call("read", path="README.md", filePath="README.md"), lock_once)
    model.on("You were interrupted", Say("Done"))
    with ThreadPoolExecutor() as pool:
        pool.submit(free_it)
        reply = turn("opencode", "Job", role="planner", config=config)
        finished.set()
    assert (reply.ending, reply.text) == ("finished", "Done"), reply.detail
    assert "Job" in model.asks[-1].text and reply.usage.tokens >= 2 * model.tokens() / len(model.served)
