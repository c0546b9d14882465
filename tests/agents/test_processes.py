import signal
import subprocess
import sys
import threading

import pytest

from hive.secrets import Secrets
from swarm import descendants, processes
from swarm.descendants import MARKS
from swarm.processes import own_command, reap, run_process
from swarm.sandbox import UNCONFINED
from tests.support.project import PATIENCE
from tests.support.sandboxes import BACKENDS, use_backend
from tests.swarm.bench import is_alive

# Leaves a child that has its own session, ignores SIGTERM and holds the pipe, and prints that child's pid.
STUBBORN = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
env = {"PATH": os.environ["PATH"]} if "bare" in sys.argv else None
print(subprocess.Popen(["sleep", "300"], start_new_session=True, env=env).pid, flush=True)
time.sleep(float(sys.argv[1]))
"""


@pytest.fixture(params=[None, *BACKENDS])
def sandbox(request, monkeypatch, project, tmp_path):
    if request.param is None:
        return UNCONFINED
    return use_backend(request.param, monkeypatch, project, tmp_path / "state")


@pytest.fixture
def run(tmp_path, sandbox):
    def call(argv, **options):
        usual = {
            "env": {},
            "owner": "test/1",
            "seconds": PATIENCE,
            "stop": threading.Event(),
            "sandbox": sandbox,
        }
        argv = ["sh", "-c", argv] if isinstance(argv, str) else argv
        return run_process(argv, cwd=tmp_path, log=tmp_path / "log", **usual | options)

    return call


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "300"]) as process:
        yield process
        process.kill()


def test_output_reaches_the_log_the_tail_and_the_listener(run, tmp_path):
    lines = []
    script = "cat; echo $PWD $WORD >&2; printf 'last\\377'; exit 3"
    done = run(script, stdin="fírst\r\n", env={"WORD": "hi"}, on_line=lines.append)
    assert (done.ending, done.code) == ("exited", 3)
    assert lines == ["fírst", f"{tmp_path} hi", "last\ufffd"]
    assert (tmp_path / "log").read_bytes().decode(errors="replace") == done.tail


def test_a_long_input_that_is_never_read_blocks_nothing(run):
    assert run("true", stdin="x" * 1_000_000).code == 0


@pytest.mark.parametrize("prlimit", [True, False])
def test_a_program_that_cannot_start_is_an_exit_not_an_exception(run, tmp_path, monkeypatch, prlimit):
    if not prlimit:
        monkeypatch.setattr(descendants, "_prlimit", lambda: None)
    (tmp_path / "text").touch()
    for program, code in (("no-such-program", 127), ("./text", 126)):
        done = run([program])
        assert done.code == code and done.tail.startswith(f"Could not start {program}")


def test_an_interrupted_program_gets_its_last_words(run):
    stop = threading.Event()
    script = (
        "try: print(flush=True); __import__('time').sleep(300)\nexcept BaseException: print('bye'); exit(7)"
    )
    done = run([sys.executable, "-c", script], stop=stop, on_line=lambda _: stop.set(), interrupt=True)
    assert done == ("cancelled", 7, "\nbye\n")


@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP", "SIGQUIT"])
def test_a_signal_that_the_runner_ignores_still_reaches_its_programs(run, name):
    """`nohup`, and `&` in a script, start the runner so."""
    before = signal.signal(signal.Signals[name], signal.SIG_IGN)
    try:
        done = run(f"ulimit -c 0; kill -{name[3:]} $$; echo ignored")
    finally:
        signal.signal(signal.Signals[name], before)
    assert done.code and "ignored" not in done.tail


def test_death_by_a_signal_is_a_failure(run):
    assert run("kill -KILL $$").code in (-9, 128 + 9)


def test_a_flood_is_bounded_and_its_end_is_kept(run, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "MAX_LOG_BYTES", 10_000)
    done = run("yes | head -c 1000000; echo the end")
    log = (tmp_path / "log").read_text()
    assert len(log) < 20_000 and log.endswith("the end\n")
    assert len(done.tail) <= processes.TAIL_BYTES and done.tail.endswith("the end\n")


def test_time_is_limited(run):
    assert run("sleep 300", seconds=0.1).ending == "timeout"


def test_nothing_survives_a_normal_exit(run, bystander):
    done = run([sys.executable, "-c", STUBBORN, "0"])
    assert done.ending == "exited" and not is_alive(done.tail)
    assert bystander.poll() is None


@pytest.mark.parametrize("environment", ["inherited", "bare"])
def test_nothing_survives_a_cancel(run, bystander, environment):
    stop = threading.Event()
    done = run([sys.executable, "-c", STUBBORN, "300", environment], stop=stop, on_line=lambda _: stop.set())
    assert done.ending == "cancelled" and not is_alive(done.tail)
    assert bystander.poll() is None


def test_reap_ends_what_a_killed_runner_left_even_under_a_nested_mark(tmp_path, bystander, sandbox):
    run_id = f"r-{bystander.pid}"
    runner = f"""
import pathlib, sys, threading
from pathlib import PosixPath
from swarm.processes import run_process
from swarm.sandbox import Sandbox
run_process([sys.executable, "-c", {STUBBORN!r}, "300"], cwd=pathlib.Path(), env={{}}, owner="inner/1",
    log=pathlib.Path("log"), seconds={PATIENCE}, stop=threading.Event(),
    on_line=lambda pid: print(pid, flush=True), sandbox={sandbox!r})
"""
    env = processes.environment({MARKS: f"{run_id}/30/1"})
    with subprocess.Popen([sys.executable, "-c", runner], cwd=tmp_path, env=env, stdout=-1) as killed:
        pid = killed.stdout.readline()
        killed.kill()
    assert reap(f"{run_id}/3") == 0 and is_alive(pid)
    assert reap(run_id) == (3 if sandbox.backend == "bubblewrap" else 2) and not is_alive(pid)
    assert bystander.poll() is None


def test_own_command_ignores_a_module_of_our_name_in_the_folder(run, tmp_path):
    (tmp_path / "hiveswarm.py").write_text("raise SystemExit(9)")
    assert run([*own_command(), "--version"]).code == 0


def test_a_secret_is_masked_although_it_comes_in_pieces(run, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_CHUNK", 3)
    lines, secrets = [], Secrets({"quinceLantern": "a test"})
    ended = run("printf 'a quinceLantern b\nquinceLantern quince'", on_line=lines.append, secrets=secrets)
    assert lines == ["a [redacted] b", "[redacted] quince"]
    assert (tmp_path / "log").read_text() == ended.tail == "\n".join(lines)
    assert (tmp_path / "log").stat().st_mode & 0o777 == 0o600
