"""What is stored about a run, and the rules that hold however it was started."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hive.errors import Refusal
from hive.store import Store
from mail.tools import holds_of, swarmmail_release, swarmmail_reserve
from swarm import tools
from swarm.api.backlog import open_backlog
from swarm.api.control import prepare_resume
from swarm.api.costs import cost_of
from swarm.api.start import Request, create_run
from swarm.api.summary import summarise
from swarm.engine.runner import drive
from swarm.model import events
from swarm.model.backlog import BacklogOptions
from swarm.project.analysis import last_moment
from swarm.records.lookup import other_attempts
from swarm.records.record import Record
from swarm.records.tracking import HOLD_SECONDS
from tests.swarm.bench import states, step, until_file, wait_until
from tests.swarm.drivers import latest

SPEND = """echo '{"swarm_usage": {"tokens": 100, "cost_usd": 0.4}}'; echo $SWARM_RUN > a"""


def create(bench, session, *steps, **request):
    return create_run(session.store, Request("ultrawork", plan_file=bench.plan(*steps), **request))


def test_a_run_from_the_library_lands_and_its_events_are_read_back_typed(bench, session, project):
    work = "echo $SWARM_ATTEMPT > a"
    done = bench.run(step("Write", work, ["a"]), gates=["! grep -sx 1 a"], land=True)
    assert (done["landed"], (project.root / "a").read_text()) == ("main", "2\n")

    record = latest(session)
    ids, found = zip(*record.events(), strict=True)
    moves = [each.status for each in found if isinstance(each, events.TaskMoved)]
    assert moves == ["running", "merging", "pending", "running", "merging", "merged"]
    ended = [(each.attempt, each.ending, each.has_failed) for each in found if each.kind == "attempt ended"]
    assert ended == [(1, "gate_failed", True), (2, "merged", False)]
    landed = events.Landed(where="main", commit=done["evidence"]["commit"])
    assert found[-2:] == (events.RunMoved(run=done["run"], status="completed"), landed)
    assert record.events(after=ids[-2]) == [(ids[-1], found[-1])]


def test_what_a_later_release_has_stored_is_passed_over_or_refused_in_words(bench, session):
    record = create(bench, session, step("Write", "touch a"))
    with record.editing():
        record.start(next(iter(record.tasks.values())), "worker")
    before = summarise(record)
    for table in ("runs", "run_tasks", "run_attempts"):
        session.store.db.execute(f"UPDATE {table} SET state = json_set(state, '$.novelty', 1)")
    assert summarise(latest(session)) == before
    session.store.db.execute("UPDATE runs SET state = json_set(state, '$.status', 'dreaming')")
    with pytest.raises(Refusal, match=r"`\$\.status`.*Upgrade"):
        latest(session)


def test_every_finding_of_a_review_reaches_a_worker(bench):
    findings = json.dumps({"findings": [{"file": "a", "problem": f"Fault {n}."} for n in range(25)]})
    reviewer = f"""if says 'code reviewer' && ! grep -q fix a; then echo '{findings}'
    else echo '{{"findings": []}}'; fi"""
    bench.agent("if says Fault; then echo fix >> a; else echo a > a; fi", reviewer=reviewer)
    assert bench.run(step("Write", files=["a"]))["status"] == "completed"
    assert all(f"Fault {n}." in bench.prompts("worker")[1] for n in range(25))


def test_runs_share_their_first_ancestors_budget_and_purge_keeps_what_they_spent(bench, session):
    bench.agent(SPEND)
    first = bench.run(step("One"), pattern="ultrawork", budget=0.7)
    child = bench.run(step("Two"), pattern="ultrawork", parent=first["run"], budget=100)
    last = bench.run(step("Three"), pattern="ultrawork", parent=child["run"])
    assert (first["cost_usd"], last["status"], states(last)) == (0.4, "over_budget", [("pending", 0)])
    assert last["reason"] == "It has spent $0.80 of its $0.70."
    assert Record(session.store, first["run"]).spent() == (0.8, 200)
    assert create(bench, session, step("Unrelated")).spent() == (0, 0)

    tools.swarm_purge(session, first["run"], force=True)
    assert cost_of(other_attempts(session.store)) == {"cost_usd": 0.4, "tokens": 100}
    assert Record(session.store, last["run"]).spent() == (0.8, 200)


def test_a_killed_runs_attempt_ends_when_its_runner_was_last_seen(bench, session):
    runner = bench.start("ultrawork", "--plan", bench.plan(step("Wait", 'touch "$OUT/working"; sleep 600')))
    wait_until((bench.out / "working").exists)
    runner.kill()
    runner.wait()
    killed = time.time()
    session.store.now = lambda: killed + 86_400
    record = latest(session)
    assert (summarise(record)["status"], last_moment(record) <= killed) == ("interrupted", True)
    tools.swarm_cancel(session)
    (attempt,) = latest(session).attempts
    assert attempt.started <= attempt.ended <= killed


def test_a_run_that_wakes_from_a_long_pause_waits_for_files_that_were_taken(bench, session):
    slept, rival = [0], session.acting_as("rival")
    session.store.now = lambda: time.time() + slept[0]
    steps = (step(name, f"{until_file('go')}; touch {name}", [name]) for name in "ab")
    record = create(bench, session, *steps)

    def run():
        with closing(Store(session.store.repo)) as store:
            store.now = session.store.now
            return summarise(drive(store, record.run.id))

    def holds():
        workers = (task.last.worker for task in latest(session).with_status("running"))
        return [path for worker in workers for path in holds_of(session.store, worker)]

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            wait_until(lambda: holds() == ["a", "b"])
            with session.store.transaction():  # which keeps the runner asleep
                slept[0] = 10 * HOLD_SECONDS
                swarmmail_reserve(rival, ["a"])
            wait_until(lambda: holds() == ["b"])
            (bench.out / "go").touch()
            wait_until(lambda: states(bench.status()) == [("merging", 1), ("merged", 1)])
            assert "a waits for its files" in bench.story()
        finally:
            (bench.out / "go").touch()
            swarmmail_release(rival)
        assert running.result()["status"] == "completed"


def test_several_attempts_at_one_task_are_stored_and_end_by_themselves(bench, session):
    record = create(bench, session, step("Write", "touch a"))
    (cell,) = record.tasks
    with record.editing():
        for number in (1, 2, 3):
            record.start(record.tasks[cell], f"w{number}", workspace=number).work.commit = f"commit {number}"
    record = latest(session)
    task = record.tasks[cell]
    assert [(each.workspace, each.work.commit) for each in task.attempts] == [
        (number, f"commit {number}") for number in (1, 2, 3)
    ]
    with record.editing():
        record.put_back(task.attempts[2], "cancelled")
        record.put_back(task.attempts[0], "timeout")
        assert task.status == "running"
        record.put_back(task.attempts[1], "gate_failed")
    task = latest(session).tasks[cell]
    assert (task.status, task.attempt_count) == ("pending", 2)
    assert [each.ending for each in task.attempts] == ["timeout", "gate_failed", "cancelled"]


def test_a_backlogs_new_limits_leave_out_what_it_took_over(bench, session):
    bench.agent("true")
    record = open_backlog(session.store, BacklogOptions())
    with record.editing():
        record.run.backlog.carried_usd, record.run.backlog.carried_tokens = 2, 500
    prepare_resume(record, budget=1, tokens=100)
    assert (record.run.budget_usd, record.run.budget_tokens) == (3, 600)


def test_a_step_from_a_later_release_is_refused_by_its_place(bench, session):
    record = create(bench, session, step("Write", "echo > a", ["a"]))
    session.store.db.execute("UPDATE runs SET state = json_set(state, '$.workflow.steps[1].name', 'dance')")
    with pytest.raises(Refusal, match=r"this release does not know .*'dance'"):
        Record(session.store, record.run.id)


def test_status_imports_neither_the_tools_nor_the_runner(bench, session, project):
    run = create(bench, session, step("Write", "echo > a", ["a"])).run.id
    code = "import sys, cli.tree; cli.tree.root(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", code, "orchestrate", "status"]
    said = subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stdout
    assert run in said
    assert not {"swarm.tools", "pydantic", "swarm.workspace.workspace", "psutil"} & set(said.split())
