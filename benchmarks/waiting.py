"""Runs with slow gates, shared files, failures and reviews, against the critical path and one gate."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from benchmarks.harness import SWARM, Table, make_repository, run, scratch, seconds

SHARED = {"CHANGELOG.md": "# Changes\n\n- Start.\n", "exports.txt": "start\n"}
# It names what is wrong, as a real check does. A change to any other file passes.
NOTHING_BROKEN = "! grep -rl --include='out-*' broken ."


def subtask(index: int, command: str | None, needs: tuple[int, ...] = (), **more: Any) -> dict[str, Any]:
    return {"title": f"Step {index}", "files": [f"out-{index}"], "dependencies": needs, "run": command} | more


def plan_of(subtasks: list[dict[str, Any]]) -> str:
    return json.dumps({"epic": {"title": "Benchmark"}, "subtasks": subtasks})


def timed(root: Path, *arguments: str, attempts: int) -> float:
    """The seconds that the whole command takes. The run must be verified, with no attempt wasted."""
    make_repository(root)
    for name, text in SHARED.items():
        (root / name).write_text(text)
    run(root, "git", "add", "-A")
    run(root, "git", "commit", "-qm", "Files")
    taken = seconds(lambda: run(root, SWARM, "orchestrate", "swarm", *arguments))
    summary = json.loads(run(root, SWARM, "orchestrate", "status", "--json"))
    if (
        summary["verification"] != "verified"
        or sum(each["attempts"] for each in summary["subtasks"]) != attempts
    ):
        raise RuntimeError(f"The run did not go as it should: {summary}")
    return taken


def timed_plan(
    root: Path, subtasks: list[dict[str, Any]], workers: int, gate: str, retries: int = 0
) -> float:
    root.with_suffix(".json").write_text(plan_of(subtasks))
    options = f"--plan={root.with_suffix('.json')}", f"--workers={workers}", f"--gate={gate}"
    return timed(root, *options, attempts=len(subtasks) + retries)


def chain(root: Path) -> float:
    steps = [subtask(at, f"sleep 3; touch out-{at}", (at - 1,) * (at > 0)) for at in range(6)]
    return timed_plan(root, steps, 4, "sleep 3")


def shared_files(root: Path) -> float:
    command = "sleep 4; touch out-{0}; echo '- Step {0}.' >> CHANGELOG.md; echo step_{0} >> exports.txt"
    steps = [subtask(at, command.format(at), shared=list(SHARED)) for at in range(6)]
    return timed_plan(root, steps, 6, "sleep 2")


def failures(root: Path, workers: int) -> float:
    """The third and the ninth subtask break the gate at their first attempt."""
    first_is_broken = "sleep 3; if [ $SWARM_ATTEMPT = 1 ]; then echo broken; fi > out-{0}"
    steps = [
        subtask(at, (first_is_broken if at in (2, 8) else "sleep 3; touch out-{0}").format(at))
        for at in range(12)
    ]
    return timed_plan(root, steps, workers, f"sleep 3; {NOTHING_BROKEN}", retries=2)


def whole_swarm(root: Path) -> float:
    plan = plan_of([subtask(at, None, (0,) * (at > 0), description="Make its file.") for at in range(4)])
    reading = json.dumps({"findings": [], "criteria": [{"index": 0, "verdict": "met", "evidence": "Seen."}]})
    script = f"""cat > /dev/null
        case $SWARM_ROLE in
        planner) sleep 3; echo {shlex.quote(plan)};;
        worker) sleep 4; seq 200 > "out-${{SWARM_TITLE#Step }}"
            echo '{{"status": "done", "summary": "Made."}}';;
        *) sleep 3; echo {shlex.quote(reading)};;
        esac"""  # 800 lines in all, so that the review and the verification are a turn each
    config = Path(os.environ["HOME"], ".config", "hiveswarm", "swarm.toml")
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f"[agents.sleeper]\ncommand = {json.dumps(['sh', '-c', script])}\n")
    return timed(root, "Make four files", "--agent=sleeper", "--gate=sleep 3", attempts=4)


def main() -> None:
    table = Table()
    with scratch() as folder:
        timed_plan(folder / "warm-up", [subtask(0, "touch out-0")], 1, "true")  # compiles the bytecode
        table.ratio("a chain of 6 x 3 s, 3 s gate", chain(folder / "chain"), 21, 1.15)
        table.ratio("6 x 4 s on two shared files, 2 s gate", shared_files(folder / "shared"), 6, 1.4)
        for workers in (4, 6, 12):
            taken = failures(folder / f"failures-{workers}", workers)
            table.ratio(f"12 x 3 s, 2 fail once, 3 s gate, {workers} workers", taken, 12, 1.75)
        table.ratio("a whole swarm", whole_swarm(folder / "swarm"), 14, 1.2)
    table.finish()


if __name__ == "__main__":
    main()
