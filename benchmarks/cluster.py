"""A Dask cluster and the HTTP server, all on loopback.

python -m benchmarks.cluster [sleep] [http] [capacity]
"""

import asyncio
import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.harness import SWARM, Table, make_repository, run, run_parts, seconds
from hive.session import open_session
from swarm.gateway.tokens import token_create
from tests.support.dask_cluster import DaskCluster

AGENTS = 200
HTTP_SECONDS = 60
THINK_SECONDS = 1.0  # between an agent's calls, on average; a model takes several times as long


def orchestrate(
    root: Path, cluster: DaskCluster, subtasks: int, workers: int, command: str
) -> tuple[float, float]:
    """Seconds for the whole command, and the processor seconds of the coordinator with its git commands."""
    tag = random.randbytes(3).hex()
    steps = [{"title": f"Step {n}", "run": f"{command}; touch {tag}-{n}"} for n in range(subtasks)]
    plan = root.parent / "plan.json"
    plan.write_text(json.dumps({"epic": {"title": "Benchmark"}, "subtasks": steps}))
    options = ("--plan", str(plan), "--workers", str(workers), "--cluster", cluster.address, "--gate", "true")
    before = psutil.Process().cpu_times()
    taken = seconds(lambda: run(root, SWARM, "orchestrate", "swarm", *options))
    after = psutil.Process().cpu_times()
    return taken, after.children_user + after.children_system - before.children_user - before.children_system


def sleep(folder: Path, table: Table) -> None:
    """Each round has a new repository and new hosts, which have imported nothing and have no clone."""

    def first_and_second(name: str, subtasks: int, command: str) -> list[float]:
        root = make_repository(folder / name)
        with closing(DaskCluster(folder / f"{name}-hosts")) as cluster:
            cluster.add("a", "b", slots=16)
            return [orchestrate(root, cluster, subtasks, 32, command)[0] for _ in range(2)]

    first_and_second("compile", 1, "true")  # the bytecode that an installation has, and `scratch` has not
    first, second = zip(*(first_and_second(f"sleep-{n}", 64, "sleep 5") for n in range(3)), strict=True)
    table.ratio("64 x 5 s on 32 slots, new hosts", statistics.median(first), 10, most=1.4)
    table.ratio("64 x 5 s on 32 slots", statistics.median(second), 10, most=1.4)


def capacity(folder: Path, table: Table) -> None:
    """What one more attempt costs each part, in a small plan and a large one."""
    with closing(DaskCluster(folder / "capacity")) as cluster:
        cluster.add("a", "b", slots=16)
        scheduler = psutil.Process(cluster.processes["scheduler"].pid)
        root = make_repository(folder / "one")
        orchestrate(root, cluster, 1, 32, "true")
        _, fixed = orchestrate(root, cluster, 1, 32, "true")
        for subtasks in (100, 400):
            before = sum(scheduler.cpu_times()[:2])
            taken, used = orchestrate(make_repository(folder / str(subtasks)), cluster, subtasks, 32, "true")
            table.value(f"{subtasks} subtasks: merged", subtasks / taken * 60, "/min")
            table.value("  coordinator's processor time for each", (used - fixed) / subtasks * 1000, "ms")
            table.value("  scheduler's", (sum(scheduler.cpu_times()[:2]) - before) / subtasks * 1000, "ms")


class Agent:
    """A client that adds little to a call, since it shares the processors with the server."""

    def __init__(self, number: int, token: str, port: int, times: list[float]) -> None:
        self.number, self.token, self.port, self.times = number, token, port, times
        self.sent: list[int] = []
        self.read: list[int] = []
        self.cells: list[str] = []

    async def call(self, tool: str, /, **arguments: object) -> dict:
        params = {"name": tool, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        head = (
            f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self.token}\r\n"
            "Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\n"
            f"MCP-Protocol-Version: 2025-06-18\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        start = time.perf_counter()
        self.writer.write((head + body).encode())
        reply = await asyncio.wait_for(self.reader.readuntil(b"\r\n0\r\n\r\n"), 30)
        self.times.append(time.perf_counter() - start)
        result = json.loads(reply.rpartition(b"data: ")[2].splitlines()[0])["result"]
        if result.get("isError"):
            raise RuntimeError(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])

    async def work(self, until: float, think_seconds: float) -> None:
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        chance = random.Random(self.number)

        async def call(tool: str, /, **arguments: object) -> dict:
            await asyncio.sleep(chance.uniform(0, 2 * think_seconds))
            return await self.call(tool, **arguments)

        while time.monotonic() < until:
            self.cells.append((await call("hive_create", title=chance.randbytes(12).hex()))["id"])
            await call("hive_start", id=self.cells[-1])
            await call("swarmmail_reserve", paths=[f"src/{self.number}/**"])
            to = [f"agent-{(self.number + 1) % AGENTS}"]
            self.sent.append((await call("swarmmail_send", to=to, subject="News", body="Done"))["message_id"])
            for message in (await call("swarmmail_inbox"))["messages"]:
                self.read.append((await call("swarmmail_read_message", message_id=message["id"]))["id"])
            await call("hive_close", id=self.cells[-1], reason="Done")

    async def finish(self) -> None:
        while unread := (await self.call("swarmmail_inbox"))["messages"]:
            for message in unread:
                self.read.append((await self.call("swarmmail_read_message", message_id=message["id"]))["id"])
        self.writer.close()


def http(folder: Path, table: Table) -> None:
    _load(
        table, make_repository(folder / "paced"), f"{AGENTS} agents for a minute", HTTP_SECONDS, THINK_SECONDS
    )
    _load(table, make_repository(folder / "unpaced"), f"{AGENTS} agents that never pause", 15, 0)


def _load(table: Table, root: Path, title: str, duration: float, think_seconds: float) -> None:
    with open_session(root) as session:
        tokens = [token_create(session, f"agent-{n}", "coordinator")["token"] for n in range(AGENTS)]
    times: list[float] = []
    with subprocess.Popen(
        [SWARM, "mcp", "--http", "--port", "0"], cwd=root, stdout=subprocess.PIPE
    ) as server:
        try:
            port = int(server.stdout.readline().rpartition(b":")[2].partition(b"/")[0])
            agents = [Agent(number, token, port, times) for number, token in enumerate(tokens)]
            process, memory = psutil.Process(server.pid), []
            before, start = sum(process.cpu_times()[:2]), time.monotonic()

            async def everyone() -> list:
                work = (agent.work(start + duration, think_seconds) for agent in agents)
                working = asyncio.gather(*work, return_exceptions=True)
                while not (await asyncio.wait([working], timeout=0.5))[0]:
                    memory.append(process.memory_info().rss)
                finished = await asyncio.gather(*(agent.finish() for agent in agents), return_exceptions=True)
                return list(filter(None, [*working.result(), *finished]))

            errors = asyncio.run(everyone())
            taken, used = time.monotonic() - start, sum(process.cpu_times()[:2]) - before
        finally:
            server.terminate()

    run(root.parent, "git", "clone", "-q", str(root), f"{root}-clone")  # so that only the branch answers
    exported = map(json.loads, run(Path(f"{root}-clone"), SWARM, "hive", "export").splitlines())
    closed = {cell["id"] for cell in exported if cell["status"] == "closed"}
    sent, read = (Counter(id for agent in agents for id in getattr(agent, side)) for side in ("sent", "read"))
    lost = sum(cell not in closed for agent in agents for cell in agent.cells)
    cuts = statistics.quantiles(times, n=100)
    table.value(f"{title}: calls", len(times), "")
    table.value("  rate", len(times) / taken, "/s")
    table.value("  errors", len(errors), "", most=0)
    table.value(
        "  cells or messages lost or doubled",
        lost + (sent - read).total() + (read - sent).total(),
        "",
        most=0,
    )
    table.value("  p50", cuts[49] * 1e6, "us")
    table.value("  p99", cuts[98] * 1e6, "us")
    table.value("  server's processor time for each call", used / len(times) * 1e6, "us")
    table.value("  server's peak memory", max(memory) / 1e6, "MB")
    for error in errors[:3]:
        print(repr(error), file=sys.stderr)


if __name__ == "__main__":
    run_parts(sleep, http, capacity)
