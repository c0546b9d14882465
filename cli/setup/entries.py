"""Our entries in a file: each kind knows how to put them into its text and how to take them out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomlkit

from cli.setup import jsonc
from swarm.agents.base import SERVER
from swarm.agents.places import CALLS_HOOK

MARK = "Written by `swarm setup`, which replaces and removes this file while this line is in it."


@dataclass
class OwnFile:
    """A file that is ours alone. One without our mark is the user's, and stays as it is."""

    path: Path
    text: str

    def add(self, text: str | None) -> str:
        return self.text if text is None or MARK in text else text

    def remove(self, text: str) -> str | None:
        return None if MARK in text else text


@dataclass
class JsonFile:
    path: Path
    servers: str = ""  # the key under which it lists MCP servers
    server: Mapping[str, Any] = field(default_factory=dict)
    hooks: Mapping[str, list[Any]] = field(default_factory=dict)
    listed_in: str = ""  # a list that holds our server's name
    blank: str = "{}\n"

    def add(self, text: str | None) -> str:
        text = text if text and text.strip() else self.blank
        for key, value in self.server.items():  # key by key, to keep what the user added to our entry
            text = jsonc.put(text, (self.servers, SERVER, key), value)
        if self.listed_in and SERVER not in (names := _items(text, (self.listed_in,))):
            text = jsonc.put(text, (self.listed_in, len(names)), SERVER)
        if self.hooks:
            text = _without_hooks(text, but=self.hooks)
        for event, groups in self.hooks.items():
            for group in groups:
                if group not in (present := _items(text, ("hooks", event))):
                    text = jsonc.put(text, ("hooks", event, len(present)), group)
        return text

    def remove(self, text: str) -> str | None:
        if not text.strip():
            return text
        rest = jsonc.drop(text, (self.servers, SERVER)) if self.server else text
        if self.listed_in and SERVER in (names := _items(rest, (self.listed_in,))):
            rest = jsonc.drop(rest, (self.listed_in, names.index(SERVER)))
        rest = _without_hooks(rest, but={}) if self.hooks else rest
        return None if rest != text and "".join(rest.split()) == "".join(self.blank.split()) else rest


@dataclass
class TomlFile:
    path: Path
    server: Mapping[str, Any]

    def add(self, text: str | None) -> str:
        document = tomlkit.parse(text or "")
        servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
        if not isinstance(servers, dict) or not isinstance(ours := servers.get(SERVER, {}), dict):
            raise ValueError("mcp_servers is not a table of tables")
        entry = dict(self.server)
        entry["env_vars"] = list(dict.fromkeys([*ours.get("env_vars", []), *entry["env_vars"]]))
        entry["env"] = {**ours.get("env", {}), **entry["env"]}
        if SERVER in servers:
            ours.update({key: value for key, value in entry.items() if ours.get(key) != value})
        else:
            servers[SERVER] = entry
        return tomlkit.dumps(document)

    def remove(self, text: str) -> str | None:
        document = tomlkit.parse(text)
        servers = document.get("mcp_servers")
        if not isinstance(servers, dict) or SERVER not in servers:
            return text
        document = tomlkit.parse("".join(map(_without_our_table, re.split(r"(?m)^(?=\[)", text))))
        document.get("mcp_servers", {}).pop(SERVER, None)  # if it was written in another way
        rest = tomlkit.dumps(document)
        return re.sub(r"\n\n\Z", "\n", rest) if rest.strip() else None


Entry = OwnFile | JsonFile | TomlFile


def _items(text: str, path: Sequence[jsonc.Key]) -> list[Any]:
    found = jsonc.get(text, path)
    return found if isinstance(found, list) else []


def _without_hooks(text: str, but: Mapping[str, list[Any]]) -> str:
    """Take out our hooks, from any version, and leave a hook that the user put in the same group."""
    events = jsonc.get(text, ("hooks",))
    for event in events if isinstance(events, dict) else ():
        for index, group in reversed(list(enumerate(_items(text, ("hooks", event))))):
            path = ("hooks", event, index)
            hooks = _items(text, (*path, "hooks"))
            ours = [place for place, hook in enumerate(hooks) if CALLS_HOOK.search(str(hook))]
            if not ours or group in but.get(event, ()):
                continue
            for gone in [path] if len(ours) == len(hooks) else [(*path, "hooks", n) for n in reversed(ours)]:
                text = jsonc.drop(text, gone)
    return text


def _without_our_table(table: str) -> str:
    """Keep the comments at its end. They are about what follows, but the parser would drop them with it."""
    if not re.match(rf"\[mcp_servers\.{SERVER}[.\]]", table):
        return table
    below = takewhile(lambda line: line.strip()[:1] in ("", "#"), reversed(table.splitlines(keepends=True)))
    return "".join(reversed(list(below))).lstrip("\n")
