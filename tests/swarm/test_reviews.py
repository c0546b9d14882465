"""Reviews remember, stay in proportion, and check each criterion."""

import pytest

from hive.tools import hive_show
from swarm.tools import swarm_answer, swarm_skip
from tests.swarm.bench import NO_FINDINGS, OWN_FILE, answer, finding, kinds, report, states, step, verdicts

DENIES = report("no_change", summary="It is checked upstream.")
LATE_FINDING = (
    f"if says 'the verifier'; then {NO_FINDINGS}; elif says 'made a fix'; "
    f"then {finding('HOLE', file='b')}; else {finding('more')}; fi"
)


def test_a_finding_gets_a_fix_and_the_next_round_reads_only_that(bench):
    fixed = report(summary="Now checked.")
    bench.agent(
        f"if says 'no bounds check'; then echo safe > a; {fixed}; else echo bad | tee a > b; fi",
        reviewer=f"grep -q bad a && {finding('no bounds check', line=1)} || {verdicts(('met', 'line 1'))}",
    )
    done = bench.run(plan_file=bench.plan(step("a", files=["a", "b"]), acceptance=["a is safe"]))
    assert (done["status"], bench.show(done, "a"), "findings" in done) == ("completed", "safe", False)
    first, second = bench.prompts("reviewer")
    assert ("b/b" in first, "b/b" in second) == (True, False)
    assert "a:1: no bounds check\n- The worker made a fix, and replied: Now checked." in second


def test_review_stops_after_two_rounds(bench):
    bench.agent("echo more >> a", reviewer=f'says "code reviewer" && {finding("more")} || {NO_FINDINGS}')
    assert bench.run(step("a"))["status"] == "completed"
    assert kinds(bench) == ["code reviewer", "code reviewer", "verifier"]


def test_a_minor_finding_is_listed_and_starts_no_work(bench):
    bench.agent(OWN_FILE, reviewer=finding("a poor name", severity="Minor"))
    done = bench.run(step("a"))
    assert (states(done), done["findings"][0]["problem"]) == ([("merged", 1)], "a poor name")


def test_a_finding_names_the_commit_that_was_read_once_the_head_has_moved_on(project, bench):
    found = [{"file": "a", "line": 1, "problem": each, "severity": each} for each in ("minor", "blocking")]
    reviewer = f"if says 'made a fix'; then {NO_FINDINGS}; else {answer(findings=found)}; fi"
    bench.agent("echo line >> a", reviewer=reviewer)
    done = bench.run(step("a"))
    assert [each["commit"] for each in done["findings"]] == [project.git("rev-parse", f"{done['branch']}^")]


@pytest.fixture
def dispute(bench):
    bench.agent(
        f"if says 'Fix it anyway'; then echo safe > a; elif [ -e a ]; then {DENIES}; else echo bad > a; fi",
        reviewer=f"grep -q bad a && {finding('HOLE in the login')} || {NO_FINDINGS}",
    )
    blocked = bench.run(step("a"))
    assert (blocked["status"], len(bench.prompts("reviewer"))) == ("blocked", 2)
    return blocked["subtasks"][-1]


def test_a_declined_finding_that_is_raised_again_goes_to_the_person(bench, session, dispute):
    assert "HOLE in the login" in dispute["question"]
    assert "It is checked upstream." in dispute["question"]
    swarm_answer(session, dispute["id"], "Fix it anyway")
    done = bench.resume()
    assert (done["status"], bench.show(done, "a")) == ("completed", "safe")


def test_a_finding_that_the_person_accepts_is_listed_and_stays_out_of_the_hive(
    bench, project, session, dispute
):
    swarm_skip(session, dispute["id"])
    done = bench.resume()
    assert (done["status"], done["findings"][0]["problem"]) == ("completed", "HOLE in the login")
    cells = str([hive_show(session, each["id"]) for each in done["subtasks"]])
    assert ("HOLE" in cells, "upstream" in cells) == (False, False)
    assert hive_show(session, done["epic_id"])["status"] == "in_review"


def test_a_reviewer_may_withdraw_a_finding(bench):
    bench.agent(
        f"[ -e a ] && {DENIES} || touch a",
        reviewer=f"says upstream && {NO_FINDINGS} || {finding('unchecked')}",
    )
    done = bench.run(step("a"))
    assert (done["status"], states(done), "findings" in done) == (
        "completed",
        [("merged", 1), ("done", 1)],
        False,
    )


@pytest.mark.parametrize(
    ("code", "expected", "reads_security"),
    [
        ("echo 'x = 1' > a.py", ["code reviewer"], False),
        ("echo 'eval(text)' > a.py", ["code reviewer"], True),
        ("{ seq 100; echo 'eval(text)'; } > a.py", ["code reviewer", "security reviewer"], True),
        ("seq 1000 > a.py", ["code reviewer", "verifier"], False),
    ],
)
def test_reviews_are_in_proportion_to_the_change(bench, code, expected, reads_security):
    bench.agent(code)
    bench.run(step("a"))
    assert (kinds(bench), "security faults" in "".join(bench.prompts("reviewer"))) == (
        expected,
        reads_security,
    )


@pytest.mark.parametrize("pattern", ["swarm", "team", "ultrawork", "pipeline", "ralph"])
def test_each_criterion_is_checked_with_the_gates_evidence(bench, pattern):
    bench.agent(OWN_FILE, reviewer=verdicts(("met", "a:1")))
    plan = bench.plan(step("a"), acceptance=["first", "second"])
    done = bench.run(plan_file=plan, pattern=pattern, gates=["true"])
    assert [(each["criterion"], each["verdict"]) for each in done["criteria"]] == [
        ("first", "met"),
        ("second", "unchecked"),
    ]
    assert "`true` passes" in bench.prompts("reviewer")[0]


def test_criteria_that_no_model_read_are_shown_as_unchecked(bench, project):
    plan = bench.plan(step("a", "touch a"), acceptance=["It is fast"])
    assert "Unchecked: It is fast" in project.swarm("orchestrate", "swarm", "--plan", plan).stdout


def test_a_reviewer_is_never_a_weaker_model_than_the_author(bench):
    agents = "".join(bench.script(name, OWN_FILE) for name in ("small", "large"))
    bench.config(
        f'{agents}[tiers]\nfast = "small"\nmid = "large"\n[routes]\nreviewer = "fast"\ndeep = "mid"\n'
    )
    bench.run(step("a", category="deep"))
    assert [name for role in ("worker", "reviewer") for name, _ in bench.turns(role)] == ["large", "large"]


def test_a_finding_that_the_last_fix_passes_over_is_listed(bench):
    bench.agent("echo more >> a", reviewer=LATE_FINDING)
    assert [each["problem"] for each in bench.run(step("a")).get("findings", ())] == ["HOLE"]


def test_a_finding_that_the_last_fix_rejects_is_read_again(bench):
    bench.agent(f"echo more >> a; {report(rejected=['b is fine'])}", reviewer=LATE_FINDING)
    assert "A reviewer insists" in bench.run(step("a"))["subtasks"][-1].get("question", "")


def test_a_finding_stays_out_of_the_hive_when_a_criterion_is_unmet_too(bench, session):
    both = answer(findings=[{"file": "b", "problem": "HOLE"}], criteria=[{"verdict": "unmet"}])
    bench.agent(
        f"echo more >> a; says HOLE && {report(summary='Left the HOLE.', rejected=['the HOLE'])} || true",
        reviewer=f"says 'made a fix' && {NO_FINDINGS} || {both}",
    )
    assert "HOLE" not in str(hive_show(session, bench.run(step("a"))["subtasks"][1]["id"]))
