"""What the benchmarks share. `python -m benchmarks.harness` is their baseline, a no-op MCP server."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SWARM = str(Path(sys.executable).with_name("swarm"))
NO_OP_SERVER = (sys.executable, "-P", __file__)
BARE_PYTHON = (sys.executable, "-c", "pass")


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. Inside the block, git and Hiveswarm see an empty home, and bytecode is cached."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="hiveswarm-bench-") as name:
        folder = Path(name)
        for key in saved:
            if key.startswith(("SWARM_", "GIT_", "XDG_", "CLAUDE", "CODEX_", "PYTHONDONTWRITEBYTECODE")):
                del os.environ[key]
        os.environ.update(HOME=name, GIT_CONFIG_NOSYSTEM="1", PYTHONPYCACHEPREFIX=str(folder / "bytecode"))
        (folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")
        try:
            yield folder
        finally:
            os.environ.clear()
            os.environ.update(saved)


def run(folder: Path, *command: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, input=stdin, capture_output=True, text=True, env=os.environ | dict(env or {})
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {done.stdout}{done.stderr}")
    return done.stdout


def make_repository(root: Path) -> Path:
    """A repository with one commit."""
    root.mkdir(parents=True)
    run(root, "git", "init", "-q", "-b", "main")
    run(root, "git", "commit", "-q", "--allow-empty", "-m", "Start")
    return root


@contextmanager
def temporary_repository() -> Iterator[Path]:
    with scratch() as folder:
        yield make_repository(folder / "project")


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(actions: Mapping[str, Callable[[], object]], rounds: int, warm_up: int = 2) -> dict[str, float]:
    """Median seconds of each action. They take turns, so that a busy machine slows them all alike."""
    times = [{name: seconds(action) for name, action in actions.items()} for _ in range(warm_up + rounds)]
    return {name: statistics.median(taken[name] for taken in times[warm_up:]) for name in actions}


def cold(
    folder: Path, *command: str, rounds: int = 15, stdin: str = "", env: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """Median seconds of a command, and of `python -c pass`."""
    taken = medians(
        {
            "it": lambda: run(folder, *command, stdin=stdin, env=env),
            "bare": lambda: run(folder, *BARE_PYTHON),
        },
        rounds,
    )
    return taken["it"], taken["bare"]


class Client:
    """An MCP client that adds next to nothing to a call: JSON lines over a pipe."""

    def __init__(
        self,
        folder: Path,
        command: Sequence[str] = (SWARM, "mcp"),
        env: Mapping[str, str] | None = None,
        *,
        quiet: bool = False,
    ) -> None:
        pipe, errors = subprocess.PIPE, subprocess.DEVNULL if quiet else None
        self.server = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=errors, env=os.environ | dict(env or {})
        )
        self.sent = 0
        who = {"name": "benchmark", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": who})
        self._send({"method": "notifications/initialized"})

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.server.communicate()

    def _send(self, message: dict[str, Any]) -> None:
        assert self.server.stdin
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.server.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        assert self.server.stdout
        self.sent += 1
        self._send({"id": self.sent, "method": method, "params": params})
        for line in self.server.stdout:
            # Some peers log to standard output.
            if line.startswith(b'{"') and (reply := json.loads(line)).get("id") == self.sent:
                if "error" in reply:
                    raise RuntimeError(reply["error"])
                return reply["result"]
        raise RuntimeError(f"The server ended without answering {method}.")

    def text(self, tool: str, /, **arguments: object) -> str:
        """What the tool said. A refusal raises, so that a failing call is never timed as a fast one."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        if result.get("isError"):
            raise RuntimeError(result["content"][0]["text"])
        return result["content"][0]["text"]

    def call(self, tool: str, /, **arguments: object) -> Any:
        return json.loads(self.text(tool, **arguments))


def no_op_client(folder: Path) -> Client:
    """A client of a server on the same SDK, whose every tool does nothing."""
    return Client(folder, NO_OP_SERVER)


class Table:
    """Prints each result as it comes. `finish` exits 1 if a target was missed."""

    def __init__(self) -> None:
        self.missed = 0
        self._print("measure", "result", "baseline", "ratio", "target", "")

    def ratio(self, name: str, taken: float, baseline: float, most: float | None = None) -> None:
        """Two times in seconds, whose ratio should be at most `most`."""
        ratio = taken / baseline
        target = "" if most is None else f"<= {most:g}x"
        self._row(name, _time(taken), _time(baseline), f"{ratio:.2f}x", target, most is None or ratio <= most)

    def value(
        self, name: str, value: float, unit: str, *, least: float | None = None, most: float | None = None
    ) -> None:
        target = f">= {least:g}" if least is not None else f"<= {most:g}" if most is not None else ""
        is_met = (least is None or value >= least) and (most is None or value <= most)
        self._row(name, f"{value:,.0f} {unit}", "", "", target, is_met)

    def finish(self) -> None:
        sys.exit(1 if self.missed else 0)

    def _row(self, name: str, result: str, baseline: str, ratio: str, target: str, is_met: bool) -> None:
        self.missed += not is_met
        self._print(name, result, baseline, ratio, target, "" if is_met else "MISSED")

    def _print(self, name: str, result: str, baseline: str, ratio: str, target: str, verdict: str) -> None:
        print(f"{name:<48}{result:>12}{baseline:>12}{ratio:>9}{target:>10}  {verdict}".rstrip(), flush=True)


def run_parts(*parts: Callable[[Path, Table], None]) -> None:
    """Run those that the command line names, or all of them, in one scratch folder."""
    by_name = {part.__name__: part for part in parts}
    if unknown := [name for name in sys.argv[1:] if name not in by_name]:
        sys.exit(f"There is no part {unknown[0]!r}. Choose from: {', '.join(by_name)}.")
    table = Table()
    with scratch() as folder:
        for name in sys.argv[1:] or by_name:
            by_name[name](folder, table)
    table.finish()


def _time(taken: float) -> str:
    return f"{taken:.2f} s" if taken >= 1 else f"{taken * 1000:.2f} ms"


def _serve_no_op() -> None:
    import asyncio

    from mcp import types
    from mcp.server import Server
    from mcp.server.stdio import stdio_server

    async def call_tool(_context: object, _params: object) -> types.CallToolResult:
        return types.CallToolResult(content=[types.TextContent(text="{}")])

    async def serve() -> None:
        server: Server[Any] = Server("no-op", on_call_tool=call_tool)
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    asyncio.run(serve())


if __name__ == "__main__":
    _serve_no_op()
