"""A stopped run goes on once it has a person's word, whichever way that came."""

import pytest

from tests.swarm.bench import report, states, step, wait_until

ASKS = f"says TOML && touch $SWARM_TITLE || {report('blocked', reason='Which?')}"


def asked(bench, *titles):
    bench.agent(ASKS)
    return [each["id"] for each in bench.run(*map(step, titles), pattern="ultrawork")["subtasks"]]


def test_the_command_line_goes_on_after_the_last_answer(bench):
    first, second = asked(bench, "a", "b")
    assert second in bench.command("answer", first, "TOML")["next"]
    assert states(bench.command("answer", second, "TOML")) == [("merged", 2)] * 2


def test_a_tool_call_goes_on_in_the_background(bench, project):
    (cell,) = asked(bench, "a")
    reply = project.call("swarm_answer", subtask=cell, text="TOML")
    assert reply["resumed"] and "next" not in reply
    wait_until(lambda: bench.status()["status"] == "completed")


@pytest.mark.parametrize("way", ["command", "tool"])
def test_a_cancelled_run_stays_stopped(bench, project, way):
    (cell,) = asked(bench, "a")
    bench.command("cancel")
    reply = bench.command("retry", cell) if way == "command" else project.call("swarm_retry", subtask=cell)
    assert "resume" in reply["next"] and bench.status()["status"] == "cancelled"
