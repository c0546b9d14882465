"""Asking a client for its version."""

import os
import re
import shutil
import threading
from contextlib import suppress

from swarm.agents.base import AgentSpec, TurnRequest
from swarm.agents.known import CLIENTS
from swarm.sandbox.clients import for_client

VERSION_SECONDS = 60

_NUMBER = re.compile(r"(?<!\d)\d++\.\d++\.\d++(?:[\w.+-]*\w)?")
_known: dict[tuple[object, ...], str] = {}
_asking: dict[tuple[object, ...], threading.Lock] = {}  # Workers that start together share one answer.


def client_version(spec: AgentSpec, request: TurnRequest, stop: threading.Event) -> str:
    """The version that the turn would run, or "" if the client does not say."""
    from swarm.processes import run_process

    env = {**dict(spec.env), **request.env}
    # A known client's subcommand, such as `acp`, may not take --version.
    is_known = spec.agent in CLIENTS and spec.command == CLIENTS[spec.agent].command
    command = spec.command[:1] if is_known else spec.command
    program = shutil.which(command[0], path=env.get("PATH")) if command else None
    if program is None:
        return ""
    key: tuple[object, ...] = (program, *command[1:])
    with suppress(OSError):
        key += (os.stat(program).st_ctime_ns,)  # A client can be upgraded during a run.
    with _asking.setdefault(key, threading.Lock()):
        if key not in _known:
            lines: list[str] = []
            ended = run_process(
                [*command, "--version"],
                cwd=request.cwd,
                env=env,
                owner=request.owner,
                log=request.log,
                seconds=VERSION_SECONDS,
                stop=stop,
                on_line=lines.append,
                on_error_line=lambda _: None,
                secrets=request.secrets,
                sandbox=for_client(
                    request.sandbox, spec.names, lambda name: env.get(name, os.getenv(name, ""))
                ),
            )
            if ended.code != 0 or not (version := version_in(lines)):
                return ""
            _known[key] = version
        return _known[key]


def version_in(lines: list[str]) -> str:
    found = _NUMBER.search("\n".join(lines[:20]))
    return found[0] if found else ""


def is_opencode_2(version: str) -> bool:
    return int(version.partition(".")[0] or 0) >= 2
