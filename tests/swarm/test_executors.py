"""The same scenarios on this machine, on a cluster and with the host's subagents."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hive.tools import hive_show
from swarm import tools
from swarm.api.approval import approve
from swarm.model import stack
from tests.cluster.conftest import cluster, shared_cluster
from tests.swarm.bench import step, until_file, wait_until
from tests.swarm.drivers import Runner, Subagents, latest

__all__ = ["cluster", "shared_cluster"]

GATES = ["! grep -r broken --include=[ab] ."]
A, B = step("a", files=["a"]), step("b", files=["b"], needs=[0])


@pytest.fixture(params=["local", "cluster", "subagents"])
def executor(request, bench):
    if request.param == "subagents":
        return Subagents(bench)
    return Runner(bench, request.getfixturevalue("cluster") if request.param == "cluster" else None)


def outcome(session):
    """The run's status, then each subtask's status, its attempts' endings and its cell's status."""
    record = latest(session)
    delivered = "closed" if record.run.hosted else "in_review"  # a subagent's work is in the checkout

    def cell(task):
        status = hive_show(session, task.id)["status"]
        return "delivered" if status == delivered else status

    def endings(task):  # a runner may also have started it early, on work that was then rejected
        return [attempt.ending for attempt in task.attempts if not stack.is_outdated(record, attempt)]

    return [record.run.status] + [
        (task.status, endings(task), cell(task)) for task in record.subtasks.values()
    ]


def merged(*earlier):
    return "merged", [*earlier, "merged"], "delivered"


def test_a_chain_merges_after_a_gate_failure_and_a_stray_file_are_put_right(executor, session):
    worker = """if [ $SWARM_TITLE = b ]; then cp a b
    elif says a:broken; then echo mended > a; touch stray
    elif says 'own: stray'; then rm stray
    else echo broken > a; fi"""
    done = executor.run(worker, A, B, gates=GATES)
    assert outcome(session) == ["completed", merged("gate_failed", "out_of_scope"), merged()]
    assert (done["verification"], executor.result(done, "b")) == ("verified", "mended")
    assert hive_show(session, done["epic_id"])["status"] == ("in_review" if done["branch"] else "closed")


def test_a_subtask_that_runs_out_of_attempts_is_retried_and_then_skipped(executor, session):
    worker = """if [ $SWARM_TITLE = a ]; then echo broken >> a
    elif says 'NOT there'; then echo alone > b; else echo with > b; fi"""
    done = executor.run(worker, A, B, gates=GATES, attempts=1)
    assert outcome(session) == ["failed", ("failed", ["gate_failed"], "open"), ("pending", [], "open")]
    assert "a:broken" in done["subtasks"][0]["error"]

    tools.swarm_retry(session, done["subtasks"][0]["id"])
    assert executor.go_on()["status"] == "failed"
    tools.swarm_skip(session, done["subtasks"][0]["id"])
    done = executor.go_on()
    assert outcome(session) == ["completed", ("skipped", ["gate_failed"] * 2, "open"), merged()]
    assert (done["verification"], executor.result(done, "b")) == ("unverified", "alone")


def test_approving_one_protected_change_leaves_the_other_held(executor, session):
    steps = A, step("b", files=["b"])
    done = executor.run("touch $SWARM_TITLE", *steps, gates=GATES, config='protected = ["a", "b"]')
    assert done["status"] == "awaiting_approval"
    assert "It changes a, which is protected." in done["subtasks"][0]["question"]

    approve(latest(session), "tester", done["subtasks"][0]["id"])
    assert [each["status"] for each in executor.go_on()["subtasks"]] == ["merged", "awaiting_approval"]
    approve(latest(session), "tester")
    executor.go_on()
    assert outcome(session) == ["completed", merged(), merged()]


def test_a_changed_expectation_is_sent_back_once_and_then_needs_a_yes(executor, session, project):
    project.commit({"a": "one\n", "tests/test_a.sh": "grep -q one a\n"})
    worker = "echo two > a; echo 'grep -q two a' > tests/test_a.sh"
    done = executor.run(worker, step("a", files=["a", "tests"]), gates=["sh tests/test_a.sh"])
    assert done["status"] == "awaiting_approval"
    assert "changes what existing tests expect" in done["subtasks"][0]["question"]

    approve(latest(session), "tester")
    done = executor.go_on()
    assert outcome(session) == ["completed", merged("changed_tests")]
    assert [each["allowed_by"] for each in done["evidence"]["changed_expectations"]] == ["tester"]


def test_a_question_is_answered_and_costs_no_attempt(executor, session):
    worker = """if says 'Answer: CSV'; then echo csv >> a
    else echo draft > a; echo '{"status": "blocked", "reason": "Which format?"}'; fi"""
    done = executor.run(worker, A, attempts=1)
    assert outcome(session) == ["blocked", ("blocked", ["blocked"], "blocked")]
    assert done["subtasks"][0]["question"] == "Which format?"

    tools.swarm_answer(session, done["subtasks"][0]["id"], "CSV")
    assert executor.result(executor.go_on(), "a") == "draft\ncsv"
    assert outcome(session) == ["completed", merged("blocked")]


def test_a_cancelled_run_stops_and_resumes_with_its_work(executor, session, bench):
    executor.create(f'echo work >> a; touch "$OUT/working"; {until_file("go")}', A, attempts=1)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(executor.go_on)
        try:
            wait_until((bench.out / "working").exists)
            tools.swarm_cancel(session)
        finally:
            (bench.out / "go").touch()
        assert running.result()["status"] == "cancelled"
    assert outcome(session) == ["cancelled", ("pending", ["cancelled"], "open")]

    assert executor.result(executor.go_on(), "a") == "work\nwork"
    assert outcome(session) == ["completed", merged("cancelled")]
