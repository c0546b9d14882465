"""Proving that each installed agent starts as a worker, and that each client starts our server.

No model is asked anything.
"""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from cli.setup.install import is_set_up
from cli.setup.launches import try_launch
from cli.setup.opencode2_status import fault_of_our_server
from hive.doctor import Diagnosis
from hive.errors import EXPECTED, Refusal, as_refusal
from hive.repo import Repo
from swarm.agents.base import SERVER, AgentSpec
from swarm.agents.known import CLIENTS
from swarm.agents.places import COMMAND, HOOK_FILES, has_our_hooks
from swarm.agents.versions import is_opencode_2, version_in
from swarm.config import load_config
from swarm.processes import run_process
from swarm.routing.router import Router, is_installed
from swarm.sandbox import Sandbox, open_sandbox
from swarm.state_folder import user_state

SECONDS = 90
MAX_AT_ONCE = 4  # A client can take over 500 MB.

_AWAITS_TRUST = re.compile("Pending approval|not trusted|No MCP server named")
_CODEX_ANSWER = '{"id":2'
_CODEX_REQUESTS = [
    {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": COMMAND, "version": "1"}}},
    {"method": "initialized"},
    {"id": 2, "method": "mcpServerStatus/list", "params": {"serverName": SERVER}},
]


def examine_clients(repo: Repo) -> Iterator[Diagnosis]:
    try:
        config = load_config(repo)
        router = Router(config)
        router.check_names()
    except Refusal as refusal:
        yield Diagnosis("agents", "failed", refusal.message)
        return
    yield _check_routing(router)
    sandbox = open_sandbox(config.sandbox, repo.root, repo.common_dir, user_state())
    specs = map(router.spec, dict.fromkeys([*CLIENTS, *config.agents]))
    tiers = [*router.tiers(), *router.routes.values()]
    in_use = {spec.agent for tier in tiers for spec in router.listed(tier)}

    def check(spec: AgentSpec) -> Diagnosis:
        try:
            return _check(spec, repo.root, sandbox, is_in_use=spec.agent in in_use)
        except EXPECTED as error:
            return Diagnosis(spec.agent, "failed", as_refusal(error).message)

    # We cannot tell what a plain command would do or spend.
    agents = [spec for spec in specs if spec.protocol != "command" and is_installed(spec)]
    with ThreadPoolExecutor(MAX_AT_ONCE) as pool:
        yield from pool.map(check, agents)


def _check_routing(router: Router) -> Diagnosis:
    try:
        router.check()
    except Refusal as refusal:  # a project can do without agents
        return Diagnosis("agents", "warning", refusal.message)
    return Diagnosis("agents", "ok", f"Workers start on {router.choice(router.first_tier('worker')).label}.")


def _check(spec: AgentSpec, root: Path, sandbox: Sandbox, *, is_in_use: bool) -> Diagnosis:
    client = spec.agent
    can_host = client in HOOK_FILES and bool(shutil.which(client))
    is_host = can_host and (is_set_up(client, root) or is_set_up(client, None))
    launch = try_launch(spec, root, sandbox)
    if launch.status == "failed" and not (is_in_use or is_host):  # It may be another program of that name.
        return launch._replace(status="warning")
    if launch.status != "ok" or not can_host:
        return launch
    if not is_host:
        return Diagnosis(client, "warning", f"{launch.detail} For /orchestrate, run `swarm setup {client}`.")
    hosting = _check_host(client, root)
    return hosting._replace(detail=f"{launch.detail} {hosting.detail}")


def _check_host(client: str, root: Path) -> Diagnosis:
    fault = _PROBES[client](root)
    if (
        not fault
        and client == "opencode"
        and not has_our_hooks(client, root, lambda name: os.getenv(name, ""))
    ):
        return Diagnosis(
            client, "warning", "Our plugin is missing or out of date. Run `swarm setup opencode`."
        )
    if not fault:
        return Diagnosis(client, "ok", "It starts our server.")
    if _AWAITS_TRUST.search(fault):
        step = f"Start {client} here, trust the folder, then run `swarm doctor` again."
        return Diagnosis(client, "warning", f"It does not start servers in this folder yet. {step}")
    step = f"Check that `{COMMAND} --version` works here, then run `swarm setup {client}` again."
    return Diagnosis(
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


def _opencode(root: Path) -> str:
    if is_opencode_2(version_in(_lines(["opencode", "--version"], root))):
        return fault_of_our_server(root, SECONDS)
    return _listed(["opencode", "mcp", "list", "--pure"], f" {SERVER} ", root)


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
    "opencode": _opencode,
    "claude": lambda root: _listed(["claude", "mcp", "get", SERVER], "Status:", root),
    "codex": _codex,
}
