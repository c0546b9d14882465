"""Killing runners at random. `python -m tests.swarm.crashes 200` does it many times."""

import os
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from hive.session import open_session
from hive.tools import children_of
from swarm.api.start import Request, create_run
from tests.support.project import Project
from tests.swarm.bench import Bench, step, wait_until

GATE = "! grep -rq wrong --include=[a-f] ."
# Appending shows a subtask that lands twice. The first line shows one that runs after it has merged.
WORK = 'echo {0} >> "$OUT/ran"; echo {0} >> {0}; sleep 0.05'
STEPS = [
    step("a", WORK.format("a"), ["a"]),
    step("b", WORK.format("b") + "; [ $SWARM_ATTEMPT != 1 ] || echo wrong >> b", ["b"]),
    step("c", WORK.format("c") + "; cat a >> c", ["c"], needs=[0]),
    step("d", WORK.format("d") + "; cat a b >> d", ["d"], needs=[0, 1]),
    step("e", WORK.format("e"), ["e"]),
    step("f", WORK.format("f") + "; cat c d e >> f", ["f"], needs=[2, 3, 4]),
]
EVENTS = "SELECT count(*) FROM run_events"
MERGED = "SELECT count(*) FROM run_tasks WHERE json_extract(state, '$.status') = 'merged'"


def wait_for_more(project, runner, count, more):
    with open_session(project.root) as session:
        db = session.store.db
        wanted = db.execute(count).fetchone()[0] + more
        wait_until(lambda: runner.poll() is not None or db.execute(count).fetchone()[0] >= wanted, 300)


def check_is_green(project, branch):
    """Wherever the branch has been. The reflog also has the places that it left between two kills."""
    if project.git("branch", "--list", branch):
        places = project.git("reflog", "--format=%H", branch).split()
        assert places
        for commit in places:
            assert "wrong" not in project.git("diff", "main", commit), commit


def crash_and_resume(bench, chance, kills, gate=GATE):
    """Run the plan, killing up to `kills` of its runners, and check the end.

    Returns how many subtasks had merged at each kill.
    """
    project = bench.project
    expected = project.git("rev-parse", f"{bench.run(*STEPS, gates=[gate])['branch']}^{{tree}}")
    with open_session(project.root) as session:
        create_run(session.store, Request(plan_file=bench.plan(*STEPS), gates=[gate]))
    killed, runs_when_merged = [], {}
    while len(killed) < kills and bench.status()["status"] != "completed":
        running = bench.start("resume")
        # By events first, so that the kills reach every part of a run on a slow machine too.
        # Each kill undoes the work under way, so few would come after a merge unless some waited for one.
        count, more = (MERGED, 1) if chance.random() < 0.3 else (EVENTS, chance.randint(1, 24))
        wait_for_more(project, running, count, more)
        try:
            running.wait(chance.uniform(0, 0.3))
        except subprocess.TimeoutExpired:
            kill = chance.choice([os.kill, os.killpg])  # alone, or with its git commands
            kill(running.pid, signal.SIGKILL)
        running.communicate()
        check_is_green(project, bench.status()["branch"])
        for subtask in bench.status()["subtasks"]:
            if subtask["status"] == "merged":
                runs_when_merged.setdefault(subtask["title"], bench.read("ran").count(subtask["title"]))
        if running.returncode == -signal.SIGKILL:
            killed.append(len(runs_when_merged))

    done = bench.resume()
    assert done["status"] == "completed", done
    assert project.git("rev-parse", f"{done['branch']}^{{tree}}") == expected
    check_is_green(project, done["branch"])
    assert project.git("rev-list", "--count", f"main..{done['branch']}") == str(len(STEPS))
    runs = Counter(bench.read("ran").split())
    assert len(runs) == len(STEPS), runs
    assert runs_when_merged.items() <= runs.items(), (runs_when_merged, runs, bench.story())
    assert len(project.git("worktree", "list").splitlines()) == 1
    with open_session(project.root) as session:
        assert {cell["status"] for cell in children_of(session.store, done["epic_id"])} == {"in_review"}
    return killed


def main(wanted):
    killed, runs = [], 0
    while len(killed) < wanted:
        with tempfile.TemporaryDirectory() as name:
            home, out = Path(name, "home"), Path(name, "out")  # the sandbox keeps workers out of a home
            for folder in (home, out):
                folder.mkdir()
            os.environ.update(
                dict.fromkeys(["HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"], str(home)), OUT=str(out)
            )
            (home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
            project = Project.create(Path(name, "project"))
            project.commit({"README.md": ""})
            gate = f"sleep 1.1; {GATE}" if runs % 2 else GATE  # slow gates run side by side
            killed += crash_and_resume(Bench(project, out), random.Random(runs), kills=20, gate=gate)
        runs += 1
        print(f"{len(killed)} kills in {runs} runs, each ending as an undisturbed one", flush=True)
    print("Kills by the number of merged subtasks:", dict(sorted(Counter(killed).items())))


if __name__ == "__main__":
    main(int(sys.argv[1]))
