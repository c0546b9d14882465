"""swarm, team and hive."""

import json

import pytest

from hive.tools import (
    NewSubtask,
    hive_create,
    hive_create_epic,
    hive_redact,
    hive_show,
    hive_start,
    hive_update,
)
from swarm.agents import turn as turn_module
from swarm.api.start import Request, create_run
from swarm.engine.runner import drive
from swarm.tools import swarm_cancel
from tests.support.clock import time_passes_only_while
from tests.support.project import PATIENCE, SWARM
from tests.swarm.bench import (
    NO_FINDINGS,
    OWN_FILE,
    kinds,
    report,
    states,
    step,
    until_file,
    until_merged,
    verdicts,
    wait_until,
)


def test_each_milestone_is_reviewed_before_the_next_starts(bench):
    bench.agent('says "subtask: first" && touch first || touch second')
    bench.run(step("first", batch=1), step("second", batch=2))
    first, second = bench.prompts("reviewer")
    assert ("b/second" in first, "b/first" in second) == (False, False)
    assert ("## Criteria" in first, "## Criteria" in second) == (False, True)


@pytest.mark.parametrize("pattern", ["team", "swarm"])
def test_work_that_no_reviewer_reported_on_does_not_complete(bench, pattern):
    bench.agent(OWN_FILE, reviewer="echo Looks fine")
    failed = bench.run(step("a"), pattern=pattern)
    assert (failed["status"], failed["verification"]) == ("failed", "unverified")
    assert "no usable report in 3 tries" in failed["reason"]

    bench.agent(OWN_FILE, reviewer=f'says "no JSON object" && {NO_FINDINGS} || echo Looks fine')
    assert (bench.resume()["status"], len(bench.prompts("worker"))) == ("completed", 1)


def test_work_that_merges_while_the_verifier_reads_is_verified_too(bench, session):
    epic = hive_create_epic(session, "Epic", [NewSubtask("first")])["epic"]["id"]
    late = f"{SWARM} hive create late --parent-id {epic} > /dev/null; {until_merged('late')}"
    bench.agent(
        'says "subtask: late" && touch late || touch first',
        reviewer=f"[ -e late ] || {{ {late}; }}; {NO_FINDINGS}",
    )
    assert bench.run(pattern="team", epic=epic)["status"] == "completed"
    assert "b/late" in bench.prompts("reviewer")[-1]


def test_command_workers_alone_call_no_model(bench):
    bench.agent("false")
    assert bench.run(step("a", "touch a"))["status"] == "completed"
    assert bench.read("prompts") == ""


def test_a_named_red_gate_gets_a_fix_subtask(bench):
    bench.agent('says "Fix the cause" && touch fixed || touch tried')
    done = bench.run(step("try"), gates=["test -e fixed"])
    assert (done["verification"], states(done)) == ("verified", [("merged", 1)] * 2)


def test_team_takes_an_epic_picks_up_new_cells_and_hands_over(bench, session):
    made = hive_create_epic(session, "Epic", [NewSubtask("first"), NewSubtask("second", dependencies=[0])])
    epic = made["epic"]["id"]
    bench.agent(f"""{OWN_FILE}
        if says "subtask: first"; then
            {SWARM} hive create "found later" --parent-id {epic} > /dev/null
            {report(summary="made the base", rejected=["a global cache"])}
        fi""")
    done = bench.run(pattern="team", epic=epic, workers=1)
    assert [(each["title"], each["status"]) for each in done["subtasks"]] == [
        (title, "merged") for title in ("first", "second", "found later")
    ]
    second = next(prompt for prompt in bench.prompts("worker") if "subtask: second" in prompt)
    assert "made the base" in second
    assert "rejected: a global cache" in second
    assert hive_show(session, made["subtasks"][0]["id"])["handoffs"][0]["rejected"] == ["a global cache"]
    assert hive_show(session, epic)["status"] == "in_review"


def test_team_leaves_what_someone_else_has_claimed(bench, session):
    made = hive_create_epic(
        session, "Epic", [NewSubtask("theirs"), NewSubtask("after", dependencies=[0]), NewSubtask("free")]
    )
    hive_start(session.acting_as("someone"), made["subtasks"][0]["id"])
    bench.agent(OWN_FILE)
    done = bench.run(pattern="team", epic=made["epic"]["id"])
    assert (done["status"], states(done)) == ("blocked", [("pending", 0), ("merged", 1)])
    assert made["subtasks"][0]["id"] in done["reason"]


def test_team_follows_nested_epics(bench, session):
    top = hive_create(session, "Top", type="epic")["id"]
    inner = hive_create(session, "Inner", type="epic", parent_id=top)["id"]
    hive_create(session, "last", parent_id=top, depends_on=[inner])
    hive_create(session, "leaf", parent_id=inner)
    bench.agent(OWN_FILE)
    assert bench.run(pattern="team", epic=top)["status"] == "completed"
    assert "leaf (" in bench.prompts("worker")[1]
    assert hive_show(session, top)["status"] == "in_review"


def test_team_verifies_and_fixes_three_rounds_at_most(bench):
    bench.agent(OWN_FILE, reviewer=verdicts(("unmet", "still missing")))
    done = bench.run(step("a"), pattern="team")
    assert (done["status"], kinds(bench)) == ("failed", ["verifier"] * 3)
    assert "still missing" in done["reason"]


def test_a_silent_worker_is_nudged_and_then_replaced(bench, monkeypatch):
    hangs = 'echo $$ > "$OUT/pid"; exec sleep 600'
    bench.agent(f'says "is replaced" || {{ {hangs}; }}; {OWN_FILE}', config="silence = 3")
    time_passes_only_while(monkeypatch, turn_module, bench.is_hanging)
    done = bench.run(step("a"), pattern="team")
    assert states(done) == [("merged", 2)]
    assert "You went silent" in bench.prompts("worker")[1]


def test_hive_runs_nothing_until_a_person_approves_and_then_goes_batch_by_batch(bench):
    plan = bench.plan(
        step("slow", f"{until_merged('quick')}; touch slow"),
        step("quick", "touch quick"),
        step("next", "cp slow next", needs=[1]),
    )
    waiting = bench.command("hive", "--plan", plan, "--gate", 'touch "$OUT/ran"', code=1)
    assert waiting["status"] == bench.resume()["status"] == "awaiting_approval"
    assert not (bench.out / "ran").exists()
    for env in ({"CLAUDECODE": "1"}, {"SWARM_WORKER": "1", "SWARM_AGENT": "w"}):
        assert bench.command("approve", code=1, env=env)["error"]["code"] == "forbidden"
    assert bench.project.refusal("swarm_approve")["code"] == "not_found"
    assert states(bench.command("approve", "--hash", waiting["approval"]["hash"])) == [("merged", 1)] * 3


def test_approval_binds_to_the_plan_which_a_person_can_edit(bench, session):
    waiting = bench.run(step("a", "touch a"), pattern="hive")
    hive_update(session, waiting["subtasks"][0]["id"], title="Edited")
    assert (
        bench.command("approve", "--hash", waiting["approval"]["hash"], code=1)["error"]["code"] == "conflict"
    )
    done = bench.command("approve", "--edit", env={"EDITOR": "perl -pi -e s/touch.a/date\\>b/"})
    assert (done["subtasks"][0]["title"], bench.files(done)) == ("Edited", ["README.md", "b"])


def test_a_replaced_plan_leaves_the_cell_that_the_run_was_started_for(bench, session):
    cell = hive_create(session, "Mine", description="Keep it small.")["id"]
    bench.run(step("a", "touch a"), pattern="hive", task=cell)
    done = bench.command("approve", "--edit", env={"EDITOR": "perl -pi -e s/touch.a/date\\>b/"})
    assert (done["epic_id"], bench.files(done)) == (cell, ["README.md", "b"])
    assert hive_show(session, cell)["status"] == "in_review"
    assert bench.command("plan")["epic"]["description"] == "Keep it small."


def test_no_other_plan_replaces_the_cells_of_a_persons_epic(bench, session):
    bench.agent("touch a")
    epic = hive_create_epic(session, "Mine", [NewSubtask(title="Make a", files=["a"])])["epic"]["id"]
    bench.run(pattern="hive", epic=epic, gates=["true"])
    other = bench.plan(step("b", "touch b"))
    assert (
        "swarm hive update" in bench.project.swarm("orchestrate", "approve", "--plan", other, code=1).stderr
    )
    done = bench.command("approve")
    assert (done["epic_id"], bench.files(done)) == (epic, ["README.md", "a"])


def test_a_redacted_text_is_gone_from_runs_and_mail_and_so_from_the_report(bench, project, tmp_path):
    bench.run(step("Reach Zanzibar", "touch a"), pattern="hive", task="Go to Zanzibar", gates=["true"])
    project.call("swarmmail_init", agent_name="ann")
    project.swarm("mail", "send", "ann", "Zanzibar", "In ZANZIBAR, or Oslo")
    assert project.call("swarmmail_search", query="Zanzibar")["messages"]
    project.swarm("hive", "redact", "zanzibar")
    assert bench.command("approve")["status"] == "completed"
    project.swarm("hive", "redact", "approved")  # a fixed word of one of its events
    project.swarm("hive", "redact", "Oslo")  # only in mail
    project.swarm("report", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Reach ████████" in page and "In ████████, or ████" in page and "zanzibar" not in page.lower()
    assert not project.call("swarmmail_search", query="Zanzibar")["messages"]
    assert b"zanzibar" not in (project.root / ".git/hive/hive.db").read_bytes().lower()


def test_a_redaction_from_python_reaches_mail_logs_and_the_shells_history(bench, project, session):
    bench.run(step("a", r"printf 'To Z\303\234RICH'; touch a"), gates=["true"])
    project.call("swarmmail_init", agent_name="ann")
    project.swarm("mail", "send", "ann", "Zürich", "Come")
    state = project.root / ".git/hive"
    (state / "history").write_text("+mail search Zürich\n")
    hive_redact(session, "zürich")
    assert not project.call("swarmmail_search", query="Zürich")["messages"]
    assert (state / "history").read_text() == "+mail search *******\n"
    assert "To *******" in next(state.glob("runs/*/turn-1.log")).read_text()


def test_commands_that_arrive_as_a_tool_call_wait_for_approval(bench, project):
    plan = {"epic": {"title": "t"}, "subtasks": [step("a", 'touch a "$OUT/ran"')]}
    run = project.call("swarm_run", plan=plan)["run"]
    waiting = project.call("swarm_status", run=run, wait_seconds=PATIENCE)
    assert (waiting["status"], waiting["approval"]["commands"]) == (
        "awaiting_approval",
        ['touch a "$OUT/ran"'],
    )
    assert not (bench.out / "ran").exists()
    assert bench.command("approve")["status"] == "completed"


def test_a_run_started_by_a_tool_call_outlives_its_caller(bench, project):
    bench.agent(f"{until_file('go')}; sh -c 'kill -INT $$' || touch a")  # signals reach its workers as usual
    started = project.call("swarm_run", plan=json.dumps({"epic": {"title": "t"}, "subtasks": [step("a")]}))
    assert started["status"] == "running"
    (bench.out / "go").touch()
    assert bench.command("watch")["status"] == "completed"


def test_a_blocked_worker_waits_for_its_answer_and_goes_on_in_the_same_worktree(bench, project):
    asks = report(
        status="blocked", reason="Which store?", options=["redis", "sqlite"], recommendation="sqlite"
    )
    bench.agent(f'if says "Answer: redis"; then pwd >> half; else pwd > half; {asks}; fi')
    blocked = bench.run(step("asks"), step("other", "touch other"), attempts=1)
    assert (blocked["status"], states(blocked)) == ("blocked", [("blocked", 1), ("merged", 1)])
    assert (
        blocked["subtasks"][0]["question"] == "Which store?\n  1. redis\n  2. sqlite\n  Recommended: sqlite"
    )
    assert (bench.resume()["status"], len(bench.prompts("worker"))) == ("blocked", 1)

    bench.command("answer", blocked["subtasks"][0]["id"], "redis")
    before, after = bench.show(bench.resume(), "half").split()
    assert before == after


def test_a_person_steers_a_running_worker(bench):
    bench.agent(f"""touch "$OUT/up"; says "use tabs" && echo tabs > a && exit
        {SWARM} mail wait --json > "$OUT/mail"; echo spaces > a""")
    running = bench.start("team", "--plan", bench.plan(step("a")))
    wait_until((bench.out / "up").exists)
    bench.command("answer", bench.status()["subtasks"][0]["id"], "use tabs")
    done = json.loads(running.communicate(timeout=PATIENCE)[0])
    assert "Guidance for" in bench.read("mail")
    assert (states(done), bench.show(done, "a")) == ([("merged", 1)], "tabs")


def test_retry_and_skip(bench, session):
    failed = bench.run(
        step("flaky", "[ $SWARM_ATTEMPT = 2 ] && touch a"),
        step("hopeless", "false"),
        step("c", "touch c", needs=[1]),
        attempts=1,
    )
    flaky, hopeless, _ = (subtask["id"] for subtask in failed["subtasks"])
    assert hopeless in bench.command("retry", flaky)["next"]
    done = bench.command("skip", hopeless, "not needed")
    assert (done["status"], states(done)) == ("completed", [("merged", 2), ("skipped", 1), ("merged", 1)])
    assert hive_show(session, hopeless)["status"] == hive_show(session, done["epic_id"])["status"] == "open"
    assert bench.command("retry", flaky, code=1)["error"]["code"] == "conflict"


def test_a_malformed_report_is_a_plain_failure(bench):
    bench.agent(f"""{OWN_FILE}; echo '{{"status": "done", "summary": '""")
    done = bench.run(step("a"), attempts=1)
    assert "malformed" in done["subtasks"][0]["error"]
    assert len(bench.prompts("worker")) == 1


def test_a_gate_that_a_person_edits_out_of_a_models_plan_never_runs(bench, project):
    plan = {"epic": "t", "gates": ['touch "$OUT/ran"'], "subtasks": [step("a", "touch a")]}
    project.call("swarm_run", plan=plan)
    assert bench.command("approve", "--plan", bench.plan(step("b", "touch b")))["gates"] == []
    assert not (bench.out / "ran").exists()


def test_a_run_cancelled_before_its_runner_starts_stays_cancelled(bench, session):
    record = create_run(session.store, Request(plan_file=bench.plan(step("a", "touch a"))))
    swarm_cancel(session)
    assert drive(session.store, record.run.id).run.status == "cancelled"


def test_a_cell_that_joins_a_run_of_commands_waits_for_an_agent(bench, monkeypatch):
    monkeypatch.setattr("swarm.routing.router.is_installed", lambda spec: False)
    add = f'{SWARM} hive create later --parent-id "${{SWARM_SUBTASK%.*}}"; touch a'
    done = bench.run(step("a", add), pattern="team")
    assert done["status"] == "blocked"
    assert "No agent is installed" in done["reason"]
