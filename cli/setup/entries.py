"""Our entries in a file: each kind knows how to put them into its text and how to take them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cli.setup.codex_config import CodexConfig
from mail.hooks.install import is_our_hook
from swarm.agents.base import SERVER
from swarm.editing import jsonc

MARK = "Written by `swarm setup`, which replaces and removes this file while this line is in it."


@dataclass
class OwnFile:
    """A file that is ours alone. One without our mark is the user's, and stays as it is."""

    path: Path
    text: str
    blank = None
    max_bytes = 1_000_000

    def add(self, text: str | None) -> str:
        return self.text if text is None or MARK in text else text

    def remove(self, text: str) -> str | None:
        return None if MARK in text else text

    def is_the_users(self) -> bool:
        return self.path.exists() and MARK.encode() not in self.path.read_bytes()


@dataclass
class JsonFile:
    path: Path
    servers: str = ""  # the key under which it lists MCP servers
    server: Mapping[str, Any] = field(default_factory=dict)
    hooks: Mapping[str, list[Any]] = field(default_factory=dict)
    listed_in: str = ""  # a list that holds our server's name
    blank: str = "{}\n"
    max_bytes = 20_000_000  # Claude Code keeps history in the file that lists its servers

    def add(self, text: str | None) -> str:
        text = text if text and text.strip() else self.blank
        if self._is_for_our_server(text):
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
        rest = jsonc.drop(text, (self.servers, SERVER)) if self._is_for_our_server(text) else text
        if self.listed_in and SERVER in (names := _items(rest, (self.listed_in,))):
            rest = jsonc.drop(rest, (self.listed_in, names.index(SERVER)))
        rest = _without_hooks(rest, but={}) if self.hooks else rest
        return None if rest != text and "".join(rest.split()) == "".join(self.blank.split()) else rest

    def _is_for_our_server(self, text: str) -> bool:
        """An entry with a URL is the user's own, for a server that runs elsewhere."""
        return bool(self.server) and jsonc.get(text, (self.servers, SERVER, "url")) is None


ClientConfig = OwnFile | JsonFile | CodexConfig


def _items(text: str, path: Sequence[jsonc.Key]) -> list[Any]:
    found = jsonc.get(text, path)
    return found if isinstance(found, list) else []


def _without_hooks(text: str, but: Mapping[str, list[Any]]) -> str:
    """Take out our hooks, from any version, and leave a hook that the user put in the same group."""
    events = jsonc.get(text, ("hooks",))
    for event in events if isinstance(events, dict) else ():
        groups = events[event] if isinstance(events[event], list) else []
        for index, group in reversed(list(enumerate(groups))):
            path = ("hooks", event, index)
            hooks = group["hooks"] if isinstance(group, dict) and isinstance(group.get("hooks"), list) else []
            ours = [place for place, hook in enumerate(hooks) if is_our_hook(hook)]
            if not ours or group in but.get(event, ()):
                continue
            for gone in [path] if len(ours) == len(hooks) else [(*path, "hooks", n) for n in reversed(ours)]:
                text = jsonc.drop(text, gone)
    return text
