"""Proving that each installed client starts our server. No model is asked anything."""

import json
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from cli.setup.install import is_set_up
from hive.doctor import Finding
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.repo import Repo
from swarm.agents.base import SERVER
from swarm.agents.places import COMMAND, HOOK_FILES
from swarm.processes import run_process

SECONDS = 90

_AWAITS_TRUST = re.compile("Pending approval|not trusted|No MCP server named")
_CODEX_ANSWER = '{"id":2'
_CODEX_REQUESTS = [
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": COMMAND, "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "mcpServerStatus/list", "params": {"serverName": SERVER}},
]


def examine_clients(repo: Repo) -> Iterator[Finding]:
    yield _check_routing(repo)
    with ThreadPoolExecutor() as pool:
        yield from pool.map(lambda client: _check(client, repo.root), filter(shutil.which, HOOK_FILES))


def _check_routing(repo: Repo) -> Finding:
    from swarm.config import load_config
    from swarm.routing import Router

    try:
        router = Router(load_config(repo))
        router.check()
    except Refusal as refusal:  # a project can do without agents
        return Finding("agents", "warning" if refusal.code == "unavailable" else "failed", refusal.message)
    return Finding("agents", "ok", f"Workers start on {router.choice(router.first_tier('worker')).label}.")


def _check(client: str, root: Path) -> Finding:
    try:
        is_ready = is_set_up(client, root) or is_set_up(client, None)
    except EXPECTED as error:
        return Finding(client, "failed", as_refusal(error).message)
    if not is_ready:
        return Finding(
            client, "warning", f"It can be a worker. For /orchestrate, run `swarm setup {client}`."
        )
    fault = _PROBES[client](root)
    if not fault:
        return Finding(client, "ok", "It starts our server.")
    if _AWAITS_TRUST.search(fault):
        step = f"Start {client} here, trust the folder, then run `swarm doctor` again."
        return Finding(client, "warning", f"It does not start servers in this folder yet. {step}")
    step = f"Check that `{COMMAND} --version` works here, then run `swarm setup {client}` again."
    return Finding(
        client, "failed", f"It does not start our server ({' '.join(fault.split())[-300:]}). {step}"
    )


def _lines(argv: list[str], root: Path, stdin: str = "", until: str | None = None) -> list[str]:
    lines: list[str] = []
    done = threading.Event()

    def hear(line: str) -> None:
        lines.append(re.sub(r"\x1b\[[\d;]*m", "", line))
        if until and line.startswith(until):
            done.set()

    with TemporaryDirectory() as scratch:
        log, env = Path(scratch, "log"), {"npm_config_offline": "true"} if argv[0] == "opencode" else {}
        run_process(
            argv,
            cwd=root,
            env=env,
            owner="doctor",
            log=log,
            seconds=SECONDS,
            stop=done,
            stdin=stdin,
            on_line=hear,
        )
    return lines


def _listed(argv: list[str], word: str, root: Path) -> str:
    lines = _lines(argv, root)
    status = next((line for line in lines if word in line), "")
    connected = re.search(r"(?<!not )\bconnected", status, re.IGNORECASE)
    return "" if connected else status or " ".join(lines) or "no answer"


def _codex(root: Path) -> str:
    """`codex mcp` reads the project's config but starts nothing. Its app server does the opposite."""
    said = "\n".join(_lines(["codex", "mcp", "get", SERVER, "--json"], root))
    try:
        transport = json.JSONDecoder().raw_decode(said, said.index("{\n"))[0]["transport"]
    except (ValueError, KeyError):
        return said or "no answer"
    entry = {key: transport[key] for key in transport if key != "type" and transport[key]}
    stdin = "".join(json.dumps(request) + "\n" for request in _CODEX_REQUESTS)
    with TemporaryDirectory() as home:
        config = {"mcp_servers": {SERVER: entry}, "features": {"plugins": False, "apps": False}}
        Path(home, "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
        holding_input_open = f'(cat; sleep {SECONDS}) | CODEX_HOME="$0" codex app-server'
        lines = _lines(["sh", "-c", holding_input_open, home], root, stdin, _CODEX_ANSWER)
    for line in lines:
        if line.startswith(_CODEX_ANSWER):
            servers = json.loads(line).get("result", {}).get("data", [])
            return (
                ""
                if any(each["name"] == SERVER and each["tools"] for each in servers)
                else "it gets no tools"
            )
    return " ".join(lines) or "no answer"


# Each returns what went wrong, or nothing.
_PROBES: dict[str, Callable[[Path], str]] = {
    "opencode": lambda root: _listed(["opencode", "mcp", "list", "--pure"], f" {SERVER} ", root),
    "claude": lambda root: _listed(["claude", "mcp", "get", SERVER], "Status:", root),
    "codex": _codex,
}
