"""Stopping, killing and resuming."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from swarm import descendants, processes
from tests.support.clock import time_passes_only_while
from tests.support.project import PATIENCE
from tests.swarm.bench import is_alive, states, step, until_file, until_merged, wait_until
from tests.swarm.crashes import crash_and_resume

STUBBORN = """import os, signal, time
os.setsid(); signal.signal(15, signal.SIG_IGN); print(os.getpid(), flush=True); time.sleep(300)"""
UNFINISHED = f"""
    [ -e "$OUT/again" ] && touch a && exit
    echo 1 > committed; git add -A; git commit -qm "Own commit"; echo 2 > untracked
    {sys.executable} -c '{STUBBORN}' > "$OUT/pid" &
    sleep 300"""


def assert_recoverable(project, ref):
    assert project.git("ls-tree", "--name-only", ref).split() == ["README.md", "committed", "untracked"]
    assert "Own commit" in project.git("log", "--format=%s", ref)


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "kill then cancel", "kill"])
def test_a_stopped_run_loses_nothing_leaves_no_process_and_resumes(bench, project, how):
    running = bench.start("swarm", "--plan", bench.plan(step("a", UNFINISHED)))
    pid = int(wait_until(lambda: bench.read("pid")))
    assert bench.status()["status"] == "running"
    assert bench.command("resume", code=1)["error"]["code"] == "conflict"

    if how == "ctrl-c":
        os.killpg(running.pid, signal.SIGINT)
        stopped = json.loads(running.communicate(timeout=PATIENCE)[0])
    if "kill" in how:
        running.kill()
        running.wait()
        assert bench.status()["status"] == "interrupted"
    if "cancel" in how:
        stopped = bench.command("cancel")
    if how != "kill":
        assert stopped["status"] == ("interrupted" if how == "ctrl-c" else "cancelled")
        assert running.wait(PATIENCE) != 0
        assert not is_alive(pid)
        assert_recoverable(project, stopped["subtasks"][0]["saved"])
        assert "git switch" in stopped["next"]

    (bench.out / "again").touch()
    assert states(bench.resume()) == [("merged", 1)]
    assert not is_alive(pid)
    assert_recoverable(
        project, project.git("for-each-ref", "--format=%(refname)", "refs/swarm-work").split()[0]
    )


def test_a_frozen_worker_is_replaced_and_its_result_never_lands(bench, monkeypatch):
    time_passes_only_while(monkeypatch, processes, bench.is_hanging)
    work = 'echo $SWARM_ATTEMPT > a; [ $SWARM_ATTEMPT = 2 ] || { echo $$ > "$OUT/pid"; kill -STOP $$; }'
    done = bench.run(step("a", work), timeout=3)
    assert (states(done), bench.show(done, "a")) == ([("merged", 2)], "2")
    assert not is_alive(int(bench.read("pid")))


def test_an_agent_keeps_its_work_across_a_kill(bench):
    bench.agent(f'if [ -e half ]; then touch rest; else touch half "$OUT/up"; {until_file("never")}; fi')
    running = bench.start("swarm", "--plan", bench.plan(step("a")))
    wait_until((bench.out / "up").exists)
    running.kill()
    running.wait()
    assert bench.files(bench.resume()) == ["README.md", "half", "rest"]


def test_conflict_markers_do_not_land_after_a_kill(bench, project):
    project.commit({"line": "start\n"})
    bench.agent(f"""if [ $SWARM_ATTEMPT = 1 ]; then {until_merged("done")}; echo mine > line
        elif [ ! -e "$OUT/up" ]; then touch "$OUT/up"; {until_file("never")}; fi""")
    running = bench.start(
        "swarm", "--plan", bench.plan(step("script", "echo theirs > line; touch done"), step("agent"))
    )
    wait_until((bench.out / "up").exists)
    running.kill()
    running.wait()
    done = bench.resume()
    assert bench.show(done, "line") == "theirs"
    assert "Conflict markers remain" in done["subtasks"][1]["error"]


def test_a_run_killed_at_random_moments_ends_as_an_undisturbed_one(bench):
    assert crash_and_resume(bench, random.Random(7), kills=6)


def test_resuming_a_completed_run_tells_nothing_again_and_keeps_later_commits(bench, project):
    done, story = bench.run(step("a", "touch a")), bench.story()
    later = project.git("commit-tree", "-p", done["branch"], "-m", "Mine", f"{done['branch']}^{{tree}}")
    project.git("branch", "-f", done["branch"], later)
    assert (bench.command("resume"), bench.story()) == (done, story)
    assert project.git("rev-parse", done["branch"]) == later


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs Linux's prlimit")
@pytest.mark.parametrize("how", ["timeout", "kill then cancel"])
def test_a_daemon_that_clears_its_environment_is_ended_too(bench, how, monkeypatch):
    daemon = f"""(env -i {sys.executable} -c '{STUBBORN}' > "$OUT/pid" &); sleep 300"""
    with subprocess.Popen(["sleep", "300"], env={}, start_new_session=True) as bystander:
        try:
            if how == "timeout":
                time_passes_only_while(monkeypatch, processes, bench.is_hanging)
                assert states(bench.run(step("a", daemon), timeout=3, attempts=1)) == [("failed", 1)]
            else:
                running = bench.start("swarm", "--plan", bench.plan(step("a", daemon)))
                wait_until(bench.is_hanging)
                running.kill()
                running.wait()
                bench.command("cancel")
            assert (is_alive(bench.read("pid")), bystander.poll()) == (False, None)
        finally:
            bystander.kill()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux has the limit")
def test_commands_start_unwrapped_where_a_sandbox_forbids_setting_the_limit(monkeypatch):
    def read_only(self, resource, limits=None):
        if limits:
            raise psutil.AccessDenied
        return psutil.RLIM_INFINITY, psutil.RLIM_INFINITY

    monkeypatch.setattr(psutil.Process, "rlimit", read_only)
    monkeypatch.setattr(descendants, "_prlimit", descendants._prlimit.__wrapped__)
    assert descendants.marked(["true"], "r-1/1")[0] == ["true"]
