import errno
import os
import resource
import signal

import pytest

from swarm.cluster.host import Host
from swarm.cluster.transfer import Transfer
from tests.cluster.helpers import REPORT_IN, attempts, first_worker, running, usage
from tests.support.project import PATIENCE
from tests.swarm.bench import is_alive, states, step, until_file, wait_until

NEVER_LOST = f"[cluster]\nlost_after = {2 * PATIENCE}"


def tree(bench, summary):
    return bench.project.git("rev-parse", f"{summary['branch']}^{{tree}}")


def test_a_host_killed_mid_attempt_costs_only_that_attempt_and_the_tree_is_a_local_runs(bench, cluster):
    hang_once = f'[ -e "$OUT/first" ] || {{ echo half > half; {REPORT_IN}; sleep 600; }}'
    plan = [
        step("One", "echo 1 > one; printf '\\0\\377' > binary; ln -s one link; chmod +x one"),
        step("Two", f"{hang_once}; cat one one > two", needs=[0]),
        step("Three", "git mv README.md 'read me.md'"),
        step("Sum", "cat one two > sum", needs=[1, 2]),
    ]
    assert cluster.listening() == {"127.0.0.1"}
    with running(bench, *plan, cluster=cluster.address, attempts=1, gates=["test ! -e half"]) as run:
        host, worker = first_worker(bench)
        cluster.kill(host)
        wait_until(lambda: not is_alive(worker))
        remote = run.result(PATIENCE)
    assert states(remote) == [("merged", 1)] * 4
    assert f"it was running on {host}, which is lost" in bench.story()
    assert tree(bench, remote) == tree(bench, bench.run(*plan, gates=["test ! -e half"]))


def test_gates_start_again_elsewhere_when_their_host_is_killed(bench, cluster):
    gate = f'test ! -e work || [ -e "$OUT/first" ] || {{ {REPORT_IN}; sleep 600; }}'
    with running(bench, step("Work", "touch work"), cluster=cluster.address, gates=[gate]) as run:
        host, _ = first_worker(bench)
        cluster.kill(host)
        assert states(run.result(PATIENCE)) == [("merged", 1)]
    assert f"The gates were running on {host}, and start again" in bench.story()


def test_a_silent_host_is_given_up_its_cost_is_counted_and_its_late_result_is_refused(
    bench, cluster, monkeypatch
):
    check_in, frozen = Host.check_in, set()

    def check_in_much_later(host):
        if host.name in frozen:
            host._polled_at -= 2 * PATIENCE
        check_in(host)

    monkeypatch.setattr(Host, "check_in", check_in_much_later)
    late = f'{REPORT_IN}; {usage(0.25)}; {until_file("thaw")}; echo late > answer; touch "$OUT/late"'
    again = f"{until_file('late')}; {until_file('go')}; {usage(0.5)}; echo fresh > answer"
    table = bench.script("bot", f'if [ -e "$OUT/first" ]; then {again}; else {late}; fi')
    for name in "ab":
        cluster.config(name, table)
    bench.config(NEVER_LOST)
    with running(bench, step("Answer"), cluster=cluster.address, agent="bot", attempts=1) as run:
        host, _ = first_worker(bench)
        wait_until(lambda: attempts(bench)[0].cost_usd)
        cluster.processes[host].send_signal(signal.SIGSTOP)
        try:
            frozen.add(host)
            wait_until(lambda: len(bench.prompts("worker")) == 2)
            frozen.clear()
            (bench.out / "thaw").touch()
            wait_until(lambda: (bench.out / "late").exists())
        finally:
            cluster.processes[host].send_signal(signal.SIGCONT)
        wait_until(lambda: f"Host {host} joined" in bench.story())
        (bench.out / "go").touch()
        summary = run.result(PATIENCE)
    assert (states(summary), summary["cost_usd"]) == ([("merged", 1)], 0.75)
    assert bench.show(summary, "answer") == "fresh"
    assert "The $0.25 that it had spent is counted" in bench.story()
    assert [attempt.ending for attempt in attempts(bench)] == ["lost", "merged"]


def test_a_killed_coordinator_leaves_no_survivor_and_resume_goes_on_from_the_work_so_far(bench, cluster):
    stubborn = f"echo half > half; sh -c 'trap \"\" TERM; {REPORT_IN}; while :; do sleep 1; done'"
    table = bench.script("bot", f'if [ -e "$OUT/first" ]; then echo rest > rest; else {stubborn}; fi')
    for name in "ab":
        cluster.config(name, table)
    bench.config(NEVER_LOST)  # so the host cannot have stopped the worker for our silence
    plan = bench.plan(step("Work"))
    process = bench.start("ultrawork", "--plan", plan, "--agent", "bot", "--cluster", cluster.address)
    _, worker = first_worker(bench)
    process.kill()
    wait_until(lambda: not is_alive(worker))
    summary = bench.resume()
    assert states(summary) == [("merged", 1)]
    assert bench.files(summary) == ["README.md", "half", "rest"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="cannot limit another process's files here")
def test_a_host_that_cannot_write_is_named_and_resume_goes_on(bench, cluster):
    bench.project.commit({"large": os.urandom(1_000_000).hex()})
    pids, (_, hard) = (
        [cluster.processes[name].pid for name in "ab"],
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    try:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (500_000, hard))
        summary = bench.run(step("Work", "touch a"), cluster=cluster.address)
    finally:
        for pid in pids:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (hard, hard))
    assert summary["status"] == "failed" and "Lost host" not in bench.story()
    assert summary["reason"].startswith("On host ") and "free disk space" in summary["reason"]
    assert not list(cluster.folder.rglob("runs/*/*.pack"))
    assert states(bench.resume()) == [("merged", 1)]


def test_a_full_disk_on_the_coordinator_blames_no_host_and_loses_no_work(bench, cluster, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cluster.config("a", bench.script("bot", "echo more >> work"))
    bench.project.commit({"unsent": os.urandom(8).hex()})
    with monkeypatch.context() as patch:
        patch.setattr(Transfer, "pack", full)
        summary = bench.run(step("Work"), pattern="ultrawork", cluster=cluster.address, agent="bot")
    assert "No space left" in summary["reason"] and "Lost host" not in bench.story()
    with monkeypatch.context() as patch:
        patch.setattr(Transfer, "receive", full)
        assert "No space left" in bench.resume()["reason"]
    assert "keeps the work that it has" in bench.story()
    assert bench.show(bench.resume(), "work") == "more\nmore"
