"""python -m benchmarks.peers [--sizes TASKS...] [--rounds N] [--only PEER...]

Times are medians in milliseconds. "lead" is the best peer's time over ours: the goal is 2, and under 1 is a
loss. Every product keeps its defaults, so ours syncs each write to disk and a command commits it to git.
"""

import argparse
import os
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import product, repeat
from statistics import median

from benchmarks.harness import scratch
from benchmarks.hive import title, words
from benchmarks.peers import runs
from benchmarks.peers.place import Place, Task, Unavailable
from benchmarks.peers.products import PEERS, hiveswarm

US, GOAL = "Hiveswarm", 2
WARM_ROUNDS = 5  # over MCP, for each round of commands
ROWS = (
    *("create", "show", "list 20 open", "next ready", "search"),
    *("claim", "update", "close", "send", "inbox", "reserve", "release"),
)
FAILURES = (Unavailable, RuntimeError, OSError, ValueError, KeyError)


def new_task(number):
    return Task(number, f"{title()} key{number:06}x", words(25), closed=number % 2 == 0)


def reason(error):
    said = " ".join(str(error).split())
    return said if len(said) < 400 else f"{said[:150]} ... {said[-250:]}"


def timed(call, row, task):
    start = time.perf_counter()
    said = call(task)
    taken = time.perf_counter() - start
    if row in ("show", "search") and task.word not in said:
        raise RuntimeError(f"It did not find the task: {said}")
    return taken


def measure(products, tasks, surface, rows, rounds):
    """Seconds by row and product. In each round the products take turns at the life of another task."""
    times, failed = {row: defaultdict(list) for row in rows}, set()
    for number in range(rounds):
        task, fresh = next(tasks), new_task(900_000 + number)
        for (name, calls), row in product(products.items(), rows):
            if row not in calls[surface] or (row, name) in failed:
                continue
            try:
                times[row][name].append(timed(calls[surface][row], row, fresh if row == "create" else task))
            except FAILURES as error:
                if name == US:
                    raise
                failed.add((row, name))
                del times[row][name]
                print(f"{name}, {surface} {row}: failed: {reason(error)}")
    return {row: {name: median(taken) for name, taken in each.items()} for row, each in times.items()}


def compare(folder, size, rounds, peers):
    tasks, products = [new_task(number + 1) for number in range(size)], {}
    print(f"\n{size:,} tasks, half of them closed, and {size // 10:,} messages")
    with ExitStack() as stack:
        for name, prepare in ({US: hiveswarm} | peers).items():
            place = stack.enter_context(Place(folder / f"{name}-{size}", tasks))
            try:
                products[name] = prepare(place)
                print(f"{name} {place.version}", flush=True)
            except FAILURES as error:
                if name == US:
                    raise
                print(f"{name}: not timed: {reason(error)}", flush=True)
        unclosed = (task for task in reversed(tasks) if not task.closed)
        results = {
            "MCP": measure(products, unclosed, "MCP", ROWS, rounds * WARM_ROUNDS)
            | measure(products, repeat(tasks[0]), "MCP", ["start the server"], rounds),
            "command": measure(products, unclosed, "command", ROWS, rounds),
        }
    return sum(show(surface, rows, products) for surface, rows in results.items())


def compare_runs(folder):
    print(f"\nWhole runs of sleeping workers, {runs.WORKERS} at a time, until all the work is merged")
    rows = {row: {} for row in runs.PLANS}
    for (row, stages), (name, timed_run) in product(runs.PLANS.items(), runs.PRODUCTS.items()):
        try:
            rows[row][name] = timed_run(folder / f"{name}-run-{len(stages)}", stages)
        except FAILURES as error:
            if name == US:
                raise
            print(f"{name}, {row}: not timed: {reason(error)}", flush=True)
    return show("run", rows, runs.PRODUCTS)


def show(heading, rows, names):
    """Print a table, and return how many rows miss the goal."""
    missed = 0
    print(f"{heading:<20}{''.join(f'{name:>13}' for name in names)}{'lead':>9}")
    for row, taken in rows.items():
        cells = (f"{taken[name] * 1000:,.2f}" if name in taken else "-" for name in names)
        line = f"  {row:<18}{''.join(f'{cell:>13}' for cell in cells)}"
        if theirs := [spent for name, spent in taken.items() if name != US]:
            lead = min(theirs) / taken[US]
            missed += lead < GOAL
            line += f"{lead:>8.2f}x{'  LOSS' if lead < 1 else '  MISSED' if lead < GOAL else ''}"
        print(line, flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=(100, 1_000))
    parser.add_argument("--rounds", type=int, default=3, help="of each command")
    parser.add_argument("--only", nargs="+", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    if options.rounds < 1 or min(options.sizes) < 2 * options.rounds * (WARM_ROUNDS + 1):
        parser.error("Each round closes tasks. Give at least one round, and more tasks or fewer rounds.")
    with scratch() as folder:
        for key in os.environ.keys() - {"PATH", "HOME", "LANG", "GIT_CONFIG_NOSYSTEM"}:
            del os.environ[key]
        peers = {name: PEERS[name] for name in options.only}
        missed = sum(compare(folder, size, options.rounds, peers) for size in options.sizes)
        missed += compare_runs(folder) if "bernstein" in peers else 0
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
