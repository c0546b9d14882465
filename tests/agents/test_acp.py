"""The bridge, against a small agent that does what OpenCode does not."""

import json
import sys

import pytest

from hive.secrets import Secrets

AGENT = """
import json, sys
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def answer(result):
    send(id=json.loads(input())["id"], result=result)
def allowed(**call):
    options = [{"optionId": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    send(id="p", method="session/request_permission", params={"toolCall": call, "options": options})
    return json.loads(input())["result"]["outcome"]["optionId"] == "allow_once"

print("A banner")
answer({"protocolVersion": 1, "agentCapabilities": None})
answer({"sessionId": "s"})
prompt = json.loads(input())
while "endless" in sys.argv:
    sys.stdout.write("x" * 1_000_000)
diffs = [{"type": "diff", "path": path} for path in ("inside.txt", "../outside.txt")]
said = json.dumps([allowed(toolCallId=diff["path"], kind="edit", content=[diff]) for diff in diffs])
for piece in ["It is quince", "Lantern.\\nYes, qui", "nceLantern."] if "pieces" in sys.argv else [said]:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"text": piece}}
    send(method="session/update", params={"update": update})
send(id=prompt["id"], result={"stopReason": "end_turn"})
"""


def agent(*arguments):
    return {"agents": {"mine": {"protocol": "acp", "command": [sys.executable, "-c", AGENT, *arguments]}}}


def test_an_edit_outside_is_refused_even_if_only_its_diff_names_the_file(turn):
    reply = turn("mine", "Job", config=agent())
    assert json.loads(reply.text) == [True, False]


def test_a_secret_that_is_streamed_in_pieces_is_masked_in_the_log(turn, tmp_path):
    turn("mine", "Job", config=agent("pieces"), secrets=Secrets({"quinceLantern": "a test"}))
    log = (tmp_path / "log").read_text()
    assert "Lantern" not in log and "It is [redacted]." in log and "Yes, [redacted]." in log


def test_an_endless_message_ends_the_turn(turn):
    reply = turn("mine", "Job", config=agent("endless"))
    assert reply.ending == "provider_fault" and "over 50,000,000 bytes" in reply.detail


def replaying(tmp_path, *replies):
    """An agent that answers each request with these bytes."""
    for number, reply in enumerate(replies):
        (tmp_path / f"reply{number}").write_bytes(reply)
    script = 'for reply in "$0"/reply?; do read request; cat "$reply"; done; read request'
    return {"agents": {"mine": {"protocol": "acp", "command": ["sh", "-c", script, str(tmp_path)]}}}


HELLO = b'{"id": 0, "result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}}\n'
SESSION = b'{"id": 1, "result": {"sessionId": "s"}}\n'


def test_an_answer_is_whole_however_its_stream_is_written(turn, tmp_path):
    text = "é" * 900_000
    update = {"sessionUpdate": "agent_message_chunk", "content": {"text": f"{text}?"}}
    update["_meta"] = {"usage": {"totalTokens": 10}}
    chunk = json.dumps({"method": "session/update", "params": {"update": update}}).encode()
    stray = b'\r\nA banner\n[]\n{"id": []}\n{"a": ' + b"[" * 100_000 + b"\n"
    end = b'{"id": 2, "result": {"stopReason": "end_turn", "_meta": "%s"}}\r\n' % (b"\\u00e9" * 900_000)
    answer = chunk.replace(b"?", b"\xe9") + b"\r\n" + end
    reply = turn("mine", "Job", config=replaying(tmp_path, b"\xef\xbb\xbf" + HELLO, stray + SESSION, answer))
    assert (reply.ending, reply.usage.tokens, json.loads(reply.conversation)[1]) == ("finished", 10, "s")
    assert reply.text == f"{text}\ufffd"


@pytest.mark.parametrize(
    "replies, cause",
    [
        ([b'{"id": 0, "result": []}\n'], "does not follow the Agent Client Protocol"),
        ([HELLO, SESSION, b'{"id": 2, "result": {}}\n'], "stopReason"),
        ([HELLO, SESSION, b'{"id": 2, "error": "No such model"}\n'], "No such model"),
    ],
)
def test_a_reply_of_another_shape_is_named(turn, tmp_path, replies, cause):
    reply = turn("mine", "Job", config=replaying(tmp_path, *replies))
    assert reply.ending != "finished" and cause in reply.detail and "Traceback" not in reply.detail
