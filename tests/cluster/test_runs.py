import json
import random
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.errors import Refusal
from hive.repo import Repo
from hive.session import open_session
from swarm.api.control import swarm_cancel
from swarm.api.inspection import find_log
from swarm.api.steering import swarm_answer, swarm_submit
from swarm.cluster import transfer
from swarm.gateway.turn_tokens import TurnTokens
from swarm.workspace.pool import Pool
from tests.cluster.helpers import REPORT_IN, attempts, first_worker, running
from tests.support.leaks import places_holding
from tests.support.programs import unavailable
from tests.support.project import PATIENCE, SWARM
from tests.swarm.bench import is_alive, states, step, until_file, wait_until


def test_logs_and_actions_arrive_while_it_works_and_cancel_brings_its_work_back(bench, cluster):
    table = bench.script("bot", f"echo half > half; echo 'reading the schema' >&2; {REPORT_IN}; sleep 600")
    cluster.config("b", table)
    with running(bench, step("Work"), cluster=cluster.address, agent="bot") as run:
        host, worker = first_worker(bench)
        wait_until(lambda: attempts(bench)[0].action == "reading the schema")
        with open_session(bench.project.root) as session:
            log = find_log(session.store, None)[2]
            assert log.read_text() == "[on b]\nreading the schema\n"
            swarm_cancel(session)
        summary = run.result(PATIENCE)
    assert (host, summary["status"], is_alive(worker)) == ("b", "cancelled", False)
    assert log.read_text().count("reading the schema") == 1
    assert bench.project.git("show", f"{summary['subtasks'][0]['saved']}:half") == "half"
    assert not list(cluster.home("b").rglob(f"{summary['run']}-*"))


def test_an_attempt_times_out(bench, cluster):
    summary = bench.run(step("Slow", "sleep 600"), cluster=cluster.address, attempts=1, timeout=1)
    assert states(summary) == [("failed", 1)]
    assert "ran out of time" in summary["subtasks"][0]["error"]


def test_gates_run_on_a_host(bench, cluster):
    gate = 'echo "gate on $HOST"; test ! -e bad'
    steps = step("Bad", "touch bad"), step("Good", "touch good")
    summary = bench.run(*steps, cluster=cluster.address, attempts=1, gates=[gate])
    assert states(summary) == [("failed", 1), ("merged", 1)]
    assert any(f"gate on {host}" in summary["subtasks"][0]["error"] for host in "ab")
    with open_session(bench.project.root) as session:
        assert "\ngate on " in find_log(session.store, "gates")[2].read_text()


def test_on_a_host_tests_are_compared_one_by_one_and_work_is_sandboxed(bench, cluster):
    tests = "import os, unittest\nclass T(unittest.TestCase):\n    def test_old(self): self.fail()\n"
    tests += "    def test_tidy(self): self.assertFalse(os.path.exists('mess'))\n"
    config = f'gates = ["{sys.executable} -m unittest"]\n[sandbox]\nwrite = ["~/allowed"]\n'
    bench.project.commit({"test_it.py": tests, "swarm.toml": config})
    steps = step("Mess", "touch mess"), step("Stray", "touch ~/stray; touch ~/allowed/file done")
    done = bench.run(*steps, cluster=cluster.address, attempts=1)
    assert states(done) == [("failed", 1), ("merged", 1)]
    assert "test_tidy" in done["subtasks"][0]["error"] and "test_old" not in done["subtasks"][0]["error"]
    assert [name.endswith("test_old") for name in done["evidence"]["old_failures"]] == [True]
    if "without a sandbox" in bench.story():
        unavailable("no sandbox works here")
    assert list(cluster.folder.glob("*/allowed/file")) and not list(cluster.folder.glob("*/stray"))


def test_a_host_masks_its_own_secrets_before_they_leave_it(bench, cluster, tmp_path):
    bench.project.commit({".gitignore": ".env\n"})
    own = bench.project.clone(tmp_path / "own")
    own.write({".env": "DB_PASSWORD=quinceLantern\n"})
    worker = f'cat .env; {SWARM} memory store "Saw $(cat .env)"; cp .env a'
    cluster.config("a", f'{bench.script("bot", worker)}[cluster]\ncheckouts = ["{own.root}"]')
    done = bench.run(step("Look"), pattern="ultrawork", cluster=cluster.address, attempts=1)
    assert "DB_PASSWORD in .env" in done["subtasks"][0]["error"]
    assert "Saw DB_PASSWORD=[redacted]" in bench.project.swarm("memory", "list").stdout
    assert places_holding("quinceLantern", bench.project) == [] and not (own.root / ".git/hive").exists()


def test_secrets_stay_where_they_are_and_a_host_supplies_its_own(bench, cluster, tmp_path):
    bench.project.commit({".gitignore": ".env\n"})
    own = bench.project.clone(tmp_path / "own")
    own.write({".env": "the host's env"})
    bench.project.write({".env": "SECRET-OF-MINE"})
    bench.config('[agents.bot]\ncommand = ["bot", "SECRET-OF-MINE"]\nenv = {KEY = "SECRET-OF-MINE"}')
    table = bench.script("bot", 'env > "$OUT/env"; echo "$KEY, $(cat .env)" > "$OUT/seen"; touch a')
    cluster.config("a", f'{table}env = {{KEY = "the host\'s key"}}\n[cluster]\ncheckouts = ["{own.root}"]')
    bench.run(step("Look"), pattern="ultrawork", cluster=cluster.address)
    assert bench.read("seen") == "the host's key, the host's env\n"
    assert "SECRET-OF" not in bench.read("env") and "hsw_" not in bench.read("env")


def test_only_new_objects_move_even_from_a_shallow_clone(bench, cluster, tmp_path, monkeypatch):
    bench.project.commit({"large": random.Random(1).randbytes(400_000).hex()})
    bench.project = bench.project.clone(tmp_path / "shallow", "--depth", "1")
    sizes, pack = [], transfer.Transfer.pack

    def measured(*arguments):
        part = pack(*arguments)
        sizes.append(part.pack.size)
        return part

    monkeypatch.setattr(transfer, "PART_BYTES", 100_000)
    monkeypatch.setattr(transfer.Transfer, "pack", measured)
    steps = [step(f"Part {n}", f"wc -c < large > part{n}") for n in range(4)]
    assert bench.run(*steps, cluster=cluster.address)["status"] == "completed"
    assert [size > 400_000 for size in sizes] == [True, True]  # once for each host
    bench.project.commit({"small": "new"})
    large = "head -c 9000000 /dev/urandom > large; git hash-object large > more"  # comes back in two parts
    summary = bench.run(step("More", f"cat small > seen; {large}"), cluster=cluster.address)
    assert bench.show(summary, "seen") == "new"
    assert bench.show(summary, "more") == bench.project.git("rev-parse", f"{summary['branch']}:large")
    assert len(sizes) == 3 and sizes[-1] < 1_000


def test_a_remote_worker_calls_the_coordinator_with_a_token_that_ends_with_its_attempt(bench, cluster):
    def hook(kind, tool):
        event = {"hook_event_name": kind, "tool_name": tool, "tool_input": {"file_path": "theirs"}}
        return f'echo {shlex.quote(json.dumps(event))} | swarm hook claude > "$OUT/{kind}"'

    bench.project.call("swarmmail_reserve", paths=["theirs"], agent_name="neighbour")
    work = [
        'swarm mail reserve "$PWD/extra" --as neighbour',
        'swarm call swarmmail_reserve \'{"paths": ["theirs"]}\' > "$OUT/refused"',
        'cp "$SWARM_COORDINATOR" "$OUT/line"',
        REPORT_IN,
        until_file("go"),
        hook("PreToolUse", "Write"),
        hook("PostToolUse", "Read"),
        "touch own extra",
    ]
    with running(bench, step("Work", "; ".join(work), ["own"]), cluster=cluster.address, attempts=1) as run:
        first_worker(bench)
        token, name = json.loads(bench.read("line"))["token"], attempts(bench)[0].worker
        with open_session(bench.project.root) as session:
            tokens = TurnTokens(session.store.repo.state_dir / "runs" / name.partition(".")[0] / "gateway")
            assert tokens.bearer_of(token) == (name, "worker")
            bench.project.call("swarmmail_send", to=[name], subject="Mind the gap", body="Please")
            (bench.out / "go").touch()
            summary = run.result(PATIENCE)
            assert tokens.bearer_of(token) is None
    assert bench.files(summary) == ["README.md", "extra", "own"]  # in scope, since it reserved it
    assert json.loads(bench.read("refused"))["error"]["code"] == "conflict"
    assert '"deny"' in bench.read("PreToolUse") and "neighbour" in bench.read("PreToolUse")
    assert "Mind the gap" in bench.read("PostToolUse")


def test_a_person_takes_over_a_blocked_subtask_on_the_coordinator(bench, cluster):
    cluster.config("a", bench.script("bot", """echo start > file; echo '{"status": "blocked"}'"""))
    summary = bench.run(step("Work"), pattern="ultrawork", cluster=cluster.address, agent="bot")
    assert summary["status"] == "blocked"
    with (Pool.of(Repo.find(bench.project.root)).tree_of(summary["run"], 1) / "file").open("a") as file:
        file.write("finish\n")
    with open_session(bench.project.root) as session:
        swarm_submit(session, summary["subtasks"][0]["id"])
    assert bench.show(bench.resume(), "file") == "start\nfinish"


def test_a_persons_edits_outlive_the_host_that_they_were_sent_to(bench, cluster):
    blocked = """echo start > file; touch "$OUT/asked"; echo '{"status": "blocked"}'"""
    go_on = f'[ -e "$OUT/first" ] || {{ {REPORT_IN}; sleep 600; }}; touch rest'
    table = bench.script("bot", f'if [ -e "$OUT/asked" ]; then {go_on}; else {blocked}; fi')
    for name in "ab":
        cluster.config(name, table)
    summary = bench.run(step("Work"), pattern="ultrawork", cluster=cluster.address, agent="bot")
    (Pool.of(Repo.find(bench.project.root)).tree_of(summary["run"], 1) / "file").write_text("by hand")
    with open_session(bench.project.root) as session:
        swarm_answer(session, summary["subtasks"][0]["id"], "See my edit")
    with ThreadPoolExecutor(1) as pool:
        resumed = pool.submit(bench.resume)
        cluster.kill(first_worker(bench)[0])
    assert bench.show(resumed.result(), "file") == "by hand"


def test_hosts_that_cannot_do_the_work_are_named(bench, cluster):
    for name in "ab":
        cluster.config(name, "[agents.bot]\ncomand = 'x'")
    summary = bench.run(step("Work", "touch a"), cluster=cluster.address)
    assert summary["status"] == "failed"
    assert "cannot be used" in summary["reason"] and "comand" in summary["reason"]


@pytest.mark.parametrize("address", ["build-1", "http://build-1:8786", "tcp://build-1:99999", ""])
def test_an_address_that_is_none_is_refused(bench, address):
    with pytest.raises(Refusal, match="is not a scheduler's address"):
        bench.run(step("Work", "touch a"), cluster=address)


def test_lfs_is_refused_and_reviewers_need_an_agent_here(bench):
    with pytest.raises(Refusal, match="reviewers run on this machine"):
        bench.run(step("Work"), cluster="127.0.0.1:1", agent="bot")
    bench.project.commit({".gitattributes": "*.psd filter=lfs -text\n"})
    with pytest.raises(Refusal, match="Git LFS"):
        bench.run(step("Work", "touch a"), cluster="127.0.0.1:1")


@pytest.mark.parametrize("tiers", ["", '[tiers]\nfast = ["mine", "theirs"]\n'])
def test_workers_are_chosen_among_the_agents_that_hosts_have(bench, cluster, tiers):
    bench.config(f'{tiers}{bench.script("mine", "false")}[agents.theirs]\ncommand = ["not-installed-here"]')
    cluster.config("b", bench.script("theirs", "touch done"))
    summary = bench.run(step("Work"), pattern="ultrawork", cluster=cluster.address)
    assert (states(summary), [attempt.agent for attempt in attempts(bench)]) == ([("merged", 1)], ["theirs"])
