import pytest

from hive.errors import Refusal
from hive.tools import NewSubtask, hive_create_epic
from learning.outcomes.patterns import maturity_of
from learning.settings import Settings
from learning.times import day
from learning.tools import (
    advise,
    learning_deprecate,
    learning_explain,
    learning_forget,
    learning_promote,
    learning_report,
    learning_reset,
    report_data,
    shape_patterns,
    swarm_record_outcome,
)
from tests.learning.helpers import DAY, NOW, attempt, finish, patterns, wait

TOKEN = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lL4"


def test_scores_follow_the_rules_at_their_boundaries(session):
    for success, minutes, errors, retries, score, feedback in [
        (True, 4.99, 0, 0, 1.0, "helpful"),
        (True, 5, 0, 0, 0.92, "helpful"),
        (True, 30, 2, 1, 0.78, "helpful"),
        (True, 31, 1, 1, 0.7, "helpful"),
        (True, 31, 3, 1, 0.62, "neutral"),
        (True, 31, 9, 2, 0.54, "neutral"),
        (False, 1, 0, 0, 0.6, "harmful"),
    ]:
        result = swarm_record_outcome(session, success, minutes * 60_000, None, errors, retries)
        assert result == {"score": score, "feedback": feedback}


@pytest.mark.parametrize(
    ("helpful", "harmful", "maturity", "avoid"),
    [
        (2.98, 0, "candidate", False),
        (2.995, 0, "established", False),
        (4.995, 0, "proven", False),
        (17, 3, "established", False),
        (18, 3, "proven", False),
        (7, 3.0001, "established", False),
        (6, 3, "deprecated", False),
        (2, 3, "deprecated", False),
        (1, 2, "deprecated", True),
        (0, 2, "candidate", False),
    ],
)
def test_maturity(helpful, harmful, maturity, avoid):
    assert maturity_of(Settings(), helpful, harmful) == (maturity, avoid)


def test_evidence_halves_in_ninety_days_and_a_warning_fades(session):
    finish(session, False, 4, patterns=["big bang"])
    finish(session, True, 2, days_ago=450, patterns=["big bang"])
    assert patterns(session)["big bang"].items() >= {"harmful": 4, "helpful": 0.06, "avoid": True}.items()
    wait(session, 90)
    assert patterns(session)["big bang"].items() >= {"harmful": 2, "maturity": "candidate"}.items()
    assert advise(session.store, "Anything").avoid == []


def test_as_of_leaves_out_what_came_later(session):
    finish(session, True, 4, days_ago=10, patterns=["slices"])
    finish(session, False, 9, patterns=["slices", "newer"])
    then = patterns(session, as_of=day(NOW - 10 * DAY))
    assert list(then) == ["slices"]
    assert (then["slices"]["harmful"], round(then["slices"]["helpful"])) == (0, 4)


def test_a_cell_counts_once_with_its_latest_outcome(session):
    finish(session, False, 3, cell="same", strategy="File Based")
    attempt(session, False, 3, cell="same", model="m")
    assert session.store.db.execute("SELECT count(*) FROM operations").fetchone()[0] == 2
    assert patterns(session)["file-based"]["harmful"] == 1
    finish(session, True, cell="same", strategy="file-based")
    assert patterns(session)["file-based"].items() >= {"helpful": 1, "harmful": 0}.items()


def test_what_is_no_evidence_changes_nothing(session):
    finish(session, False, 9, evidence=False, strategy="file-based", patterns=["scripts"])
    assert patterns(session) == {}
    assert advise(session.store, "Refactor the parser").strategy == "file-based"


def test_near_duplicates_merge_and_opposites_do_not(session):
    alike = ["Split by file type", "split-by-file-types", "Splitting by file type."]
    finish(session, True, patterns=[*alike, "parallelize migrations"])
    finish(session, True, patterns=[alike[2], "parallelise migrations"])
    assert {name: row["helpful"] for name, row in patterns(session).items()} == {
        "Split by file type": 2,
        "parallelize migrations": 2,
    }
    opposites = [
        ("split by layer", "don't split by layer"),
        ("slices with tests", "slices without tests"),
        ("tests before code", "code before tests"),
        ("tests first", "tests last"),
        ("sync calls", "async calls"),
        ("typed interfaces", "untyped interfaces"),
        ("stateful workers", "stateless workers"),
        ("micro commits", "macro commits"),
        ("increase parallelism", "decrease parallelism"),
        ("2 workers", "8 workers"),
        ("files < 10", "files > 10"),
        ("plan a", "plan b"),
        ("upload early", "unload early"),
    ]
    for good, bad in opposites:
        finish(session, True, patterns=[good])
        finish(session, False, patterns=[bad])
    found = patterns(session)
    for good, bad in opposites:
        assert (found[good]["harmful"], found[bad]["helpful"]) == (0, 0), good


def test_a_person_overrides_and_restores_the_evidence(session):
    finish(session, False, 4, patterns=["one big commit"])
    assert learning_promote(session, "One big commits", "Our hook needs it")["maturity"] == "proven"
    advice = advise(session.store, "Anything")
    assert advice.avoid == []
    assert "Our hook needs it" in advice.text
    assert learning_reset(session, "one big commit", "The hook is gone")["maturity"] == "deprecated"
    explained = learning_explain(session, "one big commit", limit=3)
    assert [row["verdict"] for row in explained["verdicts"]] == ["reset", "promote"]
    assert (len(explained["evidence"]), explained["total"], explained["next"]) == (3, 4, 3)

    learning_forget(session, "one big commit", "A broken gate")
    assert patterns(session) == {}
    wait(session, 1)
    finish(session, True, patterns=["one big commit"])
    assert patterns(session)["one big commit"].items() >= {"helpful": 1, "harmful": 0}.items()


def test_a_mistyped_pattern_is_not_created_by_accident(session):
    finish(session, True, patterns=["vertical slices"])
    with pytest.raises(Refusal, match=r"Did you mean vertical slices.*--new"):
        learning_deprecate(session, "vert slices", "No")
    learning_deprecate(session, "split by layer", "Layers change together", new=True)
    assert "Layers change together" in advise(session.store, "Anything").avoid[0]


def test_constants_can_change_after_the_fact(project, session):
    finish(session, True, 4, days_ago=10, patterns=["slices"])
    assert patterns(session)["slices"]["maturity"] == "established"
    project.write({"swarm.toml": "\ufeff[learning]\r\nhalf_life_days = 10\r\n"})
    assert patterns(session)["slices"].items() >= {"helpful": 2, "maturity": "candidate"}.items()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("half_life = 3", "Did you mean half_life_days"),
        ("half_life_days = 0", "half_life_days: .* greater than or equal to 0.01"),
        ("exploration = nan", "exploration: .* or equal to"),
        ("retry_scores = []", "retry_scores: .* at least 1"),
        ('search_by_meaning = "yes"', "search_by_meaning: .* boolean"),
        ("exploration = true", "exploration: .* number"),
        ("speed_scores = [1, 0.5]", "speed_scores: .* at least 3"),
        ("fast_minutes = 31", r"above slow_minutes. Fix it under \[learning\]"),
    ],
)
def test_bad_config_is_named(project, session, line, said):
    project.write({"swarm.toml": "[learning]\nexploration = 1\n"})
    learning_report(session)
    project.write({"swarm.toml": f"[learning]\n{line}\n"})
    for _ in range(2):  # only a table that passed is remembered
        with pytest.raises(Refusal, match=said):
            learning_report(session)


def test_bad_outcomes_are_refused(session):
    for changes, said in [
        ({"duration_ms": -1}, "duration_ms"),
        ({"at": "03/04/2026"}, "ISO"),
        ({"at": "2999-01-01"}, "future"),
        ({"patterns": [" "]}, "empty"),
        ({"task": f"Use {TOKEN}"}, "GitHub token"),
    ]:
        with pytest.raises(Refusal, match=said):
            swarm_record_outcome(session, **{"success": True, "duration_ms": 1} | changes)
    assert learning_report(session)["outcomes"] == 0


def test_the_runners_text_is_scrubbed_rather_than_refused(project, session):
    finish(session, True, task=f"Rotate {TOKEN} \udcff", strategy="file-based", cost_usd=float("nan"))
    attempt(session, True, task=f"Rotate {TOKEN}")
    session.store.flush()
    journal = project.git("log", "-p", "hive-state")
    assert "Rotate [redacted]" in journal
    assert TOKEN not in journal


def test_report_gives_trend_decay_and_cost(session):
    finish(session, True, 6, days_ago=60, strategy="risk-based", cost_usd=0.5)
    finish(session, False, 2, strategy="risk-based", cost_usd=1.5)
    finish(session, True, 3, patterns=["thin evidence"])
    attempt(session, True, model="priced", cost_usd=0.2)
    attempt(session, False, model="priced", cost_usd=0.1, evidence=False)
    attempt(session, True, model="unpriced")
    report = report_data(session.store, curves=True)
    risk = report["patterns"][0]
    assert risk["trend"] == "worsening"
    today = next(point for point in risk["curve"] if point["date"] == day(NOW))
    assert (today["helpful"], risk["curve"][-1]["harmful"]) == (risk["helpful"], 1)
    assert report["decaying"] == [{"name": "thin evidence", "becomes": "candidate", "in_days": 1}]
    assert report["strategies"][0].items() >= {"success_rate": 0.75, "cost_per_success": 1}.items()
    assert [(row["success_rate"], row["cost_usd"]) for row in report["models"]] == [(1, 0.3), (1, None)]


def test_names_stay_text_in_markdown(session):
    finish(session, False, 3, patterns=["a | <img src=x> [b](c)"])
    assert (
        r"| a \| \<img src=x\> \[b\](c) | deprecated, AVOID |"
        in learning_report(session, markdown=True)["markdown"]
    )


def test_patterns_are_read_from_a_plans_shape():
    assert shape_patterns([["a.py"]], [[]]) == ["one subtask for the whole task"]
    assert shape_patterns([["a.py"], []], [[], []]) == [
        "all subtasks in parallel",
        "subtasks without a file list",
    ]
    assert shape_patterns([["tests/a.py"], ["a.py"]], [[], [0]]) == [
        "subtasks in one chain",
        "tests before code",
    ]
    diamond = shape_patterns(
        [["t.py"], ["a.py", "a.test.ts"], ["contest.py"], ["d.py"]], [[], [0], [0], [1, 2]]
    )
    assert diamond == [
        "shared groundwork first",
        "integration subtask last",
        "tests in the same subtask as their code",
    ]


def test_an_outcome_for_a_cell_takes_its_task_from_the_epic(session):
    made = hive_create_epic(session, "Rename the logger", [NewSubtask(title="Rename it in the API")])
    swarm_record_outcome(session, False, 1000, made["subtasks"][0]["id"], strategy="file-based")
    text = advise(session.store, "Rename the logger again").text
    assert "file-based succeeded 0/1" in text
    assert "Failed: Rename it in the API" in text
