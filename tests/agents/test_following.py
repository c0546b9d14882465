"""A coordinator in a real client follows a run, and steers it."""

import json
import os
import re
import subprocess

import pytest

from tests.agents.test_runs import DONE, configure, plan_of, reply_in
from tests.support.clients import host, opencode_server, trust
from tests.support.model_server import Call, Say
from tests.swarm.bench import step, until_file, wait_until
from tests.swarm.conftest import bench

__all__ = ["bench"]

# Set it to 1800 to follow a run of half an hour, which passes every client's own limit on a call.
RUN_SECONDS = int(os.environ.get("FOLLOWED_RUN_SECONDS", "2"))
WORK = f"for _ in $(seq {RUN_SECONDS}); do sleep 1; echo working >&2; done; echo 1 >one.txt"
TASK = "swarm Add arithmetic"


def orchestrate(project, home, client):
    project.swarm("setup", client.removesuffix("2"))
    trust(home, project)
    seconds = RUN_SECONDS + 240
    if client == "opencode2":
        with opencode_server(project, seconds) as post:
            id = post("/api/session", {"title": "Host"})["data"]["id"]
            post(f"/api/session/{id}/command", {"name": "orchestrate", "text": TASK})
            post(f"/api/experimental/session/{id}/wait", {})
        return ""
    argv = {
        "opencode": ["run", "--title", "Host", "--command", "orchestrate", *TASK.split()],
        "claude": ["-p", f"/orchestrate {TASK}"],
        "codex": ["exec", f"$orchestrate {TASK}"],
    }
    return host(project, client, *argv[client], seconds=seconds)


def follow(model, summary):
    """Wait for as long as the installed prompt says."""
    seconds = int(re.search(r"the run and wait_seconds (\d+)", model.asks[-1].text)[1])
    assert seconds > 1800
    while summary["status"] == "running":
        summary = reply_in((yield Call("swarm_status", run=summary["run"], wait_seconds=seconds)))
    return summary


@pytest.mark.parametrize("client", ["opencode", "opencode2", "claude", "codex"])
def test_a_run_is_followed_in_one_call(model, project, home, client, request, monkeypatch, tmp_path):
    if client == "opencode2":
        request.getfixturevalue("opencode2")
    monkeypatch.setenv("MCP_TOOL_TIMEOUT", "1000")  # a limit of the user's, for Claude Code's other servers
    go = tmp_path / "go"
    slow = {"command": ["sh", "-c", f"until [ -e {go} ]; do sleep 0.1; done; {WORK}; echo '{DONE.text}'"]}
    configure(project, {"slow": slow}, agent="slow", gates=["test -f one.txt"], timeout=RUN_SECONDS + 240)

    def coordinator():
        started = reply_in((yield Call("swarm_run", plan=plan_of("one"))))
        go.touch()
        yield from follow(model, started)
        yield Say("It has ended.")

    model.on("Coordinate a Hiveswarm run", coordinator)
    orchestrate(project, home, client)

    turns = [ask for ask in model.asks if ask.tools]
    assert [reply_in(result)["status"] for result in turns[-1].results] == ["running", "completed"]
    assert len(turns) == 3


def test_claude_is_woken_by_a_call_that_it_moved_to_the_background(model, project, home, tmp_path):
    go = tmp_path / "go"
    held = {"command": ["sh", "-c", f"until [ -e {go} ]; do sleep 0.1; done; touch one.txt"]}
    configure(project, {"held": held}, agent="held", gates=["true"])
    project.swarm("setup", "claude")
    trust(home, project)
    project.call("swarm_run", plan=plan_of("one"))  # not by the client, which might move this call too
    model.on("Coordinate a Hiveswarm run", Call("swarm_status", wait_seconds=3300), Say("I will be woken."))
    # A session that stays open, and does after a moment what one in a terminal does after two minutes.
    argv = ["claude", "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]
    env = os.environ | {"CLAUDE_AUTO_BACKGROUND_TASKS": "1", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "100"}
    message = {"type": "user", "message": {"role": "user", "content": f"/orchestrate {TASK}"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(argv, cwd=project.root, env=env, **pipes) as session:
        try:
            print(json.dumps(message), file=session.stdin, flush=True)
            wait_until(lambda: len(model.asks) == 2)
            go.touch()
            wait_until(lambda: '"status":"completed"' in model.asks[-1].text)
        finally:
            go.touch()
            session.terminate()
    assert len(model.asks) == 3


def test_a_question_that_came_between_two_calls_is_not_kept_until_the_run_ends(bench, project):
    asks = """echo '{"status": "blocked", "reason": "Which one?"}'"""
    plan = bench.plan(step("Asks", asks, ["a"]), step("Slow", until_file("never"), ["b"]))
    bench.start("ultrawork", "--plan", plan)
    wait_until(lambda: project.call("swarm_runs")["runs"] and "Which one?" in str(bench.status()))
    summary = project.call("swarm_status", wait_seconds=3300)
    assert (summary["status"], summary["subtasks"][0]["question"]) == ("running", "Which one?")


def test_the_coordinator_diffs_retries_skips_and_revises(bench, model, project, home):
    worker = """case $SWARM_TITLE in
    *one) if says 'Use a 1'; then echo 1 >one.txt; else echo wrong >one.txt; exit 1; fi;;
    *two) exit 1;;
    *) says 'Add a three' && echo 3 >three.txt;;
    esac"""
    planner = f"says 'Add a three' && echo '{json.dumps(plan_of('three'))}'"
    passed_on = f'env = {{OUT = "{bench.out}"}}'  # Codex hides it from our server.
    bench.config(f'gates = ["true"]\n{bench.script("bot", worker, planner)}{passed_on}')

    def coordinator():
        started = reply_in((yield Call("swarm_run", plan=plan_of("one", "two"), pattern="ultrawork")))
        stopped = yield from follow(model, started)
        one, two = (each["id"] for each in stopped["subtasks"] if each["status"] == "failed")
        assert "+wrong" in reply_in((yield Call("swarm_diff", subtask=one)))["diff"]
        yield Call("swarm_retry", subtask=one, text="Use a 1")
        yield from follow(model, started)
        assert reply_in((yield Call("swarm_skip", subtask=two)))["resumed"]
        yield from follow(model, started)
        yield from follow(model, reply_in((yield Call("swarm_revise", text="Add a three"))))
        yield Say("Revised.")

    model.on("Coordinate a Hiveswarm run", coordinator)
    assert "Revised." in orchestrate(project, home, "codex")
    done = bench.status()
    assert (done["status"], bench.files(done)) == ("completed", ["README.md", "one.txt", "three.txt"])
