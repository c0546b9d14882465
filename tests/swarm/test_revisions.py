"""Revisions and new plans lose nothing: not the person's words, their commits, or unfinished work."""

from hive.tools import hive_create
from swarm.tools import swarm_answer, swarm_land
from tests.support.project import PATIENCE
from tests.swarm.bench import answer, report, states, step, until_file, wait_until
from tests.swarm.test_reports import GATE, MET, plan, turns

A, B, C = (plan(step(name, files=[name])) for name in "abc")
REPLAN = report("replan", reason="WRONG")


def test_a_revision_of_a_landed_run_starts_from_what_the_person_has_committed_since(bench, project, session):
    bench.agent("echo theirs >> a", planner=A)
    bench.run(task="Write a", **GATE)
    swarm_land(session)
    (project.root / "a").write_text("mine\n")
    project.git("commit", "-am", "Mine")
    assert bench.command("revise", "More")["verification"] == "verified"
    swarm_land(session)
    assert (project.root / "a").read_text() == "mine\ntheirs\n"


def test_a_question_about_a_result_takes_one_turn_and_is_remembered(bench):
    planner = f"if says 'Do that'; then {B}; elif says 'Why so'; then {answer(answer='Or b.')}; else {A}; fi"
    bench.agent("touch $SWARM_TITLE", planner=planner, reviewer=MET)
    bench.run(task="Write a", **GATE)
    done = bench.command("revise", "Why so?")
    assert (turns(bench)[3:], done["answer"], done["verification"]) == (["planner"], "Or b.", "verified")
    bench.command("revise", "Do that")
    assert all(words in bench.prompts("planner")[-1] for words in ("Why so?", "Or b."))


def test_a_new_plan_for_a_revision_is_told_of_the_revision(bench):
    bench.agent(
        f"[ $SWARM_TITLE = b ] && {REPLAN} || touch $SWARM_TITLE",
        planner=f"if says WRONG; then {C}; elif says SLASH; then {B}; else {A}; fi",
    )
    bench.run(task="Write a")
    assert "c" in bench.files(bench.command("revise", "Accept a SLASH"))
    assert "Accept a SLASH" in bench.prompts("planner")[-1]


def test_a_run_whose_planner_failed_is_planned_once_and_in_full(bench):
    bench.agent("echo 1 >> a", planner=f"test -e $OUT/mended && {A} || echo Hm")
    assert bench.run(task="Write a")["status"] == "failed"
    (bench.out / "mended").touch()
    assert states(bench.command("revise", "In short")) == [("merged", 1)]
    (prompt,) = bench.prompts("planner")[3:]
    assert "Plan only that" not in prompt


def test_the_planner_of_a_revision_is_told_to_plan_the_failed_work_too(bench):
    bench.agent(
        f"[ $SWARM_TITLE = b ] && {REPLAN} || touch $SWARM_TITLE",
        planner=f"says SLASH && {C} || {answer(answer='No idea.')}",
    )
    assert bench.run(step("a", files=["a"]), step("b", files=["b"]))["status"] == "failed"
    bench.command("revise", "Accept a SLASH")
    assert "Plan only that" not in bench.prompts("planner")[-1]


def test_a_revision_gives_failed_work_that_no_plan_replaces_another_try(bench):
    bench.agent(f"says SLASH && touch $SWARM_SUBTASK || {report('failed')}")
    assert bench.run(task="Write a", pattern="ralph", attempts=1, **GATE)["status"] == "failed"
    assert [status for status, _ in states(bench.command("revise", "Accept a SLASH"))] == ["merged"] * 2


def test_an_answer_outlives_the_subtask_that_asked(bench, session):
    asks = report("blocked", reason="Which?")
    bench.agent(
        f"if [ $SWARM_TITLE = b ]; then touch b; elif says TOML; then {REPLAN}; else {asks}; fi", planner=B
    )
    swarm_answer(session, bench.run(step("a", files=["a"]))["run"], "Use TOML")
    assert "b" in bench.files(bench.resume())
    assert "Use TOML" in bench.prompts("worker")[-1]


def test_a_persons_cell_waits_for_what_replaces_its_dependency(bench, session):
    bench.agent(
        f"case $SWARM_TITLE in a) {until_file('filed')}; {REPLAN};; "
        "theirs) cp c d;; *) touch $SWARM_TITLE;; esac",
        planner=plan(step("b", files=["b"]), step("c", files=["c"], needs=[0])),
    )
    process = bench.start("team", "--plan", bench.plan(step("a", files=["a"])))
    wait_until(lambda: bench.prompts("worker"))
    run = bench.status()
    hive_create(session, "theirs", parent_id=run["epic_id"], depends_on=[run["subtasks"][0]["id"]])
    (bench.out / "filed").touch()
    process.wait(PATIENCE)
    assert states(bench.status()) == [("skipped", 1), *[("merged", 1)] * 3]
    assert "theirs (" not in bench.prompts("planner")[0]


def test_in_a_hive_a_revision_may_ask_and_its_plan_needs_approval(bench, session):
    asks = report("blocked", reason="Which?")
    bench.agent(
        "touch $SWARM_TITLE", planner=f"if says TOML; then {B}; elif says SLASH; then {asks}; else {A}; fi"
    )
    bench.run(task="Write a", pattern="hive", **GATE)
    bench.command("approve")
    swarm_answer(session, bench.command("revise", "Accept a SLASH", code=1)["run"], "Use TOML")
    assert bench.resume()["status"] == "awaiting_approval"
    done = bench.command("approve")
    assert (done["verification"], states(done)) == ("verified", [("merged", 1)] * 2)


def test_leftover_subtasks_do_not_start_while_the_planner_revises(bench):
    bench.agent('[ $SWARM_TITLE != a ] && touch "$SWARM_TITLE"', planner=f"says SLASH && {C}")
    steps = (step("a", files=["a"], batch=0), step("b", files=["b"], batch=1))
    assert bench.run(*steps, attempts=1)["status"] == "failed"
    done = bench.command("revise", "Accept a SLASH")
    assert states(done) == [("skipped", 1), ("skipped", 0), ("merged", 1)]
