import json
import threading

import pytest

from swarm.agents import Usage, inside_agent


def agent(script, *arguments, **more):
    return {"agents": {"mine": {"command": ["sh", "-c", script, *arguments], **more}}}


def test_the_prompt_goes_in_and_the_last_message_comes_out(turn):
    config = agent('cat; echo " $SWARM_AGENT $SWARM_ROLE $KEY"; echo noise >&2', env={"KEY": "k"})
    reply = turn("mine", "Hello", config=config)
    assert (reply.ending, reply.text, reply.usage) == ("finished", "Hello w1 worker k", Usage(None, None))


def test_placeholders_are_filled_once_and_stay_one_argument(turn):
    prompt = "$(touch x) {model} 'quoted'"
    config = agent('printf "%s|%s|" "$0" "$1"; cat "$2"', "{prompt}", "{model}", "{mcp_config}")
    said, model, servers = turn("mine:big", prompt, config=config).text.split("|")
    assert (said, model) == (prompt, "big")
    assert json.loads(servers)["mcpServers"]["hiveswarm"]["args"][-2:] == ["--role", "worker"]


@pytest.mark.parametrize(
    ("script", "limits", "ending"),
    [
        ("echo broke >&2; exit 3", {}, "failed"),
        ("exit 75", {}, "provider_fault"),
        ("sleep 60", {"seconds": 0.1}, "timeout"),
        ("sleep 60", {"silence_seconds": 0.1}, "silent"),
        ("""echo '{"swarm_usage": {"cost_usd": 2}}'; sleep 60""", {"cost_usd": 1}, "over_budget"),
        ("""echo ' { "swarm_usage": {"tokens": 20}}' >&2; sleep 60""", {"tokens": 10}, "over_budget"),
        ("""echo '{"swarm_usage": {"cost_usd": "much"}}'""", {"cost_usd": 1}, "finished"),
    ],
)
def test_each_ending_has_its_name(turn, script, limits, ending):
    assert turn("mine", "Job", config=agent(script), limits=limits).ending == ending


def test_a_stop_cancels(turn):
    stop = threading.Event()
    stop.set()
    assert turn("mine", "Job", config=agent("sleep 60"), stop=stop).ending == "cancelled"


@pytest.mark.parametrize("protocol", ["opencode", "claude", "codex", "acp"])
def test_a_client_that_cannot_start_is_no_fault_of_the_task(turn, protocol):
    reply = turn("mine", "Job", config=agent("echo not logged in >&2; exit 1", protocol=protocol))
    assert reply.ending == "client_fault" and "not logged in" in reply.detail


def test_a_program_that_cannot_be_started_says_why(turn):
    reply = turn("mine", "x" * 3_000_000, config=agent("true", "{prompt}"))
    assert reply.ending == "client_fault" and "too long" in reply.detail


def test_a_flood_keeps_its_end_and_is_not_passed_on_as_actions(turn):
    actions = []
    flood = "yes a line of output | head -n 200000; yes | head -n 20000 >&2; echo End"
    reply = turn("mine", "Job", config=agent(flood), actions=actions)
    assert reply.text.endswith("output\nEnd") and len(reply.text) == 1_000_000 and len(actions) < 2000


def test_an_agent_clients_environment_is_recognised(monkeypatch):
    assert inside_agent() is None
    monkeypatch.setenv("CLAUDECODE", "1")
    assert inside_agent() == "claude"


def test_a_template_under_a_known_clients_name_stays_a_plain_command(turn):
    reply = turn("aider", "Job", config={"agents": {"aider": {"command": ["cat", "{prompt_file}"]}}})
    assert (reply.ending, reply.text) == ("finished", "Job")
