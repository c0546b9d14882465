"""One turn with an Agent Client Protocol agent, as a program: a request on stdin, JSON events on stdout.

As a child process it is logged, limited and ended like any client, and the runner never imports the SDK.
"""

import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection
from acp.transports import spawn_stdio_transport

Message = dict[str, Any]

MAX_MESSAGE_BYTES = 50_000_000
MAX_TOLD_BYTES = 1_000_000  # of a tool call, well below the longest line that the runner reads
MAX_TOLD_CHARACTERS = 100_000  # of text in one event. JSON may spell a character in twelve bytes.
_CHUNKS = ("agent_message_chunk", "agent_thought_chunk")
_READING = ("read", "search", "think")

# The first of these that an agent offers is chosen. In the asking modes it leaves each decision to us.
_ASKING_MODES = ("default", "approve")
_READ_ONLY_MODES = ("read-only", "ask", "plan", *_ASKING_MODES)


def tell(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def _with_proper_error(message: Message) -> Message:
    """An error that is only words, or has no number for a code, still says why the request failed."""
    error = message.get("error")
    if error and not (isinstance(error, dict) and isinstance(error.get("code"), int)):
        return message | {"error": {"code": 0, "message": json.dumps(error)}}
    return message


class Pipes:
    """The agent's messages. The SDK's own transport would read an endless line until memory ran out."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def send(self, message: Message) -> None:
        self.writer.write(json.dumps(message).encode() + b"\n")
        await self.writer.drain()

    async def receive(self) -> Message | None:
        try:
            while line := await self.reader.readline():
                text = line.decode("utf-8-sig", "replace")
                with suppress(ValueError, RecursionError):
                    if isinstance(message := json.loads(text), dict):
                        return _with_proper_error(message)
                # It may say what is wrong.
                print(text[:1000].strip(), file=sys.stderr)
        except ValueError:
            tell("error", code=0, message=f"It sent a message of over {MAX_MESSAGE_BYTES:,} bytes.")
            os._exit(1)  # an orderly end would wait for its output to stop. The runner ends the agent.
        return None

    async def close(self) -> None:
        self.writer.close()


class Bridge:
    def __init__(self, request: Message) -> None:
        self.request = request
        self.prompted = False  # loading a session replays its old updates
        self.calls: dict[str, Message] = {}
        self.unfinished = dict.fromkeys(_CHUNKS, "")  # the line that is arriving

    async def handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        if method == "session/update" and self.prompted:
            update = params["update"]
            if update["sessionUpdate"] in _CHUNKS:
                self._pass_on_chunk(update)
                return None
            if update["sessionUpdate"] == "tool_call":
                self.finish_lines()
            if "toolCallId" in update:
                self._remember(update)
                if len(json.dumps(update)) > MAX_TOLD_BYTES:
                    update = {key: update.get(key) for key in ("sessionUpdate", "toolCallId", "status")}
            tell("update", update=update)
        elif method == "session/request_permission":
            wanted = "allow_once" if self._allows(self._remember(params["toolCall"])) else "reject_once"
            option = next((each["optionId"] for each in params["options"] if each["kind"] == wanted), None)
            return {
                "outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
            }
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _pass_on_chunk(self, update: Message) -> None:
        """A secret that is cut into chunks cannot be masked, so the log gets only whole lines."""
        kind, text = update["sessionUpdate"], update["content"].get("text", "")
        for start in range(0, len(text) or 1, MAX_TOLD_CHARACTERS):
            tell("chunk", update=update | {"content": {"text": text[start : start + MAX_TOLD_CHARACTERS]}})
            update = update | {"_meta": None}  # Its usage counts once.
        lines, _, self.unfinished[kind] = f"{self.unfinished[kind]}{text}".rpartition("\n")
        if lines:
            tell("said", text=lines)
        if len(self.unfinished[kind]) > MAX_TOLD_BYTES:
            self.finish_lines()

    def finish_lines(self) -> None:
        for line in filter(None, self.unfinished.values()):
            tell("said", text=line)
        self.unfinished = dict.fromkeys(_CHUNKS, "")

    def _remember(self, call: Message) -> Message:
        """A request for permission may hold only what changed since the call was announced."""
        known = self.calls.setdefault(call.get("toolCallId", ""), {})
        known.update({key: call[key] for key in ("kind", "locations") if call.get(key)})
        if isinstance(call.get("rawInput"), dict) and "command" in call["rawInput"]:
            known["has_command"] = True
        if diffs := [{"path": part["path"]} for part in call.get("content") or [] if "path" in part]:
            known["diffs"] = diffs
        return known

    def _allows(self, call: Message) -> bool:
        root = Path.cwd().resolve()
        places = [*call.get("locations", []), *call.get("diffs", [])]
        inside = all((root / place["path"]).resolve().is_relative_to(root) for place in places)
        kind = call.get("kind")
        if self.request["writes"]:
            return inside and kind != "switch_mode"
        # Some agents read only through their shell, which can do no harm where the sandbox bars writing.
        is_command = kind == "execute" or (kind in (None, "other") and "has_command" in call)
        return inside and (kind in _READING or (is_command and self.request["confined"]))

    async def converse(self, agent: Connection) -> None:
        request = self.request
        hello = await agent.send_request(
            "initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        )
        if (version := hello.get("protocolVersion")) != PROTOCOL_VERSION:
            raise RequestError(0, f"It speaks version {version} of the protocol, not {PROTOCOL_VERSION}.")
        can_load = (hello.get("agentCapabilities") or {}).get("loadSession")
        where = {"cwd": os.getcwd(), "mcpServers": request["servers"]}
        resumed = bool(can_load and request["session"])
        if resumed:
            session = {"sessionId": request["session"]}
            offered = await agent.send_request("session/load", where | session) or {}
        else:
            offered = await agent.send_request("session/new", where)
            session = {"sessionId": offered["sessionId"]}
        await self._configure(agent, session, offered)
        if request["trial"]:
            Path(request["trial"]).touch()
            return
        name = (hello.get("agentInfo") or {}).get("name", "")
        tell("prompted", session=session["sessionId"] if can_load else "", name=name)
        self.prompted = True
        prompt = [{"type": "text", "text": request["prompt" if resumed else "fresh_prompt"]}]
        result = await agent.send_request("session/prompt", session | {"prompt": prompt})
        await asyncio.sleep(0.05)  # for updates that come with the result
        self.finish_lines()
        tell("result", result={"stopReason": result["stopReason"], "usage": result.get("usage")})

    async def _configure(self, agent: Connection, session: Message, offered: Message) -> None:
        options = _options_of(offered)

        async def choose(category: str, value: str) -> None:
            if category in options:
                choice = {"configId": options[category]["id"], "value": value}
                changed = await agent.send_request("session/set_config_option", session | choice)
                options.update(_options_of(changed or {}))  # Each model has its own levels of effort.
            else:
                await agent.send_request(f"session/set_{category}", session | {f"{category}Id": value})

        if self.request["model"]:
            await choose("model", self.request["model"])
        if self.request["effort"] and "thought_level" in options:
            await choose("thought_level", self.request["effort"])
        listed = options.get("mode", {}).get("options", [])  # they may come in groups
        ids = [each["value"] for group in listed for each in group.get("options", [group])]
        ids += [each["id"] for each in (offered.get("modes") or {}).get("availableModes", [])]
        modes = {id.rpartition("#")[2]: id for id in ids}  # Copilot's are addresses that end in the name.
        wanted = _ASKING_MODES if self.request["writes"] else _READ_ONLY_MODES
        if mode := next((modes[name] for name in wanted if name in modes), None):
            await choose("mode", mode)


def _options_of(message: Message) -> dict[str, Message]:
    return {each.get("category") or each["id"]: each for each in message.get("configOptions") or []}


async def main() -> None:
    bridge = Bridge(json.load(sys.stdin))
    transport = spawn_stdio_transport(
        *bridge.request["command"], env=os.environ, limit=MAX_MESSAGE_BYTES, shutdown_timeout=0.5
    )
    try:
        async with (
            transport as (reader, writer, _),
            Connection(bridge.handle, Pipes(reader, writer)) as agent,
        ):
            await bridge.converse(agent)
    except RequestError as error:
        bridge.finish_lines()
        said = f"{error} {json.dumps(error.data) if error.data else ''}"
        tell("error", code=error.code, message=said[:MAX_TOLD_CHARACTERS])
    except (LookupError, TypeError, AttributeError) as error:
        bridge.finish_lines()
        said = f"Its reply does not follow the Agent Client Protocol ({error!r})."
        tell("error", code=0, message=f"{said} Update it, or choose another agent with `swarm models`.")
    except OSError as error:  # it could not start, or it hung up
        sys.exit(f"{bridge.request['command'][0]}: {error}")


if __name__ == "__main__":
    asyncio.run(main())
