"""The bridge, against a small agent that does what OpenCode does not."""

import json
import sys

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
