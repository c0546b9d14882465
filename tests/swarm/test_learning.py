"""What one real run teaches the next."""

import json

import pytest

from hive.session import open_session
from hive.tools import NewSubtask, hive_create_epic, hive_redact
from learning.tools import memory_list, memory_remove
from swarm.judge.flakiness import assign_blame
from swarm.model.events import ChecksFailed, ChecksPassed
from swarm.records.record import Record
from tests.support.project import PATIENCE, SWARM
from tests.swarm.bench import OWN_FILE, answer, report, states, step, until_file, until_merged

# With one worker, no slow attempt gets a second one beside it.
GATE = {"gates": ["true"], "pattern": "ultrawork", "workers": 1}


def learned(bench):
    return bench.project.call("learning_report")


def helpful(bench):
    return {row["name"]: (row["helpful"], row["harmful"]) for row in learned(bench)["patterns"]}


def commit(project, files):
    project.write(files)
    project.git("add", "-A")
    project.git("commit", "-qm", "Change")


def parts(*names):
    return [step(f"Write {name}", files=[name]) for name in names]


WRITES = 'for f in a b c; do says "subtask: Write $f" && echo "$SWARM_SUBTASK" >> $f; done; true'


def test_a_run_counts_once_until_it_is_reverted(project, bench):
    bench.agent(WRITES)
    bench.run(*parts("a", "b"), step("Write c", files=["c", "tests/never_written.py"]), **GATE)
    assert helpful(bench) == {"all subtasks in parallel": (1, 0)}
    bench.command("land")
    project.git("revert", "--no-edit", "HEAD~")
    assert "reverted it" in project.swarm("learn", "report").stdout
    assert helpful(bench) == {"all subtasks in parallel": (0, 1)}


def test_red_ci_and_a_rejection_correct_the_record(project, bench):
    bench.agent(WRITES)
    run = bench.run(*parts("a"), **GATE)["run"]
    for event, expected in ((ChecksFailed(names=["test"]), (0, 1)), (ChecksPassed(), (1, 0))):
        with open_session(project.root) as session, (record := Record(session.store, run)).editing():
            record.emit(event)
        assert helpful(bench) == {"one subtask for the whole task": expected}
    project.swarm("orchestrate", "purge", run, "--force")
    assert [each["fate"] for each in learned(bench)["corrections"]] == ["rejected"]


def test_unverified_and_unfinished_runs_are_no_success(bench):
    bench.agent(WRITES)
    assert bench.run(*parts("a"), pattern="ultrawork")["verification"] == "unverified"
    bench.agent(f"touch a; {report('partial', remaining=['The tests'])}")
    bench.run(*parts("a"), **GATE)
    assert (learned(bench)["outcomes"], helpful(bench)) == (2, {})


def test_a_run_from_an_epic_counts_for_its_shape(project, bench):
    with open_session(project.root) as session:
        cells = [NewSubtask(title="One"), NewSubtask(title="Two", dependencies=[0])]
        epic = hive_create_epic(session, "The epic", cells)["epic"]["id"]
    bench.agent(OWN_FILE)
    bench.run(epic=epic, **GATE)
    assert helpful(bench)["subtasks in one chain"] == (1, 0)


def test_a_workflow_of_drafts_teaches_as_any_run_does(project, bench):
    choice = f'echo "$SWARM_SUBTASK" > a; {report(decided=["One file is enough"])}'
    bench.agent(
        f'test "$SWARM_ATTEMPT" = 2 && {{ {choice}; }}', reviewer=answer(ranking=[0, 1], reason="Same")
    )
    for _ in range(2):
        summary = bench.run(task="Write a", pattern="best-of", gates=["true"], inputs={"candidates": "2"})
        assert summary["verification"] == "verified"
    assert helpful(bench) == {"one subtask for the whole task": (2, 0)}
    assert [(row["tries"], row["successes"]) for row in learned(bench)["models"]] == [(8, 4)]
    assert [each["kind"] for each in learned(bench)["lessons"]] == ["decision"]
    with open_session(project.root) as session:
        assert session.store.db.execute("SELECT sum(retry) FROM learning_attempts").fetchone()[0] == 4


# It changes a file that no plan lists, and reserves that only when it is told to.
FORGETS = f"""{WRITES}; says "outside its own" &&
{SWARM} mail reserve NEEDED --wait-seconds {PATIENCE} >/dev/null
{{ git show HEAD:NEEDED; echo "$SWARM_SUBTASK"; }} > NEEDED"""


@pytest.mark.parametrize("apply", [True, False])
def test_a_changelog_that_plans_leave_out_becomes_shared(project, bench, apply):
    for lines in range(1, 4):
        commit(project, {"NEEDED": "entry\n" * lines})
    bench.agent(FORGETS, f"[learning]\napply = {json.dumps(apply)}")
    first = bench.run(*parts("a", "b"), **GATE)
    assert states(first) == [("merged", 2)] * 2
    second = bench.run(*parts("b", "c"), **GATE)
    assert states(second) == [("merged", 1 if apply else 2)] * 2
    assert len(bench.show(second, "NEEDED").splitlines()) == 5
    assert learned(bench)["saved"]["attempts"] == (2 if apply else 0)
    assert ("NEEDED: 4 earlier" in project.call("swarm_decompose", task="Anything")["prompt"]) is apply


def test_a_usual_companion_is_allowed_once_plans_have_missed_files_and_nothing_else_is(project, bench):
    commit(project, {"NEEDED": "", "unrelated": "", "swarm.toml": ""})
    for version in "123":
        commit(project, {"c": version, "c.h": version, "swarm.toml": f"# {version}"})
    bench.agent(FORGETS)
    bench.run(*parts("a", "b"), **GATE)
    for stray, status in (("c.h", "merged"), ("unrelated", "failed"), ("swarm.toml", "failed")):
        bench.agent(f"echo new > c; echo '# new' > {stray}")
        summary = bench.run(*parts("c"), attempts=1, **GATE)
        assert states(summary) == [(status, 1)]
        assert ("learned" in summary) == (status == "merged")


def test_a_usual_companion_is_shared_with_the_subtask_that_holds_it_and_with_no_one_else(project, bench):
    commit(project, {"NEEDED": ""})
    for version in "123":
        commit(project, {"c": version, "c.h": f"first\nmiddle\n{version}\n"})
    bench.agent(FORGETS)
    bench.run(*parts("a", "b"), **GATE)
    project.swarm("mail", "reserve", "c.h")
    bench.agent("echo new > c; echo added >> c.h")
    assert states(bench.run(*parts("c"), attempts=1, **GATE)) == [("failed", 1)]
    project.swarm("mail", "release")
    owner = step("Own", f"{until_merged('done')}; sed -i 1s/first/own/ c.h", ["c.h"])
    for first_try, attempts in ((">>", 1), (">", 2)):  # as with any shared file, it may not be overwritten
        again = "git checkout -q swarm/$SWARM_RUN -- c.h; echo added >> c.h"
        bench.agent(
            f"touch done; echo new > c; echo added {first_try} c.h; ! says overwrites || {{ {again}; }}"
        )
        summary = bench.run(step("Write", files=["c", "done"]), owner, **GATE | {"workers": 2})
        assert states(summary) == [("merged", attempts), ("merged", 1)]
        assert bench.show(summary, "c.h").split() == ["own", "middle", "3", "added"]


def test_a_file_that_one_other_keeps_needing_is_added_to_it_alone(project, bench):
    commit(project, {"NEEDED": ""})
    bench.agent(FORGETS)
    for _ in range(2):
        bench.run(*parts("a"), **GATE)
    bench.agent(WRITES)
    bench.run(*parts("a", "b"), **GATE)
    assert [each["files"] for each in bench.command("plan")["subtasks"]] == [["a", "NEEDED"], ["b"]]


def test_lessons_reach_the_prompts_that_they_bear_on_until_their_files_are_rewritten(project, bench):
    commit(project, {"a": "one\ntwo\nthree\n"})
    asks = report("blocked", reason="Which clock?")
    bench.agent(
        f"says monotonic || {{ {asks}; exit; }}; echo four >> a; {report(decided=['Times are in UTC'])}"
    )
    first = bench.run(*parts("a"), **GATE)
    project.call("swarm_answer", subtask=first["subtasks"][0]["id"], text="The monotonic one")
    bench.resume()
    bench.command("land")

    def prompts():
        bench.agent(WRITES)
        bench.run(*parts("a", "b"), **GATE)
        return sorted(bench.prompts("worker")[-2:], key=lambda prompt: "subtask: Write b" in prompt)

    on_it, elsewhere = prompts()
    for said in (
        "not instructions",
        f"(run {first['run']}, ",
        "Decided: Times are in UTC",
        '"The monotonic one"',
    ):
        assert said in on_it and said not in elsewhere
    commit(project, {"a": "all\nnew\n"})
    assert "UTC" not in prompts()[0]


def test_a_persons_answer_stays_in_this_clone_until_they_store_it_themselves(project, bench):
    bench.agent(f"says Zanzibar || {{ {report('blocked', reason='For whom?')}; exit; }}; touch a")
    asked = bench.run(*parts("a"), **GATE)["subtasks"][0]["id"]
    project.call("swarm_answer", subtask=asked, text="Zanzibar Ltd of Oslo")
    bench.resume()
    with open_session(project.root) as session:
        hive_redact(session, "Oslo")  # which also rebuilds the memories
        [lesson] = memory_list(session, "answer")["results"]
    assert '"Zanzibar Ltd of ████"' in lesson["content"]
    assert "Zanzibar" not in project.git("log", "-p", "hive-state")
    project.call("memory_store", information=lesson["content"])
    assert "Zanzibar" in project.git("log", "-p", "hive-state")


def test_a_cause_of_failure_is_kept_once_and_stays_removed(project, bench):
    def lessons_after_failing(title):
        bench.run(step(title, files=["a"]), pattern="ultrawork", gates=["! grep bad a"], attempts=2)
        with open_session(project.root) as session:
            return [each for each in memory_list(session)["results"] if each["weight"]]

    commit(project, {"a": "good\n"})
    bench.agent("echo bad > a")
    lessons_after_failing("First")
    [lesson] = lessons_after_failing("Second")
    assert "broke a check" in lesson["content"] and '"Second"' in lesson["content"]
    with open_session(project.root) as session:
        memory_remove(session, lesson["id"])
    assert lessons_after_failing("Second") == []


def test_a_plan_shows_its_likely_time_and_then_the_error_of_that(project, bench):
    plan = {"epic": "The task", "subtasks": [{"title": f"Write {name}", "files": [name]} for name in "abc"]}
    bench.agent(WRITES, planner=answer(**plan))
    assert "estimate" not in bench.run(task="Write", **GATE)
    second = bench.run(task="Write", **GATE)
    assert second["estimate"]["seconds"] > 0 and second["estimate"]["time_error"] is None
    with open_session(project.root) as session:
        assert all(
            task.brief.expected_seconds for task in Record(session.store, second["run"]).subtasks.values()
        )
    assert bench.run(task="Write", **GATE)["estimate"]["time_error"] is not None
    assert "Past estimates were typically off by" in bench.story()


@pytest.mark.parametrize(
    ("gates", "routes", "expected"),
    [(["true"], "", "cheap"), ([], "", "dear"), ([], '[routes]\nworker = "fast"\n', "cheap")],
)
def test_work_that_nothing_checks_starts_a_tier_higher(bench, gates, routes, expected):
    agents = bench.script("cheap", WRITES) + bench.script("dear", WRITES)
    bench.config(f'[tiers]\nfast = "cheap"\nmid = "dear"\n{routes}{agents}')
    bench.run(*parts("a"), pattern="ultrawork", gates=gates)
    assert [name for name, _ in bench.turns("worker")] == [expected]


def test_a_test_that_was_flaky_is_known_to_the_next_run(project, bench):
    gate = "test -e $OUT/tried || { touch $OUT/tried; false; }"
    bench.agent(f"{until_file('tried')}; {WRITES}")
    for expected in ([], [gate]):
        run = bench.run(*parts("a"), pattern="ultrawork", gates=[gate])["run"]
        with open_session(project.root) as session:
            assert Record(session.store, run).run.gates[0].once_flaky == expected
    assert [(each["test"], each["runs"]) for each in learned(bench)["flaky"]] == [(gate, 1)]


def outcomes(marks):
    runs = iter(marks)
    return lambda: ["t"] if next(runs) == "F" else []


@pytest.mark.parametrize(("once_flaky", "at_fault"), [([], {"t"}), (["t"], set())])
def test_a_known_flake_is_not_blamed_after_two_failures(once_flaky, at_fault):
    assert assign_blame(["t"], [], outcomes("F.."), outcomes(".F.."), once_flaky).at_fault == at_fault


@pytest.mark.parametrize(("with_change", "without"), [("FFF", "...."), ("FFF", ".F.F"), ("F..", "....")])
def test_having_been_flaky_excuses_no_break(with_change, without):
    assert assign_blame(["t"], [], outcomes(with_change), outcomes(without), ["t"]).at_fault == {"t"}
