"""One turn with an Agent Client Protocol agent, as a program: a request on stdin, JSON events on stdout.

As a child process it is logged, limited and ended like any client, and the runner never imports the SDK.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection
from acp.transports import spawn_stdio_transport

Message = dict[str, Any]

MOST_MESSAGE_BYTES = 50_000_000
_READING = ("read", "search", "think")
_READ_ONLY_MODES = ("read-only", "plan")


def tell(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


class Bridge:
    def __init__(self, request: Message) -> None:
        self.request = request
        self.prompted = False  # loading a session replays its old updates
        self.calls: dict[str, Message] = {}

    async def handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        if method == "session/update" and self.prompted:
            self._remember(params["update"])
            tell("update", update=params["update"])
        elif method == "session/request_permission":
            wanted = "allow_once" if self._allows(self._remember(params["toolCall"])) else "reject_once"
            option = next((each["optionId"] for each in params["options"] if each["kind"] == wanted), None)
            return {
                "outcome": {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
            }
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _remember(self, call: Message) -> Message:
        """A request for permission may hold only what changed since the call was announced."""
        known = self.calls.setdefault(call.get("toolCallId", ""), {})
        known.update({key: call[key] for key in ("kind", "locations") if call.get(key)})
        return known

    def _allows(self, call: Message) -> bool:
        root = Path.cwd().resolve()
        inside = all(
            (root / place["path"]).resolve().is_relative_to(root) for place in call.get("locations", [])
        )
        kind = call.get("kind")
        return inside and (kind != "switch_mode" if self.request["writes"] else kind in _READING)

    async def converse(self, agent: Connection) -> None:
        request = self.request
        hello = await agent.send_request(
            "initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        )
        can_load = hello.get("agentCapabilities", {}).get("loadSession")
        where = {"cwd": os.getcwd(), "mcpServers": request["servers"]}
        resumed = bool(can_load and request["session"])
        if resumed:
            session = {"sessionId": request["session"]}
            offered = await agent.send_request("session/load", where | session) or {}
        else:
            offered = await agent.send_request("session/new", where)
            session = {"sessionId": offered["sessionId"]}
        await self._configure(agent, session, offered)
        name = (hello.get("agentInfo") or {}).get("name", "")
        tell("prompted", session=session["sessionId"] if can_load else None, resumed=resumed, name=name)
        self.prompted = True
        prompt = [{"type": "text", "text": request["prompt" if resumed else "fresh_prompt"]}]
        result = await agent.send_request("session/prompt", session | {"prompt": prompt})
        await asyncio.sleep(
            0.05
        )  # updates that came just before the result are handled in tasks of their own
        tell("result", result=result)

    async def _configure(self, agent: Connection, session: Message, offered: Message) -> None:
        options = {each.get("category") or each["id"]: each for each in offered.get("configOptions") or []}

        async def choose(category: str, value: str) -> None:
            if category in options:
                choice = {"configId": options[category]["id"], "value": value}
                await agent.send_request("session/set_config_option", session | choice)
            else:
                await agent.send_request(f"session/set_{category}", session | {f"{category}Id": value})

        if self.request["model"]:
            await choose("model", self.request["model"])
        if not self.request["writes"]:
            modes = [each.get("value") for each in options.get("mode", {}).get("options", [])]
            modes += [each["id"] for each in (offered.get("modes") or {}).get("availableModes", [])]
            if mode := next((mode for mode in _READ_ONLY_MODES if mode in modes), None):
                await choose("mode", mode)


async def main() -> None:
    bridge = Bridge(json.load(sys.stdin))
    transport = spawn_stdio_transport(
        *bridge.request["command"], env=os.environ, limit=MOST_MESSAGE_BYTES, shutdown_timeout=0.5
    )
    try:
        async with transport as (reader, writer, _), Connection(bridge.handle, writer, reader) as agent:
            await bridge.converse(agent)
    except RequestError as error:
        tell("error", code=error.code, message=f"{error} {json.dumps(error.data) if error.data else ''}")
    except OSError as error:  # it could not start, or it hung up
        sys.exit(f"{bridge.request['command'][0]}: {error}")


if __name__ == "__main__":
    asyncio.run(main())
