"""Budgets, tiers and failover, as the runner applies them."""

import json
from itertools import pairwise
from pathlib import Path

from swarm.engine import dispatch
from swarm.records.record import Record
from tests.swarm.bench import OWN_FILE, states, step

PROVIDER_DOWN = "exit 75"


def spends(dollars):
    return f"""echo '{{"swarm_usage": {{"tokens": 100, "cost_usd": '{dollars}'}}}}'"""


def workers(bench):
    return [name for name, _ in bench.turns("worker")]


def test_a_worker_that_spends_for_ever_is_stopped_at_the_cap_and_can_resume(bench):
    bench.agent(f"""[ -e "$OUT/enough" ] && {OWN_FILE} && {spends(1)} && exit
        {spends(1)}; {spends(3)}; sleep 600""")
    stopped = bench.run(step("a"), pattern="team", budget=2)
    assert (stopped["status"], stopped["cost_usd"]) == ("over_budget", 3)
    assert bench.resume()["status"] == "over_budget"
    (bench.out / "enough").touch()
    done = bench.command("resume", "--budget", "10")
    assert (done["status"], done["cost_usd"]) == ("completed", 4)


def test_failed_attempts_count_against_the_budget(bench):
    bench.agent(f"{spends(0.4)}; false")
    stopped = bench.run(step("a"), budget=1, attempts=10)
    assert (stopped["status"], stopped["cost_usd"], len(workers(bench))) == ("over_budget", 1.2, 3)


def test_one_attempt_has_its_own_cap(bench):
    bench.agent(f"{spends(2)}; sleep 600", config="budget.attempt_usd = 1")
    done = bench.run(step("a"), attempts=2)
    assert (done["status"], done["cost_usd"]) == ("failed", 4)


def test_unknown_cost_is_not_zero(bench):
    bench.agent(OWN_FILE)
    assert bench.run(step("a"))["cost_usd"] is None
    assert "Cost unknown" in bench.project.swarm("orchestrate", "status").stdout


def test_a_provider_fault_fails_over_and_uses_no_attempt(bench):
    agents = bench.script("down", PROVIDER_DOWN, reviewer=PROVIDER_DOWN) + bench.script("up", OWN_FILE)
    bench.config(f'tiers.mid = ["down", "up"]\n{agents}')
    done = bench.run(step("a"), attempts=1)
    assert (done["status"], states(done), workers(bench)) == ("completed", [("merged", 1)], ["down", "up"])


def test_a_client_that_rejects_our_command_line_is_not_called_a_silent_model(bench):
    script = '[ "$1" = --version ] && echo 9.1.0 || { echo "error: unknown option $1" >&2; exit 2; }'
    newer = f'[agents.newer]\nprotocol = "claude"\ncommand = {json.dumps(["sh", "-c", script, "newer"])}\n'
    bench.config(f'tiers.mid = ["newer", "up"]\n{newer}{bench.script("up", OWN_FILE)}')
    assert states(bench.run(step("a"), attempts=1)) == [("merged", 1)]
    assert "newer 9.1.0 rejects our command line. error: unknown option -p" in bench.story()
    assert "not answering" not in bench.story()


def test_a_task_failure_does_not_switch_provider(bench):
    bench.config(f'tiers.mid = ["one", "two"]\n{bench.script("one", "false")}{bench.script("two", OWN_FILE)}')
    bench.run(step("a"))
    assert workers(bench) == ["one"] * 3


def test_after_three_retries_a_person_is_asked_and_can_take_over(bench, project, monkeypatch):
    monkeypatch.setattr(dispatch, "FAULT_PAUSE_SECONDS", 0.01)
    bench.agent(PROVIDER_DOWN)
    blocked = bench.run(step("a", files=["a"]))
    assert (states(blocked), len(workers(bench))) == ([("blocked", 0)], 4)
    assert project.call("learning_report")["patterns"] == []

    folder = blocked["subtasks"][0]["question"].partition("edit in ")[2].partition(", then")[0]
    (Path(folder) / "a").write_text("by hand\n")
    bench.command("submit", blocked["subtasks"][0]["id"])
    assert bench.show(bench.resume(), "a") == "by hand"


def test_a_failure_goes_up_a_tier_and_the_top_needs_approval(bench):
    agents = (
        bench.script("small", "false") + bench.script("medium", "false") + bench.script("large", OWN_FILE)
    )
    bench.config(f'tiers = {{fast = "small", mid = "medium", top = "large"}}\n{agents}')
    waiting = bench.run(step("a"), gates=["true"])
    assert (waiting["status"], workers(bench)) == ("awaiting_approval", ["small", "medium"])
    assert states(bench.command("approve")) == [("merged", 3)]
    assert workers(bench)[-1] == "large"


def test_concurrency_limits_hold(bench, session):
    bench.agent(OWN_FILE, config="concurrency.default = 1")
    done = bench.run(step("a"), step("b"), step("c"))
    assert states(done) == [("merged", 1)] * 3
    attempts = Record(session.store, done["run"]).attempts
    assert all(earlier.ended <= later.started for earlier, later in pairwise(attempts))
