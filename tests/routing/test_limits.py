"""Usage limits: the rules, and whole runs whose agents are scripts."""

import json
import os
import signal
import time

import pytest

from hive.errors import Refusal
from hive.times import iso_seconds
from swarm.agents import AgentSpec
from swarm.engine import dispatch
from swarm.model.accounts import MAX_GUESS_SECONDS, Accounts
from swarm.model.quota import Quota, UsageLimit
from swarm.tools import ideation_decomposition
from tests.support.project import PATIENCE, SWARM
from tests.swarm.bench import states, step, until_file, wait_until

OWN_FILE = 'touch "$SWARM_SUBTASK"'
SONNET, OPUS = AgentSpec("claude", "sonnet"), AgentSpec("claude", "opus")
ROUTED, DIRECT = AgentSpec("opencode", "openrouter/a/b"), AgentSpec("opencode", "openai/b")


def limited(until):
    """A script that reports a usage limit until the test lifts it."""
    return f"""[ -e "$OUT/lifted" ] || {{ echo '{{"swarm_retry_at": '{until}'}}'; exit 75; }}"""


def names(bench, role="worker"):
    return [name for name, _ in bench.turns(role)]


def when_waiting(bench):
    wait_until(lambda: bench.read("prompts"))
    return wait_until(lambda: (summary := bench.status())["status"] == "waiting" and summary)


def test_a_limit_pauses_an_account_or_a_model_and_nothing_else():
    accounts, choices = Accounts(), [SONNET, OPUS, ROUTED, DIRECT]
    accounts.pause(SONNET, UsageLimit(100, is_for_account=False), now=0)
    assert accounts.first_free(choices, 0, now=1) == 1
    accounts.pause(OPUS, UsageLimit(300), now=1)
    accounts.pause(ROUTED, UsageLimit(200), now=1)
    assert accounts.first_free(choices, 0, now=150) == 3
    accounts.pause(DIRECT, UsageLimit(400), now=150)
    assert accounts.first_free(choices, 0, now=150) == 2  # the first to reset
    assert accounts.first_free(choices, 0, now=300) == 0


@pytest.mark.parametrize(("resets_at", "first"), [(None, 60), (5, 2)], ids=["unknown", "past"])
def test_without_a_usable_time_the_wait_doubles_up_to_a_bound(resets_at, first):
    accounts, now, waits = Accounts(), 10, []
    for _ in range(12):
        assert accounts.pause(SONNET, UsageLimit(resets_at), now) == "claude"
        assert accounts.pause(OPUS, UsageLimit(resets_at), now + 1) == ""  # a second worker's report
        waits.append(accounts.paused_until(SONNET) - now)
        now += waits[-1]
    assert (waits[:2], waits[-1]) == ([first, 2 * first], MAX_GUESS_SECONDS)
    accounts.served(SONNET, now)
    accounts.pause(SONNET, UsageLimit(resets_at), now)
    assert accounts.paused_until(SONNET) == now + first


def test_a_turn_that_ends_well_lifts_no_pause_and_an_old_quota_is_not_shown():
    accounts = Accounts()
    accounts.pause(SONNET, UsageLimit(100), now=0)
    accounts.served(OPUS, now=1)
    assert accounts.paused(now=2) == ["claude"]
    accounts.report(SONNET, [Quota("5-hour", 0.2, 100), Quota("7-day", 0.1, 900)])
    accounts.report(OPUS, [Quota("7-day", 0.3, 900)])
    assert accounts.current_quotas(now=200) == [("claude", Quota("7-day", 0.3, 900))]


@pytest.mark.parametrize("value", ["NaN", "null", '"soon"', "-1", "1e400", "1798905300000"])
def test_a_time_that_makes_no_sense_is_an_ordinary_fault(turn, value):
    script = f"""echo '{{"swarm_retry_at": {value}}}'; echo usage limit; exit 75"""
    reply = turn("bot", "Job", config={"agents": {"bot": {"command": ["sh", "-c", script]}}})
    assert (reply.ending, reply.limit) == ("provider_fault", None)


def test_a_limit_is_waited_out_and_uses_no_attempt_or_retry(bench):
    # Five limits in a row are more than the retries that a fault gets.
    five_times = f"""[ $(grep -c worker "$OUT/prompts") -gt 5 ] && touch "$OUT/lifted"
        {limited("$(($(date +%s) + 1)).2")}; {OWN_FILE}"""
    bench.agent(five_times)
    done = bench.run(step("a"), attempts=1)
    assert (done["status"], states(done), len(names(bench))) == ("completed", [("merged", 1)], 6)


def test_the_wait_is_shown_pauses_the_account_and_survives_a_kill(bench):
    until = int(time.time()) + 3600
    bench.agent(f"{limited(until)}; {OWN_FILE}")
    plan = bench.plan(step("a"), step("b"), step("script", "touch c", ["c"]))
    runner = bench.start("swarm", "--plan", plan, "--workers", 1)
    wait_until(lambda: bench.read("prompts") and ("merged", 1) in states(bench.status()))
    summary = when_waiting(bench)
    assert summary["waiting_until"] == iso_seconds(until)
    assert states(summary) == [("pending", 0), ("pending", 0), ("merged", 1)]
    assert (
        time.strftime("%H:%M", time.localtime(until)) in bench.project.swarm("orchestrate", "status").stdout
    )

    os.kill(runner.pid, signal.SIGKILL)
    runner.wait()
    assert bench.status()["status"] == "interrupted"
    runner = bench.start("resume")
    when_waiting(bench)
    assert names(bench) == ["bot"]

    (bench.out / "lifted").touch()
    bench.command("resume", "--now")
    assert states(json.loads(runner.communicate(timeout=PATIENCE)[0])) == [("merged", 1)] * 3


def test_the_wait_is_shown_while_a_finished_change_is_held_back_for_the_fix(bench):
    worker = f"if [ $SWARM_ATTEMPT = 1 ]; then touch a; else {limited(int(time.time()) + 3600)}; fi"
    bench.agent(worker, "gate_timeout = 180")
    plan = bench.plan(step("a", None, ["a"]), step("b", 'touch b "$OUT/b"', ["b"], [0]))
    bench.start("swarm", "--plan", plan, "--gate", f"! test -e a || {{ {until_file('b')}; false; }}")
    assert states(when_waiting(bench)) == [("pending", 1), ("merging", 1)]
    assert bench.command("cancel")["status"] == "cancelled"


def test_a_planner_waits_too_and_a_waiting_run_can_be_cancelled(bench):
    bench.agent(OWN_FILE, planner=limited(int(time.time()) + 3600))
    runner = bench.start("swarm", "Do it")
    assert "usage limit of bot" in when_waiting(bench)["reason"]
    assert bench.command("cancel")["status"] == "cancelled"
    assert runner.wait(PATIENCE) == 1


def test_a_limit_moves_every_job_to_another_account(bench):
    agents = bench.script("full", limited(int(time.time()) + 3600)) + bench.script("free", OWN_FILE)
    bench.config(f'workers = 1\ntiers.mid = ["full:one", "full:two", "free"]\n{agents}')
    done = bench.run(step("a"), step("b"), attempts=1)
    assert (done["status"], names(bench)) == ("completed", ["full", "free", "free"])
    assert set(names(bench, "reviewer")) == {"free"}


def test_if_the_fallback_only_fails_the_run_waits_for_the_paused_account(bench):
    agents = bench.script("full", limited(int(time.time()) + 3600)) + bench.script("down", "exit 75")
    bench.config(f'tiers.mid = ["full", "down"]\n{agents}')
    bench.start("swarm", "--plan", bench.plan(step("a")))
    assert states(when_waiting(bench)) == [("pending", 0)]
    assert names(bench) == ["full", "down", "down", "down"]


def test_resume_retries_what_a_provider_blocked_but_not_a_workers_question(bench, monkeypatch):
    monkeypatch.setattr(dispatch, "FAULT_PAUSE_SECONDS", 0.01)
    asks = """says 'subtask: Ask' && echo '{"status": "blocked"}' && exit"""
    bench.agent(f'{asks}; [ -e "$OUT/lifted" ] || exit 75; {OWN_FILE}')
    assert states(bench.run(step("Work"), step("Ask"))) == [("blocked", 0), ("blocked", 1)]
    (bench.out / "lifted").touch()
    assert states(bench.resume()) == [("merged", 1), ("blocked", 1)]


def test_a_run_that_was_stored_before_limits_were_kept_resumes(bench, session):
    bench.agent(OWN_FILE)
    assert bench.run(step("a"), budget=0)["status"] == "over_budget"
    session.store.db.execute("UPDATE runs SET state = json_remove(state, '$.accounts', '$.waiting_until')")
    assert bench.command("resume", "--budget", 1)["status"] == "completed"


def test_a_question_outside_a_run_reaches_the_hive_and_says_when_a_limit_resets(bench, project, session):
    project.call("hive_create", title="Known work")
    bench.agent("", planner=f'{SWARM} hive query > "$OUT/seen"; {limited(int(time.time()) + 3600)}')
    with pytest.raises(Refusal, match=r"limit of bot resets at"):
        ideation_decomposition(session, "Do it")
    assert "Known work" in bench.read("seen")
