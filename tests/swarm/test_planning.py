import json
from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mail.paths import Paths
from swarm.planning.validate import check_file, check_plan
from swarm.tools import swarm_decompose
from swarm.tools import swarm_validate_decomposition as validate
from tests.swarm.bench import states, step, until_file

PLAN = {
    "epic": {"title": "Auth {braces}"},
    "subtasks": [
        {"title": "a", "files": ["./src/a.py"]},
        {"title": "b", "files": ["src"], "dependencies": [0]},
    ],
}
TEXT = json.dumps(PLAN, indent=2)


def plan_text(*steps):
    return json.dumps({"epic": {"title": "t"}, "subtasks": steps})


@pytest.mark.parametrize(
    "answer",
    [
        TEXT,
        f'I read {{the}} code and {{"this": "file"}}.\n```json\n{TEXT}\n```\nShall I go on?',
        json.dumps(TEXT),
        json.dumps(f"Here:\n```\n{TEXT}\n```"),
        json.dumps({"response": TEXT}),
        json.dumps({"plan": PLAN}),
        f'A draft: {{"subtasks": [oops]}}. The real one: {TEXT}',
        "\ufeff" + TEXT.replace("\n", "\r\n").replace('"subtasks"', '"Subtasks"'),
    ],
)
def test_a_plan_is_found_in_what_models_write(session, answer):
    checked = validate(session, answer)
    assert checked["errors"] == []
    assert checked["cell_tree"]["subtasks"][0] == {"title": "a", "files": ["src/a.py"]}


@pytest.mark.parametrize(
    "answer", [TEXT[:-20], TEXT.replace("0\n", "0,\n"), '{"a": ' * 50_000, "No plan.", '{"' * 500_000]
)
def test_an_answer_with_no_whole_plan_is_a_fault(session, answer):
    checked = validate(session, answer)
    assert (checked["valid"], len(checked["errors"])) == (False, 1)


def test_every_fault_is_reported_at_once(session):
    answer = plan_text(
        step("a", needs=[1], files=["../outside"]),
        step("b", needs=[0, 9]),
        step("c", files=["src/*.py"], estimated_complexity=9),
        step("d", files=["src/**"], needs=[3]),
        {"files": ["x"], "id": 5},
    )
    checked = validate(session, answer)
    expected = [
        "estimated_complexity",
        "[4].title is missing",
        "../outside",
        "index 9",
        "itself",
        "cycle",
        "overlap",
    ]
    assert len(checked["errors"]) == len(expected)
    assert all(part in said for part, said in zip(expected, checked["errors"], strict=True))
    assert checked["warnings"] == ["subtasks[4].id is not a known key. It is ignored."]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.lists(
        st.sampled_from(["a", "a/b", "ab", "a/*.py", "a/b.py", "**/b", "*", "b/{c,d}", "b/c", "a.b", "A"]),
        min_size=1,
        max_size=6,
    )
)
def test_the_overlaps_found_are_those_of_every_pair(session, patterns):
    paths = Paths(session.store.repo)
    plan = json.loads(plan_text(*(step("s", "true", [pattern]) for pattern in patterns)))
    expected = sum(bool(paths.overlap(a, b)) for a, b in combinations(patterns, 2))
    assert len(check_plan(session.store, plan, by_person=False).errors) == expected


def test_a_toml_plan_as_windows_saves_it(session, tmp_path):
    text = '[epic]\ntitle = "t"\n\n[[subtasks]]\nTitle = "a"\nfiles = "a.py"\n'
    (tmp_path / "Plan.TOML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert check_file(session.store, tmp_path / "Plan.TOML").plan.subtasks[0].files == ["a.py"]


@pytest.mark.parametrize(
    ("task", "strategy"),
    [
        ("Rename the logger across all files", "file-based"),
        ("Add a feature for exporting reports", "feature-based"),
        ("Fix the security bug in login", "risk-based"),
        ("Research and compare queue libraries", "research-based"),
    ],
)
def test_decompose_chooses_a_strategy(session, task, strategy):
    brief = swarm_decompose(session, task)
    assert brief["strategy"] == strategy
    assert task in brief["prompt"]
    assert "run" not in brief["expected_schema"]["$defs"]["PlannedSubtask"]["properties"]


def test_the_planner_gets_its_faults_back_while_the_gates_are_tried(bench):
    bad, good = (plan_text(step("a", files=["a"]), step("b", files=[name])) for name in "ab")
    bench.agent(
        'says "subtask: a" && touch a || touch b',
        planner=f"touch \"$OUT/planning\"; if says refused; then echo '{good}'; else echo '{bad}'; fi",
    )
    done = bench.run(task="Two files", gates=[until_file("planning")])
    assert states(done) == [("merged", 1)] * 2
    assert len(bench.prompts("planner")) == 2
    assert "overlap on a" in bench.prompts("planner")[1]


def test_a_hopeless_planner_is_asked_three_times(bench):
    bench.agent("true", planner="echo I would rather not")
    done = bench.run(task="Anything")
    assert (done["status"], done["epic_id"], len(bench.prompts("planner"))) == ("failed", None, 3)


def test_recorded_failures_change_the_next_plan(bench, project):
    bench.agent("false")
    before = project.call("swarm_decompose", task="Add a feature for exporting reports")
    plan = bench.plan(
        *(step(name, files=[name]) for name in "abcd"), strategy=before["strategy"], patterns=["big bang"]
    )
    for _ in range(3):  # a run counts once, however many subtasks it has
        failed = bench.run(plan_file=plan, task="Add a feature for exporting reports", attempts=1)
    after = project.call("swarm_decompose", task="Add a feature for exporting reports")
    assert before["avoid"] == []
    assert any("big bang" in said for said in after["avoid"])
    assert failed["run"] in after["prompt"]
