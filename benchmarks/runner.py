"""Whole runs of sleeping command workers against their ideal schedule."""

import heapq
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import SWARM, Table, make_repository, run, scratch
from swarm.planning.graph import remaining_paths


class Step(NamedTuple):
    seconds: int
    needs: tuple[int, ...] = ()


def ideal_seconds(steps: list[Step], workers: int) -> float:
    """The end of a longest-path-first schedule in which nothing but the sleeps takes time."""
    urgency = remaining_paths([step.needs for step in steps], [step.seconds for step in steps])
    waiting = sorted(range(len(steps)), key=lambda index: -urgency[index])
    running: list[tuple[int, int]] = []
    done: set[int] = set()
    now = 0
    while waiting or running:
        for index in [index for index in waiting if done.issuperset(steps[index].needs)][
            : workers - len(running)
        ]:
            waiting.remove(index)
            heapq.heappush(running, (now + steps[index].seconds, index))
        now, index = heapq.heappop(running)
        done.add(index)
    return now


def timed_run(root: Path, steps: list[Step], workers: int, gate: str = "true") -> tuple[float, float]:
    """The seconds that the whole command takes, and the coordinator's peak memory in MB."""
    subtasks = [
        {
            "title": f"Step {index}",
            "files": [f"out-{index}"],
            "dependencies": step.needs,
            "estimated_complexity": min(step.seconds, 5),
            "run": f"sleep {step.seconds}; echo {index} > out-{index}",
        }
        for index, step in enumerate(steps)
    ]
    plan = root.with_suffix(".json")
    plan.write_text(json.dumps({"epic": {"title": "Benchmark"}, "subtasks": subtasks}))
    command = [SWARM, "orchestrate", "swarm", "--plan", str(plan), f"--workers={workers}", f"--gate={gate}"]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    taken = time.perf_counter() - start
    summary = json.loads(run(root, SWARM, "orchestrate", "status", "--json"))
    if summary["status"] != "completed":
        raise RuntimeError(f"The run did not complete: {summary}")
    return taken, peak / 1e6


def large_repository(root: Path, files: int) -> Path:
    make_repository(root)
    for number in range(files):
        path = root / f"src/p{number % 20}/m{number % 400}/f{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line of file {number}\n" * 50)
    run(root, "git", "add", "-A")
    run(root, "git", "-c", "gc.auto=0", "commit", "-qm", "Files")
    run(root, "git", "gc", "-q")
    return root


def old_repository(root: Path, commits: int) -> Path:
    """Like a fresh clone, it has no commit graph to speed up walks of its history."""
    make_repository(root)
    stream = "".join(
        "commit refs/heads/old\n"
        f"committer Bench <bench@example.invalid> {1_500_000_000 + 60 * number} +0000\n"
        f"data <<END\nChange {number}\nEND\nM 644 inline f{number % 200}.txt\ndata <<END\n{number}\nEND\n"
        for number in range(commits)
    )
    run(root, "git", "fast-import", "--quiet", stdin=stream)
    run(root, "git", "reset", "-q", "--hard", "old")
    return root


def random_graph(count: int) -> list[Step]:
    chance = random.Random(1)
    return [
        Step(chance.randint(1, 5), tuple(chance.sample(range(index), min(index, chance.randint(0, 3)))))
        for index in range(count)
    ]


def large_runs(folder: Path, table: Table) -> None:
    steps = random_graph(200)
    ideal = ideal_seconds(steps, 20)
    taken, _ = timed_run(old_repository(folder / "old", 100_000), steps, 20)
    table.ratio("200 x 1-5 s on 20 workers, 100,000 commits", taken, ideal, 1.2)
    for files in (200, 20_000):
        root = large_repository(folder / f"files-{files}", files)
        taken, memory = timed_run(root, steps, 20)
        table.ratio(f"200 x 1-5 s on 20 workers, {files:,} files", taken, ideal, 1.2)
        table.value("  the coordinator's peak memory", memory, "MB", most=150)
    table.ratio("  again, with the workspaces that it left", timed_run(root, steps, 20)[0], ideal, 1.2)


def main() -> None:
    table = Table()
    with scratch() as folder:
        timed_run(make_repository(folder / "warm-up"), [Step(1)], 1)  # compiles the bytecode
        wide, chain = [Step(2)] * 16, [Step(1, (index - 1,) * (index > 0)) for index in range(5)]
        for name, steps, workers, gate, most in (
            ("16 x 2 s on 4 workers", wide, 4, 0, 1.15),
            ("a chain of 5 x 1 s", chain, 4, 0, 1.25),
            ("16 x 2 s on 8 workers, 2 s gate", wide, 8, 2, 1.5),
        ):
            root = make_repository(folder / f"run-{workers}-{len(steps)}")
            taken, _ = timed_run(root, steps, workers, f"sleep {gate}")
            table.ratio(name, taken, ideal_seconds(steps, workers) + gate, most)
        if "--quick" not in sys.argv:
            large_runs(folder, table)
    table.finish()


if __name__ == "__main__":
    main()
