"""Our server in Codex's config.toml."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from swarm.agents.base import SERVER

# Codex starts a turn after a second, without the tools of a server that is still starting. Marking ours
# `required` would also make it wait, but then it would not start at all for a teammate without Hiveswarm.
_GRACE = "mcp_optional_startup_grace_ms"
_GRACE_LINE = f"{_GRACE} = 15000  # added by `swarm setup`, so that a first turn has its tools\n"
_OUR_HEADER = re.compile(rf"""\s*\[\s*mcp_servers\s*\.\s*["']?{SERVER}["']?\s*[.\]]""")


@dataclass
class CodexConfig:
    path: Path
    server: Mapping[str, Any]
    blank = ""
    max_bytes = 200_000  # some 4,000 trusted projects. The parser is slow.

    def add(self, text: str | None) -> str:
        text = text or ""
        theirs = _theirs(text)
        added = _first_with(theirs, self._ways_to_add(text), has_ours=True)
        if _GRACE in theirs:
            return added
        return re.sub(r"\A(#:.*\n)*", lambda directives: directives[0] + _GRACE_LINE, added)

    def _ways_to_add(self, text: str) -> Iterator[str]:
        document = tomlkit.parse(text)
        ours = _our_table(document)
        if not ours:
            table = tomlkit.dumps({"mcp_servers": {SERVER: self.server}})
            yield f"{text}\n{table}" if text else table
            # An inline table has no end to add at.
            document.setdefault("mcp_servers", {})[SERVER] = self.server
        elif "url" not in ours:  # that is the user's own entry, for a server that runs elsewhere
            entry, names = dict(self.server), list(ours.get("env_vars", []))
            entry["env_vars"] = names + [name for name in entry["env_vars"] if name not in names]
            entry["env"] = {**ours.get("env", {}), **entry["env"]}
            ours.update({key: value for key, value in entry.items() if ours.get(key) != value})
        yield tomlkit.dumps(document)

    def remove(self, text: str) -> str | None:
        rest = text.replace(_GRACE_LINE, "", 1)
        if (ours := _our_table(tomlkit.parse(rest))) and "url" not in ours:
            cut = "".join(map(_without_our_table, re.split(r"(?m)^(?=[ \t]*\[)", rest)))
            rest = _first_with(_theirs(rest), map(_popped, (cut, rest)), has_ours=False)
            rest = re.sub(r"\n\n\Z", "\n", rest)
        return rest if rest.strip() or rest == text else None


def _popped(text: str) -> str:
    with suppress(ValueError, TOMLKitError):
        document = tomlkit.parse(text)
        document.get("mcp_servers", {}).pop(SERVER, None)
        return tomlkit.dumps(document)
    return text


def _our_table(document: Mapping[str, Any]) -> dict[str, Any]:
    servers = document.get("mcp_servers", {})
    if not isinstance(servers, dict) or not isinstance(ours := servers.get(SERVER, {}), dict):
        raise ValueError("mcp_servers is not a table of tables")
    if not isinstance(ours.get("env_vars", []), list) or not isinstance(ours.get("env", {}), dict):
        raise ValueError(f"in mcp_servers.{SERVER}, env_vars must be a list and env a table")
    return ours


def _theirs(text: str) -> dict[str, Any]:
    """All the settings but our server's."""
    settings = tomlkit.parse(text).unwrap()
    _our_table(settings)
    settings.setdefault("mcp_servers", {}).pop(SERVER, None)
    return settings


def _first_with(theirs: dict[str, Any], texts: Iterable[str], *, has_ours: bool) -> str:
    """TOML has many ways to write a table, so an edit must be shown to have left the rest alone."""
    for text in texts:
        with suppress(ValueError, TOMLKitError):
            if _theirs(text) == theirs and bool(_our_table(tomlkit.parse(text))) == has_ours:
                return text
    raise ValueError("each of its servers must be written as a [mcp_servers.NAME] table")


def _without_our_table(table: str) -> str:
    """Keep the comments at its end. They are about what follows, but the parser would drop them with it."""
    if not _OUR_HEADER.match(table):
        return table
    below = takewhile(lambda line: line.strip()[:1] in ("", "#"), reversed(table.splitlines(keepends=True)))
    return "".join(reversed(list(below))).lstrip("\n")
