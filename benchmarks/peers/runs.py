"""Whole runs, beside the one peer that has a runner. Both get the same plan and a worker that only sleeps."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import make_repository
from benchmarks.peers.place import Place, Unavailable, free_port, program
from benchmarks.runner import Step, timed_run

# bernstein starts at most two agents in ten seconds, so a wider or quicker plan would time only that limit.
WORKERS, SECONDS, MAX_SECONDS = 4, 10, 240
# How many subtasks each stage has. A stage waits for the one before.
PLANS = {f"8 x {SECONDS} s": [8], f"chain of 5 x {SECONDS} s": [1] * 5}

# It does what the prompt asks. It reports with curl, which spares bernstein the start of its own command.
AGENT = rf"""#!/bin/sh
tasks=$(printf '%s\n' "$@" | sed -n 's/.*task complete \([0-9a-f]*\) .*Write \(out-[0-9]*\).*/\1:\2/p')
for task in $tasks; do sleep {SECONDS}; echo done > "${{task#*:}}"; done
git add out-*; git commit -qm Done
for task in $tasks; do
    curl -s "$BERNSTEIN_SERVER_URL/tasks/${{task%:*}}/complete" -d '{{"result_summary": "Done"}}' \
        -H "Authorization: Bearer $BERNSTEIN_AUTH_TOKEN" -H "Content-Type: application/json"
done
"""


def _numbered(stages: list[int]) -> list[range]:
    return [range(sum(stages[:index]), sum(stages[: index + 1])) for index in range(len(stages))]


def hiveswarm(home: Path, stages: list[int]) -> float:
    numbers = _numbered(stages)
    steps = [
        Step(SECONDS, tuple(before))
        for before, now in zip([(), *numbers], numbers, strict=False)
        for _ in now
    ]
    return timed_run(make_repository(home), steps, WORKERS)[0]


def bernstein(home: Path, stages: list[int]) -> float:
    """Timed to its last merge, so its wind-down is left out."""
    command = program("bernstein")
    with Place(home, []) as place:
        (home / "bin").mkdir()
        for name in ("generic", "generic-cli"):  # it looks for the first, and runs the second
            (home / "bin" / name).write_text(AGENT)
            (home / "bin" / name).chmod(0o755)
        place.env["PATH"] = f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}"
        place.run("git", "switch", "-qc", "work")  # it will not merge into the default branch
        (place.root / ".sdd/runtime").mkdir(parents=True)
        (place.root / ".sdd/runtime/run_config.json").write_text('{"merge_strategy": "direct"}')  # no PRs
        (home / "plan.yaml").write_text(json.dumps(_bernstein_plan(stages)))
        options = ["--cli=generic", "--model=none", "--auto-approve", f"--port={free_port()}", "--wait"]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        start = time.perf_counter()
        runner = subprocess.Popen(
            [command, "run", home / "plan.yaml", *options],
            cwd=place.root,
            env=os.environ | place.env,
            **quiet,
        )
        place.enter_context(runner)
        started = {psutil.Process(runner.pid)}
        place.callback(_end, started)
        while (merged := place.run("git", "ls-tree", "--name-only", "work").count("out-")) < sum(stages):
            if time.perf_counter() - start > MAX_SECONDS:
                raise Unavailable(f"it had merged {merged} of {sum(stages)} after {MAX_SECONDS} s")
            started |= _with_descendants({process for process in started if process.is_running()})
            time.sleep(0.5)
        return time.perf_counter() - start


def _bernstein_plan(stages: list[int]) -> dict[str, object]:
    return {
        "name": "Benchmark",
        "max_agents": WORKERS,
        "stages": [
            {
                "name": f"stage-{index}",
                "depends_on": [f"stage-{index - 1}"] * (index > 0),
                "steps": [{"title": f"Write out-{number}", "files": [f"out-{number}"]} for number in numbers],
            }
            for index, numbers in enumerate(_numbered(stages))
        ],
    }


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    found = set(processes)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found.update(process.children(recursive=True))
    return found


def _end(started: set[psutil.Process]) -> None:
    """Its servers outlive it and restart one another, so all are stopped before any is killed."""
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for process in _with_descendants(started):
            with suppress(psutil.NoSuchProcess):
                action(process)


PRODUCTS = {"Hiveswarm": hiveswarm, "bernstein": bernstein}
