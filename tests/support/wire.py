"""The model APIs, each with the tool names of the client that speaks it in our tests."""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

FRESH, CACHED, OUTPUT = 1000, 200, 50  # the tokens of every answer


@dataclass
class Say:
    text: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Shell:
    command: str


class Call:
    """Call a tool: one of the client's own by its name, or one of ours without the client's prefix."""

    namespace = "mcp__hiveswarm"  # in Codex

    def __init__(self, tool, /, **arguments):
        self.tool = tool
        self.arguments = arguments


@dataclass
class Ask:
    model: str
    history: list  # of (role, text): system, user, assistant or tool
    tools: list

    @property
    def text(self):
        return "\n".join(text for _, text in self.history)

    @property
    def results(self):
        return [text for role, text in self.history if role == "tool"]


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def _object_in(text):
    with suppress(ValueError):
        return json.JSONDecoder().raw_decode(text[text.index("{") :])[0]


def _id(kind):
    return f"{kind}_{secrets.token_hex(8)}"


class _Tools(NamedTuple):
    shell: str
    write: str
    path: str
    content: str = "content"


_GEMINI_TOOLS = _Tools("run_shell_command", "write_file", "file_path")
_CHAT_TOOLS = [
    _Tools("bash", "write", "filePath"),  # OpenCode 1
    _Tools("shell", "write", "path"),  # OpenCode 2 and Goose
    _Tools("bash", "create", "path", "file_text"),  # Copilot
    _GEMINI_TOOLS,  # Qwen Code
    _Tools("Bash", "Write", "path"),  # Kimi Code
]


def _in_clients_words(step, ask, default):
    # A client that may only read offers neither tool, and must refuse the call.
    offered = (tools for tools in _CHAT_TOOLS if {tools.write, tools.shell} <= set(ask.tools))
    tools = next(offered, default)
    if isinstance(step, Write):
        step = Call(tools.write, **{tools.path: step.path, tools.content: step.content})
    elif isinstance(step, Shell):
        described = {"description": "Run it"} if tools.shell == "bash" else {}
        step = Call(tools.shell, command=step.command, **described)
    return step


def _offered(tool, ask):
    """A tool's name in this client. Each puts a prefix of its own before ours."""
    ours = (name for name in ask.tools if "hiveswarm" in name and name.endswith(tool))
    return tool if tool in ask.tools else next(ours, f"hiveswarm_{tool}")


class Chat:
    """OpenAI chat completions, for OpenCode and most others."""

    def read(self, body):
        history = [(message["role"], _text(message.get("content"))) for message in body["messages"]]
        return Ask(body["model"], history, [tool["function"]["name"] for tool in body.get("tools", [])])

    def answer(self, ask, step):
        step = _in_clients_words(step, ask, _CHAT_TOOLS[0])
        if isinstance(step, Call) and "tool_call" in ask.tools and step.tool not in ask.tools:
            step = Call(
                "tool_call", name=f"mcp__hiveswarm__{step.tool}", arguments=step.arguments
            )  # Qwen Code
        if isinstance(step, Say):
            delta, reason = {"content": step.text}, "stop"
        else:
            function = {"name": _offered(step.tool, ask), "arguments": json.dumps(step.arguments)}
            call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        usage = {
            "prompt_tokens": FRESH + CACHED,
            "completion_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
        }
        yield {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


class Messages:
    """Anthropic messages, for Claude Code."""

    def read(self, body):
        history = [("system", _text(body.get("system")))]
        for message in body["messages"]:
            content = message["content"]
            for part in [{"text": content}] if isinstance(content, str) else content:
                if part.get("type") == "tool_result":
                    history.append(("tool", _text(part.get("content"))))
                else:
                    history.append((message["role"], part.get("text", "")))
        return Ask(body["model"], history, [tool["name"] for tool in body.get("tools", [])])

    def answer(self, ask, step):
        if isinstance(step, Say) and "StructuredOutput" in ask.tools and (answer := _object_in(step.text)):
            step = Call("StructuredOutput", **answer)  # as a model does when it is given a schema
        elif isinstance(step, Write):
            step = Call("Write", file_path=step.path, content=step.content)
        elif isinstance(step, Shell):
            step = Call("Bash", command=step.command)
        if isinstance(step, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
        else:
            name = step.tool if step.tool[0].isupper() else f"mcp__hiveswarm__{step.tool}"
            block = {"type": "tool_use", "id": _id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": ask.model}
        reason = "end_turn" if isinstance(step, Say) else "tool_use"
        yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


class Responses:
    """OpenAI responses, for Codex."""

    def read(self, body):
        history = [("system", body.get("instructions", ""))]
        for item in body["input"]:
            if item.get("type", "").endswith("call_output"):
                history.append(("tool", _text(item["output"])))
            elif "role" in item:
                history.append((item["role"], _text(item.get("content"))))
        return Ask(body["model"], history, [tool.get("name", tool["type"]) for tool in body.get("tools", [])])

    def answer(self, ask, step):
        if isinstance(step, Shell):
            step = Call("exec_command", cmd=step.command, yield_time_ms=30_000)  # the longest that it waits
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "role": "assistant", "content": content}
        elif isinstance(step, Write):
            added = "".join(f"+{line}\n" for line in step.content.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {step.path}\n{added}*** End Patch\n"
            item = {"type": "custom_tool_call", "call_id": _id("call"), "name": "apply_patch", "input": patch}
        else:
            item = {"type": "function_call", "call_id": _id("call"), "name": step.tool}
            item |= {"arguments": json.dumps(step.arguments)}
            item |= {} if step.tool in ask.tools else {"namespace": step.namespace}
        usage = {
            "input_tokens": FRESH + CACHED,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        response = {"id": _id("resp")}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.output_item.done", "item": {"id": _id("item"), **item}}
        yield {"type": "response.completed", "response": {**response, "usage": usage}}


class Gemini:
    """Google's generateContent, for Gemini CLI."""

    def read(self, body):
        history = [("system", _text(body.get("systemInstruction", {}).get("parts")))]
        for message in body["contents"]:
            for part in message["parts"]:
                if "functionResponse" in part:
                    history.append(
                        ("tool", "\n".join(map(str, part["functionResponse"]["response"].values())))
                    )
                else:
                    history.append((message["role"], part.get("text", "")))
        tools = [tool["name"] for group in body.get("tools", []) for tool in group["functionDeclarations"]]
        return Ask("gemini", history, tools)

    def answer(self, ask, step):
        step = _in_clients_words(step, ask, _GEMINI_TOOLS)
        if isinstance(step, Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": _offered(step.tool, ask), "args": step.arguments}}
        usage = {
            "promptTokenCount": FRESH + CACHED,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": FRESH + CACHED + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage}


# By the end of the request's path.
WIRES = {
    "/v1/chat/completions": Chat(),
    "/v1/messages": Messages(),
    "/v1/responses": Responses(),
    ":streamGenerateContent": Gemini(),
}
