"""The tracker's speed targets: `python -m benchmarks.hive [mcp] [scale] [cold] [claims] [clone]`."""

import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import accumulate
from pathlib import Path
from statistics import median

from benchmarks.harness import (
    BARE_PYTHON,
    SWARM,
    Client,
    Table,
    make_repository,
    medians,
    no_op_client,
    run,
    run_parts,
    seconds,
)
from hive.journal import refs, segments
from hive.repo import Repo
from hive.session import open_session
from hive.store import NewOperation
from hive.tools import hive_create, hive_start, hive_sync

VERBS = ["Fix", "Add", "Remove", "Rework", "Test", "Document", "Speed up", "Split", "Check", "Port"]
DICE = random.Random(1)
WORDS = ["".join(DICE.choices("etaoinshrdlucmpb", k=DICE.randint(3, 9))) for _ in range(3_000)]
RARITY = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(count: int) -> str:
    return " ".join(DICE.choices(WORDS, cum_weights=RARITY, k=count))


def title() -> str:
    return f"{DICE.choice(VERBS)} {words(5)}"


def history(cells: int) -> Iterator[NewOperation]:
    """Epics of nine subtasks. Half the subtasks wait for a sibling, and a tenth of the epics for another.

    Half the epics are done, with each subtask claimed and closed.
    """
    epics = [f"hv-{DICE.getrandbits(40):010x}" for _ in range(cells // 10)]
    for place, epic in enumerate(epics):
        waits = {"links": [f"blocks {epics[place - 1]}"]} if place % 10 == 9 else {}
        yield "cell.create", epic, {"title": title(), "issue_type": "epic", "priority": 2} | waits, "planner"
        for number in range(1, 10):
            data = {"title": title(), "description": words(25), "priority": DICE.randint(0, 4)}
            data |= {"parent_id": epic, "files": [f"src/{words(1)}.py"]}
            data |= {"links": [f"blocks {epic}.{number - 1}"]} if number % 2 == 0 else {}
            data |= {"labels": [words(1)]} if number % 3 == 0 else {}
            yield "cell.create", f"{epic}.{number}", data, "planner"
        if DICE.random() < 0.5:
            seen = {"status": "in_progress", "assignee": "worker"}
            close = {"set": {"status": "closed", "close_reason": "Done"}, "seen": seen}
            for number in range(1, 10):
                yield "cell.claim", f"{epic}.{number}", {"leased": True}, "worker"
                yield "cell.edit", f"{epic}.{number}", close, "worker"
            yield "cell.edit", epic, close, "planner"


@cache
def project(folder: Path, cells: int) -> Path:
    """A repository with this many cells, synced to a remote of its own."""
    root = make_repository(folder / f"project-{cells}")
    run(folder, "git", "clone", "-q", "--bare", str(root), f"{root}.git")
    run(root, "git", "remote", "add", "origin", f"{root}.git")
    with open_session(root) as session:
        session.store.record_many(history(cells))
        hive_sync(session)
    return root


def calls(client: Client) -> dict[str, Callable[[], object]]:
    """One cell's life per round, so that the amount of ready work stays the same."""
    known = [cell["id"] for cell in client.call("hive_query", limit=500)["cells"]]
    epics = [cell["id"] for cell in client.call("hive_query", type="epic", status="open")["cells"]]
    claimed: list[str] = []
    return {
        "create": lambda: client.call(
            "hive_create", title=title(), description=words(25), parent_id=DICE.choice(epics)
        ),
        "show": lambda: client.call("hive_show", id=DICE.choice(known)),
        "ready": lambda: client.call("hive_ready"),
        "query": lambda: client.call("hive_query", status="open"),
        "claim": lambda: claimed.append(client.call("hive_start")["id"]),
        "update": lambda: client.call("hive_update", id=claimed[-1], comment=words(10), add_labels=["seen"]),
        "close": lambda: client.call("hive_close", id=claimed.pop(), reason="Done"),
    }


def mcp(folder: Path, table: Table) -> None:
    with Client(project(folder, 1_000)) as client, no_op_client(folder) as no_op:
        # In bursts, so that each server runs hot: single calls in turn would slow the baseline most.
        actions = calls(client) | {"no-op": lambda: no_op.call("nothing")}
        bursts = [{name: medians({name: act}, 18)[name] for name, act in actions.items()} for _ in range(11)]
    taken = {name: median(burst[name] for burst in bursts) for name in actions}
    baseline = taken.pop("no-op")
    for name, spent in taken.items():
        table.ratio(
            f"MCP {name} / no-op tool", spent, baseline, 3 if name in ("show", "ready", "query") else 6
        )


def scale(folder: Path, table: Table) -> None:
    roots = {cells: project(folder, cells) for cells in (1_000, 100_000)}
    with ExitStack() as stack:
        actions = {cells: calls(stack.enter_context(Client(root))) for cells, root in roots.items()}
        names = list(actions[1_000])
        taken = medians(
            {f"{name} {cells}": actions[cells][name] for name in names for cells in roots}, 150, 10
        )
    for name in names:
        table.ratio(
            f"{name} at 100,000 cells / at 1,000", taken[f"{name} 100000"], taken[f"{name} 1000"], 1.5
        )

    def sync_one_change(root: Path) -> None:
        with open_session(root) as session:
            hive_create(session, title())
            hive_sync(session)

    taken = medians(
        {"small": lambda: sync_one_change(roots[1_000]), "large": lambda: sync_one_change(roots[100_000])}, 11
    )
    table.ratio("one-change sync at 100,000 cells / at 1,000", taken["large"], taken["small"], 2)


def cold(folder: Path, table: Table) -> None:
    root = project(folder, 10_000)
    commands = {
        "bare": lambda: run(root, *BARE_PYTHON),
        "ready": lambda: run(root, SWARM, "hive", "ready"),
        "create": lambda: run(root, SWARM, "hive", "create", title()),
    }
    taken = medians(commands, 21)
    table.ratio("cold ready at 10,000 cells / python -c pass", taken["ready"], taken["bare"], 8)
    table.ratio("cold create and commit / python -c pass", taken["create"], taken["bare"], 16)


def _claim(root: Path, name: str, start: float, count: int) -> tuple[list[str], float]:
    with open_session(root, name) as session:
        hive_start(session)
        session.store.flush()  # loads the modules, which is no part of a sustained rate
        time.sleep(max(start - time.time(), 0))
        ids = [hive_start(session)["id"] for _ in range(count)]
    return ids, time.time()


def claims(folder: Path, table: Table) -> None:
    """The time includes each process's commit to the branch."""
    root, start = project(folder, 10_000), time.time() + 8
    with ProcessPoolExecutor(8) as pool:
        jobs = [pool.submit(_claim, root, f"agent-{number}", start, 200) for number in range(8)]
        results = [job.result() for job in jobs]
    ids = [id for found, _ in results for id in found]
    table.value(
        "claims by 8 processes", len(ids) / (max(end for _, end in results) - start), "a second", least=300
    )
    table.value("cells claimed twice", len(ids) - len(set(ids)), "cells", most=0)


# A child's peak starts from its parent's size, so a small process stands between us and the command.
_PEAK = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e3))
"""


def clone(folder: Path, table: Table) -> None:
    source = project(folder, 100_000)
    repo = Repo.find(source)
    journal = list(segments.read(repo, list(segments.difference(repo, "", refs.LOCAL).added.values())))

    def parse() -> None:
        for segment in journal:
            for line in segment.decode().splitlines():
                json.loads(line)

    run(source, SWARM, "hive", "ready")
    rounds = []
    for number in range(3):
        run(folder, "git", "clone", "-q", f"{source}.git", f"clone-{number}")
        said = run(folder / f"clone-{number}", sys.executable, "-c", _PEAK, SWARM, "hive", "ready")
        rounds.append((seconds(parse), *map(float, said.split())))
    parsing, taken, peak = map(median, zip(*rounds, strict=True))
    table.ratio("first command in a 100,000-cell clone / parsing", taken, parsing, 10)
    table.value("its peak memory", peak, "MB", most=300)


if __name__ == "__main__":
    run_parts(mcp, scale, cold, claims, clone)
