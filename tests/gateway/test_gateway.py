"""A worker in a repository of its own, which knows nothing of the user's but what the runner tells it."""

import json
import os
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from hive.errors import Refusal
from hive.repo import Repo
from mail.hooks.install import pre_commit_line
from swarm.agents import AgentSpec
from swarm.config import Config
from swarm.gateway import server
from swarm.gateway.client import VARIABLE, WORKSPACE, CoordinatorClient
from swarm.workspace.context import open_context
from tests.support.project import PATIENCE, SWARM, Project
from tests.swarm.bench import states, step, wait_until
from tests.swarm.conftest import bench

__all__ = ["bench"]

RUN = "r-abc123"
NAME = f"{RUN}.w1"


@contextmanager
def gateway_of(project):
    with (
        open_context(Repo.find(project.root), RUN, Config()) as context,
        server.open_gateway(context) as gateway,
    ):
        yield gateway


def servers():
    return [child for child in psutil.Process().children() if "--turn-tokens" in child.cmdline()]


@pytest.fixture
def worker(project, tmp_path):
    """A clone, whose `env` is what a worker's commands get."""
    clone = project.clone(tmp_path / "work space")
    with gateway_of(project) as gateway, gateway.variables_for(NAME, "a command") as variables:
        own = {WORKSPACE: str(clone.root), "SWARM_RUN": RUN, "SWARM_AGENT": NAME, "SWARM_WORKER": "1"}
        clone.env = variables | own
        yield clone
    assert not (clone.root / ".git" / "hive").exists()


def test_tools_hooks_and_the_commit_guard_reach_the_users_hive(project, worker):
    def hook(kind, tool="Read", path=""):
        event = {"hook_event_name": kind, "tool_name": tool, "tool_input": {"file_path": path}}
        return worker.swarm("hook", "claude", stdin=json.dumps(event), env=worker.env).stdout

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        worker.env |= dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], address)
        worker.swarm("mail", "reserve", worker.root / "mine", "--as", "another", env=worker.env)
    assert NAME in project.refusal("swarmmail_reserve", paths=["mine"], agent_name="ann")["message"]

    project.call("swarmmail_reserve", paths=["theirs", "link"], agent_name="ann")
    (worker.root / "alias").symlink_to("theirs")
    (worker.root / "link").symlink_to("README.md")
    for path in ("theirs", "alias", "link", str(project.root / "theirs")):
        assert '"deny"' in hook("PreToolUse", "Write", path)
    assert hook("PreToolUse", "Write", "mine") == hook("PostToolUse") == ""

    project.call("swarmmail_send", to=[NAME], subject="Mind the gap", body="Please", agent_name="ann")
    assert "Mind the gap" in hook("PostToolUse")
    assert hook("PostToolUse") == hook("Stop") == ""
    assert "Mind the gap" in hook("SessionStart")
    assert "Mind the gap" in worker.swarm("mail", "reserve", "theirs", env=worker.env, code=1).stderr

    worker.write({"mine": "1", "theirs": "2"})
    worker.git("add", "mine")
    worker.swarm("hook", "pre-commit", env=worker.env)
    worker.git("add", "theirs")
    assert "theirs is reserved" in worker.swarm("hook", "pre-commit", env=worker.env, code=1).stderr


@pytest.mark.parametrize("command", ["hive export", "doctor", "orchestrate status"])
def test_a_command_that_needs_the_database_is_refused_in_a_workspace(worker, command):
    assert "a run's workspace" in worker.swarm(*command.split(), env=worker.env, code=1).stderr
    as_a_gate = {WORKSPACE: str(worker.root)}
    assert "a run's workspace" in worker.swarm(*command.split(), env=as_a_gate, code=1).stderr


def test_only_a_scratch_repository_has_a_hive_of_its_own(project, worker, tmp_path):
    worker.write({".gitignore": "tmp/\n"})
    for scratch in map(Project.create, (tmp_path / "scratch", worker.root / "tmp" / "scratch")):
        cell = json.loads(scratch.swarm("hive", "create", "Scratch", "--json", env=worker.env).stdout)
        scratch.swarm("hive", "close", cell["id"], "done", env=worker.env)  # which no worker may
    assert servers() == []
    for place in (Project.create(worker.root / "generated"), project, Project(tmp_path)):
        place.swarm("hive", "create", f"From {place.root.name}", env=worker.env)
    titles = {cell["title"] for cell in project.call("hive_query")["cells"]}
    assert titles == {"From generated", "From project", f"From {tmp_path.name}"}


def test_a_wait_that_the_client_cancels_takes_no_hold_later(patient_gateway, project, worker, session):
    def send(**message):
        relay.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        relay.stdin.flush()

    def is_waiting():
        query = "SELECT 1 FROM mail_waiters WHERE agent = ? AND waiting_until > ?"
        return session.store.db.execute(query, (NAME, session.store.now())).fetchone()

    project.call("swarmmail_reserve", paths=["theirs"], agent_name="ann")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([SWARM, "mcp"], cwd=worker.root, env=os.environ | worker.env, **pipes) as relay:
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        send(id=1, method="initialize", params=hello)
        relay.stdout.readline()
        send(method="notifications/initialized")
        wait = {"name": "swarmmail_reserve", "arguments": {"paths": ["theirs"], "wait_seconds": 2 * PATIENCE}}
        send(id=2, method="tools/call", params=wait)
        wait_until(is_waiting)
        send(method="notifications/cancelled", params={"requestId": 2})
        wait_until(lambda: not is_waiting())
        send(id=3, method="tools/call", params=wait)
        wait_until(is_waiting)
        project.call("swarmmail_release", agent_name="ann")
        reply = next(each for each in map(json.loads, relay.stdout) if each.get("id") == 3)
        assert not reply["result"].get("isError")


def test_a_wait_on_the_command_line_is_not_cut_to_an_mcp_clients_patience(worker):
    # The range is checked after any cut, so only a wait that arrives whole is refused.
    said = worker.swarm("mail", "wait", "--timeout-seconds", 10**6, env=worker.env, code=1).stderr
    assert "timeout_seconds is 1000000" in said


def test_a_token_is_private_and_ends_with_its_turn(project):
    with gateway_of(project) as gateway:
        with gateway.variables_for(NAME, None) as variables:
            file = Path(variables[VARIABLE])
            assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
            client = CoordinatorClient(**json.loads(file.read_text()))
            assert client.host == "127.0.0.1" and client.call("hive_query", {})["cells"] == []
        with pytest.raises(Refusal, match="attempt is over"):
            client.call("hive_query", {})
    assert not file.parent.exists() and servers() == []


def test_the_server_starts_ahead_for_an_agent_client(project):
    with gateway_of(project) as gateway, gateway.variables_for(NAME, AgentSpec("claude", protocol="claude")):
        wait_until(servers)


def test_a_server_that_cannot_start_keeps_no_caller_waiting(project, monkeypatch):
    monkeypatch.setattr(server, "own_command", lambda: ["false"])
    with gateway_of(project) as gateway, gateway.client_for(NAME, None) as client:
        with pytest.raises(Refusal, match="cannot be reached") as refused:
            client.call("hive_query", {})
        assert "timed out" not in refused.value.message


def test_a_workers_hook_imports_nothing_heavy(worker):
    event = json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Read"})
    said = worker.swarm(
        "hook", "claude", stdin=event, env=worker.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "http.client" in imported
    assert not imported & {"click", "pydantic", "asyncio", "hive.store", "subprocess"}


def test_a_run_whose_workers_call_nothing_starts_no_server(bench, project):
    assert states(bench.run(step("Quiet", "touch a", ["a"]))) == [("merged", 1)]
    assert not list(project.root.glob(".git/hive/runs/*/tools.log"))


def test_the_runners_own_commit_passes_the_guard_as_its_worker(bench, project):
    hook = project.root / ".git" / "hooks" / "pre-commit"
    guard = pre_commit_line([sys.executable, "-P", "-m", "hiveswarm"])
    hook.write_text(f"#!/bin/sh\n{guard}\n")
    hook.chmod(0o755)
    project.call("swarmmail_reserve", paths=["theirs"], agent_name="ann")
    done = bench.run(step("Own", "touch a", ["a"]), step("Stray", "touch b theirs", ["b"]), attempts=1)
    assert bench.files(done) == ["README.md", "a"]
    assert "theirs is reserved" in json.dumps(done)
    assert list(project.root.glob(".git/hive/runs/*/tools.log"))


def test_a_planner_reads_the_hive_through_the_runner(bench, project):
    project.call("hive_create", title="Known work")
    plan = bench.plan(step("Work", "touch a", ["a"]))
    bench.agent("touch a", planner=f'{SWARM} hive query > "$OUT/seen"; cat {plan}')
    bench.run(task="Do it", agent="bot")
    assert "Known work" in bench.read("seen")
