"""A run acts on what its workers and planners say."""

import pytest

from hive.errors import Refusal
from hive.tools import NewSubtask, hive_create_epic, hive_show
from swarm.tools import swarm_answer, swarm_land
from tests.swarm.bench import (
    NO_FINDINGS,
    OWN_FILE,
    answer,
    report,
    states,
    step,
    until_file,
    verdicts,
    wait_until,
)

MET = verdicts(("met", "seen"))
GATE = {"gates": ["true"]}


def plan(*steps, **more):
    return answer(epic={"title": "The task"}, subtasks=steps, **more)


def turns(bench):
    return [line.split()[0] for line in bench.read("prompts").splitlines()]


def test_partial_work_is_kept_and_goes_on_without_using_attempts(bench, project):
    first = report("partial", summary="Wrote the parser.", remaining=["the printer"], risks=["slow"])
    rest = report(summary="Wrote the printer.", subject="Add a parser and a printer")
    bench.agent(f"if says 'remains: the printer'; then cp a b; {rest}; else echo 1 > a; {first}; fi")
    done = bench.run(step("both"), attempts=1, **GATE)
    assert (done["verification"], bench.show(done, "b"), done["risks"]) == ("verified", "1", ["both: slow"])
    message = project.git("log", "-1", "--format=%B", done["branch"])
    assert message.startswith("Add a parser and a printer\n\nWrote the parser.\n\nWrote the printer.")
    assert "both: slow" in bench.prompts("reviewer")[0]


@pytest.mark.parametrize("status", ["partial", "done"])
def test_a_run_with_work_remaining_is_unverified_and_its_cells_stay_open(bench, session, status):
    bench.agent(f"touch a; {report(status, remaining=['the rest'])}", reviewer=MET)
    done = bench.run(step("a"), **GATE)
    assert (done["status"], done["verification"]) == ("completed", "unverified")
    assert (done["remaining"], len(bench.prompts("worker"))) == (["a: the rest"], 2)
    assert {hive_show(session, id)["status"] for id in (done["epic_id"], done["subtasks"][0]["id"])} == {
        "open"
    }


def test_a_worker_that_always_has_more_to_do_is_stopped(bench):
    bench.agent(f"echo more >> a; {report('partial', remaining=['more'])}")
    assert bench.run(step("a"), **GATE)["verification"] == "unverified"
    assert len(bench.prompts("worker")) == 6


def test_mending_a_rejected_change_does_not_drop_what_remains(bench):
    partial = report("partial", remaining=["the rest"])
    bench.agent(f"[ -e a ] || touch a stray; says 'outside its own' && rm stray && {report()} || {partial}")
    done = bench.run(step("a", files=["a"]), **GATE)
    assert (done["verification"], done.get("remaining")) == ("unverified", ["a: the rest"])


def test_a_later_attempt_does_not_replace_the_story_of_the_work(bench, project, session):
    first = report(summary="Added the feature.", subject="Add it", decided=["no cache"])
    tidied = report(summary="Removed a scratch file.", subject="Remove a scratch file")
    bench.agent(f"if [ -e stray ]; then rm stray; {tidied}; else touch a stray; {first}; fi")
    done = bench.run(step("a", files=["a"]))
    assert project.git("log", "-1", "--format=%B", done["branch"]).startswith("Add it\n\nAdded the feature.")
    assert hive_show(session, done["subtasks"][0]["id"])["handoffs"][0]["decided"] == ["no cache"]
    assert "was sent back. It changed files outside its own: stray" in bench.prompts("worker")[1]


@pytest.mark.parametrize(
    ("reviewer", "verification", "cell"), [(MET, "verified", "closed"), (NO_FINDINGS, "unverified", "open")]
)
def test_no_change_is_a_result_once_a_verifier_confirms_it(bench, session, reviewer, verification, cell):
    bench.agent(report("no_change", summary="It is there already."), reviewer=reviewer)
    done = bench.run(step("a"), pattern="ultrawork", **GATE)
    assert (done["verification"], states(done), turns(bench)) == (
        verification,
        [("done", 1)],
        ["worker", "reviewer"],
    )
    assert "It is there already." in bench.prompts("reviewer")[0]
    assert hive_show(session, done["epic_id"])["status"] == cell


def test_a_false_claim_of_no_change_gets_a_fix(bench):
    bench.agent(
        f"says 'Not met' && touch a || {report('no_change')}",
        reviewer=f"[ -e a ] && {MET} || {verdicts(('unmet', 'a is missing'))}",
    )
    done = bench.run(step("a"), **GATE)
    assert (done["verification"], states(done)) == ("verified", [("done", 1), ("merged", 1)])


@pytest.mark.parametrize(
    "trouble", [report("replan", reason="b is generated"), report("failed", reason="b is generated")]
)
def test_trouble_takes_the_run_back_to_the_planner_and_merged_work_stays(bench, session, trouble):
    first = plan(
        step("a", files=["a"]), step("b", files=["b"]), step("c", files=["c"], needs=[1]), acceptance=["all"]
    )
    bench.agent(
        f"case $SWARM_TITLE in b) touch b; {trouble};; *) touch $SWARM_TITLE;; esac",
        planner=f"says 'b is generated' && {plan(step('d', files=['d']))} || {first}",
    )
    done = bench.run(task="Do it", attempts=1, **GATE)
    assert [status for status, _ in states(done)] == ["merged", "skipped", "skipped", "merged"]
    assert {"a", "b", "c", "d"} & set(bench.files(done)) == {"a", "d"}
    assert (done["verification"], done["criteria"][0]["criterion"]) == ("verified", "all")
    assert hive_show(session, done["epic_id"])["status"] == "in_review"


def test_the_planner_is_asked_again_twice_at_most(bench):
    bench.agent(report("replan", reason="no"), planner=plan(step("a", files=["a"])))
    assert (bench.run(task="Do it")["status"], turns(bench)) == ("failed", ["planner", "worker"] * 3)


def test_a_planner_does_not_replace_cells_that_people_filed(bench, session):
    epic = hive_create_epic(session, "Epic", [NewSubtask("theirs")])["epic"]["id"]
    bench.agent(report("replan", reason="It cannot be done."))
    done = bench.run(epic=epic)
    assert (done["status"], turns(bench)) == ("failed", ["worker"])
    assert "It cannot be done." in done["subtasks"][0]["error"]


def test_in_a_hive_a_new_plan_needs_a_new_approval(bench):
    bench.agent(
        f"case $SWARM_TITLE in a) {report('replan', reason='WRONG')};; *) touch b;; esac",
        planner=f"says WRONG && {plan(step('b', files=['a', 'b']))} || {plan(step('a', files=['a']))}",
    )
    bench.run(task="Do it", pattern="hive")
    assert bench.command("approve", code=1)["status"] == "awaiting_approval"
    assert [each["title"] for each in bench.command("plan")["subtasks"]] == ["b"]
    assert "b" in bench.files(bench.command("approve"))


def test_a_question_is_answered_in_one_turn_and_leaves_no_branch(bench, project):
    bench.agent("false", planner=answer(answer="It retries three times."))
    printed = project.swarm("orchestrate", "swarm", "How often does it retry?").stdout
    assert "It retries three times." in printed
    assert (turns(bench), project.git("branch", "--list", "swarm/*"), "land" in printed) == (
        ["planner"],
        "",
        False,
    )


def test_a_planner_asks_and_everyone_hears_the_answer(bench, session):
    asks = report("blocked", reason="Which format?", options=["JSON", "TOML"])
    bench.agent("touch a", planner=f"says 'Use TOML' && {plan(step('a', files=['a']))} || {asks}")
    asked = bench.run(task="Add a config")
    assert (asked["status"], "2. TOML" in asked["reason"]) == ("blocked", True)
    assert f"answer {asked['run']} TEXT" in asked["next"]
    swarm_answer(session, asked["run"], "Use TOML")
    assert bench.resume()["status"] == "completed"
    assert all("Use TOML" in bench.prompts(role)[0] for role in ("worker", "reviewer"))


def test_a_one_line_task_takes_three_turns(bench):
    bench.agent("touch a", planner=plan(step("a", files=["a"]), acceptance=["a exists"]), reviewer=MET)
    assert bench.run(task="Add a", **GATE)["criteria"][0]["verdict"] == "met"
    assert turns(bench) == ["planner", "worker", "reviewer"]


@pytest.mark.parametrize("role", ["planner", "reviewer"])
def test_an_echoed_prompt_is_not_an_answer(bench, role):
    bench.agent("touch a", **{"planner": plan(step("a", files=["a"]))} | {role: 'cat "$PROMPT"'})
    assert bench.run(task="Add a")["status"] == "failed"


@pytest.mark.parametrize("pattern", ["swarm", "ralph"])
def test_a_landed_run_is_revised_on_its_branch_in_the_persons_words(bench, project, session, pattern):
    words = "Say 'hé' & {{ not }} <b>"
    bench.agent(
        "if says 'has since asked'; then echo 2 >> a; else echo 1 > a; fi",
        planner=plan(step("write", files=["a"])),
    )
    first = bench.run(task="Write a", pattern=pattern, **GATE)
    swarm_land(session)
    done = bench.command("revise", words)
    assert (done["run"], done["verification"], "landed" in done) == (first["run"], "verified", False)
    assert words in bench.prompts("worker")[1]
    assert hive_show(session, done["epic_id"])["status"] == "in_review"
    swarm_land(session)
    assert (project.root / "a").read_text() == "1\n2\n"


def test_an_answer_can_be_followed_up_with_a_change(bench):
    bench.agent(
        "touch a", planner=f"says 'Then add it' && {plan(step('a', files=['a']))} || {answer(answer='No.')}"
    )
    bench.run(task="Is there an a?")
    done = bench.command("revise", "Then add it")
    assert ("a" in bench.files(done), "answer" in done) == (True, False)
    assert "You answered: No." in bench.prompts("planner")[1]


def test_a_run_that_waits_for_an_answer_cannot_be_revised(bench, project):
    bench.agent(report("blocked", reason="Which?"))
    bench.run(step("a"))
    assert "is blocked" in project.swarm("orchestrate", "revise", "More", code=1).stderr


def hook(project, pattern):
    path = project.root / ".git/hooks/commit-msg"
    path.write_text(
        f'#!/bin/sh\nhead -1 "$1" | grep -Eq "{pattern}" || {{ echo "start with ABC-1"; exit 1; }}\n'
    )
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("history", "subject"),
    [
        (["feat: one", "fix(core): two", "docs: three"], "refactor: rename the parser"),
        (["build: one", "build: two", "docs: three"], "Rename the parser"),
    ],
)
def test_subjects_follow_the_convention_in_the_history(bench, project, history, subject):
    for each in history:
        project.git("commit", "--allow-empty", "-m", each)
    done = bench.run(step("Rename the parser", "touch a"))
    assert project.git("log", "-1", "--format=%s", done["branch"]) == subject


def test_a_worker_is_shown_no_pull_request_number_to_imitate(bench, project):
    project.commit({"b": ""})
    project.git("commit", "--amend", "-m", "fix: keep the bounds (#279) (#440)")
    bench.agent("touch a")
    bench.run(step("a"))
    assert "style of: fix: keep the bounds |" in bench.prompts("worker")[0]


def test_a_run_says_what_it_is_doing_before_it_has_subtasks(bench, project):
    bench.agent("false", planner=f"{until_file('go')}; {answer(answer='No need.')}")
    process = bench.start("swarm", "Anything", "--gate", until_file("go"))
    wait_until(lambda: bench.prompts("planner"))
    assert "Preparing a copy of the project" in bench.story()
    assert "Under way: the plan; the first run of the gates" in project.swarm("orchestrate", "status").stdout
    (bench.out / "go").touch()
    process.wait()
    assert "under_way" not in bench.status()


def test_a_refused_message_costs_no_attempt(bench, project):
    hook(project, "^ABC-1 ")
    bench.agent(f"touch a; says 'start with ABC-1' && {report(subject='ABC-1 Add a')}; true")
    done = bench.run(step("a"), attempts=1)
    assert states(done) == [("merged", 1)]
    assert project.git("log", "-1", "--format=%s", done["branch"]) == "ABC-1 Add a"


def test_a_person_gives_the_subject_that_a_command_cannot(bench, project, session):
    hook(project, "^ABC-1 ")
    asked = bench.run(step("a", "touch a"), attempts=1)["subtasks"][0]
    assert "start with ABC-1" in asked["question"]
    swarm_answer(session, asked["id"], "ABC-1 Add a")
    assert project.git("log", "-1", "--format=%s", bench.resume()["branch"]) == "ABC-1 Add a"


def test_a_worker_is_told_what_surrounds_its_subtask(bench, project):
    project.commit({"parser.py": "", "tests/test_parser.py": "", "CONTRIBUTING.md": ""})
    steps = (
        step("base"),
        step("middle", needs=[0]),
        step("top", files=["parser.py"], needs=[1]),
        step("after", needs=[2]),
    )
    bench.agent(
        f"""touch "$SWARM_SCRATCH/notes" || exit 1
        if [ $SWARM_TITLE = top ]; then echo > parser.py; else {OWN_FILE}; fi
        echo "Built $SWARM_TITLE." """,
        planner=plan(*steps, acceptance=["It parses"]),
    )
    assert bench.run(task="Parse", pattern="ultrawork", gates=["true"])["status"] == "completed"
    prompt = bench.prompts("worker")[2]
    told = ["It parses", "Built base.", "Built middle.", "- after (", "tests/test_parser.py"]
    assert [each for each in told if each not in prompt] == []
    assert "CONTRIBUTING.md" in bench.prompts("planner")[0]


def test_a_project_overrides_a_prompt(bench, project):
    project.commit({".swarm/prompts/worker.md": "\ufeffDo {{ title }}, please.\r\n"})
    bench.agent("touch a")
    bench.run(step("a"))
    assert bench.prompts("worker")[0].strip() == "Do a, please."

    project.commit({".swarm/prompts/worker.md": "One\n{% if %}"})
    with pytest.raises(Refusal, match=r"worker\.md, line 2"):
        bench.run(step("a"))

    project.commit({".swarm/prompts/worker.md": "\n"})
    with pytest.raises(Refusal, match="is empty"):
        bench.run(step("a"))


@pytest.mark.parametrize(
    ("said", "left"),
    [({"status": "done", "remaining": "None."}, None), ({"remaining": ["the docs"]}, ["a: the docs"])],
)
def test_what_remains_is_read_as_models_write_it(bench, said, left):
    bench.agent(f"touch a; {answer(**said)}")
    assert bench.run(step("a")).get("remaining") == left


def test_a_revision_with_no_criteria_of_its_own_is_still_checked(bench):
    bench.agent("echo more >> a", planner=plan(step("again", files=["a"])))
    bench.run(plan_file=bench.plan(step("a"), acceptance=["a exists"]))
    assert [each["criterion"] for each in bench.command("revise", "Twice")["criteria"]] == [
        "a exists",
        "Twice",
    ]
