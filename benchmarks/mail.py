"""Mail's speed, with 100,000 messages and 1,000 live reservations: `python -m benchmarks.mail`."""

import itertools
import json
import multiprocessing
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Barrier
from pathlib import Path

import psutil

from benchmarks.harness import (
    SWARM,
    Client,
    Table,
    cold,
    medians,
    no_op_client,
    seconds,
    temporary_repository,
)
from hive.repo import Repo
from hive.session import open_session
from hive.tools import hive_create, hive_start
from mail.paths import Paths
from mail.tools import swarmmail_inbox, swarmmail_init, swarmmail_reserve, swarmmail_send

MESSAGES = 100_000
HOLDS = 1_000
AGENTS = [f"a{number}" for number in range(20)]
SENDERS, SENDS = 32, 100
WORDS = [f"word{number}" for number in range(5_000)]


def pattern(number: int) -> str:
    """Files, folders and globs that do not overlap. One in twenty could be anywhere."""
    folder = f"src/part{number % 50}/module{number}"
    shapes = [f"{folder}.py", folder, f"{folder}/**/*.ts", f"{folder}_*.{{js,css}}"]
    return shapes[number % 4] if number % 20 else f"docs/**/*.x{number}"


def fill(root: Path) -> None:
    rng = random.Random(1)
    with open_session(root) as session:
        for name in (*AGENTS, "sleeper", "sink"):
            swarmmail_init(session, name)
        hive_start(session.acting_as("a0"), hive_create(session, "Login form")["id"])
        with session.store.transaction():
            for number in range(MESSAGES):  # all unread, and half of them for the agent that is timed
                to = "a0" if number % 2 else rng.choice(AGENTS)
                subject, body = (" ".join(rng.choices(WORDS, k=count)) for count in (5, 40))
                swarmmail_send(session.acting_as(rng.choice(AGENTS)), [to], subject, body)
            for number in range(HOLDS):
                swarmmail_reserve(session.acting_as(rng.choice(AGENTS[1:])), [pattern(number)])


def calls(table: Table, root: Path) -> None:
    with Client(root, env={"SWARM_AGENT": "a0"}) as client, no_op_client(root) as no_op:
        numbers, rng = itertools.count(), random.Random(2)

        def reserve() -> None:
            number = next(numbers)
            client.call("swarmmail_reserve", paths=[f"src/new{number}.py", f"src/part{number % 50}/new*.py"])

        def send() -> None:
            client.call("swarmmail_send", to=["a1"], subject="News", body=" ".join(rng.choices(WORDS, k=40)))

        taken = medians(
            {
                "no-op": lambda: no_op.call("nothing"),
                "send": send,
                "inbox": lambda: client.call("swarmmail_inbox"),
                "reserve": reserve,
                "release": lambda: client.call("swarmmail_release"),
                "search": lambda: client.call("swarmmail_search", query=rng.choice(WORDS)),
            },
            rounds=300,
        )
    for name in ("send", "inbox", "reserve", "release", "search"):
        table.ratio(
            f"{name} over MCP / no-op tool", taken[name], taken["no-op"], None if name == "search" else 6
        )


def waking(table: Table, root: Path) -> None:
    with Client(root, env={"SWARM_AGENT": "sleeper"}) as client, open_session(root, "a1") as sender:

        def wait() -> tuple[int, float]:
            return client.call("swarmmail_wait")["messages"][0]["id"], time.perf_counter()

        delays, rng = [], random.Random(3)
        with ThreadPoolExecutor(1) as pool:
            for _ in range(30):
                waiting = pool.submit(wait)
                time.sleep(0.2 + rng.random() / 10)
                sent_at = time.perf_counter()
                swarmmail_send(sender, ["sleeper"], "Wake up", "")
                message, woken_at = waiting.result()
                delays.append((woken_at - sent_at) * 1000)
                client.call("swarmmail_read_message", message_id=message)
        table.value("wake-up after a send, median", statistics.median(delays), "ms", most=50)
        table.value("wake-up after a send, slowest of 30", max(delays), "ms", most=50)

        server, idle = psutil.Process(client.server.pid), 20
        before = sum(server.cpu_times()[:2])
        client.call("swarmmail_wait", timeout_seconds=idle)
        table.ratio(
            "processor time while waiting / 1% of a core", sum(server.cpu_times()[:2]) - before, idle / 100, 1
        )


def one_shots(table: Table, root: Path) -> None:
    events = {
        "before an edit": ("PreToolUse", {"file_path": "src/free.py"}),
        "blocking an edit": ("PreToolUse", {"file_path": pattern(1) + "/a.py"}),
        "after a tool": ("PostToolUse", {}),
        "on a prompt": ("UserPromptSubmit", {}),
    }
    env = {"SWARM_AGENT": "a0"}
    for name, (kind, arguments) in events.items():
        event = {"hook_event_name": kind, "session_id": "s", "tool_name": "Write", "tool_input": arguments}
        times = cold(root, SWARM, "hook", "claude", stdin=json.dumps(event), env=env)
        table.ratio(f"cold hook {name} / bare Python", *times, 5)
    for words in (["inbox"], ["send", "a1", "News", "Text"], ["reserve", "src/free.py"]):
        table.ratio(
            f"cold `swarm mail {words[0]}` / bare Python", *cold(root, SWARM, "mail", *words, env=env)
        )


def _send_many(root: Path, name: str, start: Barrier) -> None:
    with open_session(root, name) as session:
        start.wait()
        for number in range(SENDS):
            swarmmail_send(session, ["sink"], f"{name} {number}", " ".join(WORDS[number : number + 40]))


def crowd(table: Table, root: Path) -> None:
    context = multiprocessing.get_context("fork")
    start = context.Barrier(SENDERS + 1)
    senders = [context.Process(target=_send_many, args=(root, f"p{n}", start)) for n in range(SENDERS)]
    for sender in senders:
        sender.start()
    start.wait()
    taken = seconds(lambda: [sender.join() for sender in senders])
    arrived = set()
    with open_session(root, "sink") as sink:
        page = {"next": "0"}
        while page["next"]:
            page = swarmmail_inbox(sink, cursor=page["next"])
            arrived |= {message["subject"] for message in page["messages"]}
    table.value(f"sends by {SENDERS} processes together", len(arrived) / taken, "/s", least=300)
    table.value("of which lost", SENDERS * SENDS - len(arrived), "", most=0)


def all_pairs(table: Table, root: Path) -> None:
    paths = Paths(Repo.find(root))
    patterns = [paths.normalise(pattern(number)) for number in range(HOLDS)]
    taken = seconds(lambda: [paths.overlap(a, b) for a, b in itertools.combinations(patterns, 2)])
    table.value(f"overlap of all pairs of {HOLDS:,} patterns", taken * 1000, "ms")


def main() -> None:
    table = Table()
    with temporary_repository() as root:
        fill(root)
        for measure in (calls, waking, one_shots, crowd, all_pairs):
            measure(table, root)
    table.finish()


if __name__ == "__main__":
    main()
