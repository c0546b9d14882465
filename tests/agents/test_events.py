"""The adapters' reading of events, with no client: these are shapes that a real one rarely sends."""

import json
import random
import threading
from copy import deepcopy
from dataclasses import replace
from importlib import import_module

import pytest

from swarm.agents import AgentSpec, Limits, TurnRequest, Usage
from swarm.agents.base import Price
from swarm.processes import Exit, run_process


def update(kind, **fields):
    return {"type": "update", "update": {"sessionUpdate": kind, **fields}}


def retry(attempt, why):
    return {"type": "error", "message": f"Reconnecting... {attempt}/5 ({why})"}


CLAUDE_COUNTS = {
    "inputTokens": 7,
    "outputTokens": 3,
    "cacheReadInputTokens": 0,
    "cacheCreationInputTokens": 0,
}
CLAUDE_MESSAGE = {"id": "m", "usage": {"input_tokens": 7, "output_tokens": 3}}
CLAUDE_CALL = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}
STEP = {"input": 7, "output": 3, "reasoning": 0, "cache": {"read": 0, "write": 0}}
# A turn that says "Done" for ten tokens.
TURNS = {
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "s 1"},
        {"type": "stream_event", "event": {"type": "message_start", "message": CLAUDE_MESSAGE}},
        {"type": "assistant", "message": CLAUDE_MESSAGE | {"content": [CLAUDE_CALL]}},
        {"type": "user", "message": {"content": [{"tool_use_id": "t"}]}},
        {"type": "result", "subtype": "success", "is_error": False, "result": "Done"}
        | {"modelUsage": {"m": CLAUDE_COUNTS}, "total_cost_usd": 0.5},
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "s 1"},
        {"type": "turn.started"},
        retry(1, "503"),
        {"type": "item.completed", "item": {"id": "i", "type": "file_change", "changes": [{"path": "a"}]}},
        {"type": "item.completed", "item": {"id": "j", "type": "agent_message", "text": "Done"}},
        {
            "type": "turn.completed",
            "usage": {"input_tokens": 7, "output_tokens": 3, "cached_input_tokens": 0},
        },
    ],
    "opencode": [
        {"type": "phase", "phase": "asking"},
        {"type": "retry", "attempt": 1, "wait": 5, "message": "503"},
        {"type": "error", "error": {"name": "APIError", "data": {"message": "No", "statusCode": 503}}},
        {"type": "step_start", "sessionID": "s 1"},
        {"type": "tool_start", "tool": "bash", "input": {"command": "ls"}},
        {"type": "text", "part": {"messageID": "m", "text": "Done"}},
        {"type": "step_finish", "sessionID": "s 1"}
        | {"part": {"id": "p", "reason": "stop", "cost": 0.5, "tokens": STEP}},
    ],
    "opencode2": [
        {"type": "phase", "phase": "asking"},
        {"type": "retry", "attempt": 1, "wait": 5, "error": {"message": "No", "status": 503}},
        {"type": "error", "error": {"type": "provider.go-limit", "message": "No", "retryAfterMs": 5}},
        {"type": "step_start", "sessionID": "s 1"},
        {"type": "tool_start", "tool": "shell", "input": {"command": "ls"}},
        {"type": "spent", "id": "m", "finish": "stop", "cost": 0.5, "tokens": STEP},
        {"type": "text", "part": {"messageID": "m", "text": "Done"}},
        {"type": "step_finish", "sessionID": "s 1"}
        | {"part": {"messageID": "m", "reason": "stop", "cost": 0.5, "tokens": STEP}},
    ],
    "acp": [
        {"type": "prompted", "session": "s 1", "name": "Agent"},
        update("tool_call", toolCallId="t", title="ls", status="completed"),
        update("agent_message_chunk", messageId="m", content={"text": "Let me see."}),
        update("agent_message_chunk", messageId="n", content={"text": "Done"}),
        update("usage_update", cost={"amount": 0.5, "currency": "USD"}, cumulativeUsage={"totalTokens": 10}),
        {"type": "result", "result": {"stopReason": "end_turn"}},
    ],
}
ODD = [None, True, -1, 10**400, float("nan"), float("inf"), "", "\ud800", "**", [], [[1]], {}, {"a": {}}]


@pytest.fixture
def start(tmp_path):
    def started(protocol, events, conversation=None, response_seconds=60):
        spec = AgentSpec("a", None, protocol, ("true",), (), Price(1, 1, 1), False, response_seconds)
        limits = Limits(60, 60, cost_usd=5, tokens=1000)
        job = TurnRequest("Job", tmp_path, "planner", "w", "t/1", tmp_path / "log", limits, {}, conversation)
        turn = import_module(f"swarm.agents.{protocol}").Adapter(spec, job, lambda action, _: action.encode())
        turn.launch(tmp_path)
        for event in events:
            turn.on_line(json.dumps(event))
            turn.must_stop()
        return turn

    return started


def reply(turn):
    turn.clean_up()
    return turn.reply(Exit("exited", 0, ""))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("protocol", TURNS)
def test_a_field_of_the_wrong_type_neither_raises_nor_spoils_the_accounts(start, protocol):
    clean = reply(start(protocol, TURNS[protocol]))
    assert (clean.ending, clean.text, clean.usage.tokens) == ("finished", "Done", 10)
    assert start(protocol, [], clean.conversation).earlier == "s 1"
    chance = random.Random(1)
    for _ in range(300):
        events = deepcopy(TURNS[protocol])
        for holder, key in chance.sample(list(places(events)), 2):
            holder[key] = chance.choice(ODD)
        said = reply(start(protocol, events, chance.choice([None, clean.conversation])))
        (said.text + said.detail).encode()
        assert all(0 <= (amount or 0) < 1e15 for amount in (said.usage.tokens, said.usage.cost_usd))
        start(protocol, [], said.conversation)


@pytest.mark.parametrize("protocol", TURNS)
def test_a_stream_gives_the_same_reply_however_it_is_written(start, tmp_path, protocol):
    stray = b'\r\n\r\nA banner \xe9\n[]\n{"cut\n{"a": ' + b"[" * 100_000 + b"\n  "
    events = [json.dumps(event).encode() for event in TURNS[protocol]]
    (tmp_path / "events").write_bytes(b"\xef\xbb\xbf" + stray.join(events))
    turn = start(protocol, [])
    where = {"cwd": tmp_path, "env": {}, "owner": "t/1", "log": tmp_path / "log"}
    run_process(["cat", "events"], **where, seconds=60, stop=threading.Event(), on_line=turn.on_line)
    assert reply(turn) == reply(start(protocol, TURNS[protocol]))


def test_claude_codes_spending_counts_before_its_turn_ends(start):
    turn = start("claude", [])
    turn.spec = replace(turn.spec, price=None, subscription=None)
    for model in ("claude-opus-4-5", "claude-haiku-4-5"):  # $25 and $5 for a million tokens of output
        message = {"id": model, "model": model, "usage": {"output_tokens": 100_000}, "content": []}
        turn.on_line(json.dumps({"type": "assistant", "message": message}))
    assert turn.usage.cost_usd == pytest.approx(3)


def test_totals_that_start_afresh_are_not_a_refund(start):
    dear = deepcopy(TURNS["claude"])
    dear[-1] |= {"total_cost_usd": 3, "modelUsage": {"m": CLAUDE_COUNTS | {"inputTokens": 500}}}
    conversation = reply(start("claude", dear)).conversation
    assert reply(start("claude", TURNS["claude"], conversation)).usage == Usage(10, 0.5)


def test_codex_may_use_up_its_retries_on_websockets_but_not_on_https(start):
    barred = [retry(n, "unexpected status 403, url: wss://example.invalid") for n in (2, 3, 4, 5)]
    assert not start("codex", barred).must_stop()
    assert start("codex", [*barred, retry(1, "500"), retry(2, "500")]).must_stop()


@pytest.mark.parametrize(("protocol", "waiting"), [("codex", 3), ("acp", 1)])
def test_a_wait_for_the_model_is_held_to_the_shorter_limit_and_an_answer_is_not(start, protocol, waiting):
    stalled = start(protocol, TURNS[protocol][:waiting], response_seconds=1e-9)
    assert stalled.must_stop() and reply(stalled).ending == "provider_fault"
    assert start(protocol, TURNS[protocol][: waiting + 1]).phase == "thinking"


@pytest.mark.parametrize(
    ("message", "answers", "ending"),
    [
        ("Credit balance is too low", 2, "provider_fault"),
        ("The model x is not supported", 0, "provider_fault"),
        ("Prompt is too long: 512 tokens over", 0, "failed"),
        ("Could not process the image", 2, "failed"),
    ],
)
def test_a_refused_request_is_the_providers_fault_unless_the_task_caused_it(start, message, answers, ending):
    refused = {"type": "result", "subtype": "success", "is_error": True, "result": message}
    events = [*TURNS["claude"][: 1 + answers], refused | {"api_error_status": 400}]
    assert reply(start("claude", events)).ending == ending


def test_opencodes_config_is_given_back_as_it_was_and_the_inherited_may_have_comments(
    start, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"model": "a/b", /* mine */}')
    config, saved = tmp_path / "opencode.json", b'\xef\xbb\xbf\n{"share": "disabled"}'
    config.write_bytes(saved)
    turn = start("opencode", [])
    config.write_bytes(b'{\n  "$schema": "https://opencode.ai/config.json","share": "disabled"}')
    turn.clean_up()
    assert config.read_bytes() == saved
