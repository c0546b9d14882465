"""A result with green gates is still unverified if part of it is known to be missing or wrong."""

from tests.swarm.bench import OWN_FILE, finding, report, step, verdicts


def outcome(summary):
    return summary["status"], summary["verification"], summary.get("reason", "")


def test_a_skipped_subtask_leaves_the_result_unverified_and_it_still_lands(bench, project):
    failed = bench.run(step("a", "touch a"), step("b", "false"), gates=["true"], attempts=1)
    id = failed["subtasks"][1]["id"]
    done = bench.command("skip", id)
    assert outcome(done) == ("completed", "unverified", f"The result is unverified: {id} was skipped.")
    bench.command("land")
    assert (project.root / "a").exists()


def skipping_the_fix(bench, reviewer, fixer):
    bench.agent(f'if [ "$SWARM_STEP" = build ]; then {OWN_FILE}; else {fixer}; fi', reviewer=reviewer)
    asked = bench.run(step("a"), gates=["true"], attempts=1)
    return bench.command("skip", asked["subtasks"][-1]["id"])


def test_an_open_blocking_finding_leaves_it_unverified_and_is_not_quoted(bench):
    done = skipping_the_fix(bench, finding("A hole"), report("no_change", rejected=["It is fine"]))
    said = "The result is unverified: 1 blocking finding(s) of a review are open."
    assert outcome(done) == ("completed", "unverified", said)


def test_an_unmet_criterion_leaves_it_unverified(bench):
    done = skipping_the_fix(bench, verdicts(("unmet", "It is missing")), report("blocked", reason="How?"))
    said = "The result is unverified: 1 of its acceptance criteria are not met."
    assert outcome(done) == ("completed", "unverified", said)


def test_an_unchecked_criterion_leaves_it_unverified_and_it_still_lands(bench):
    bench.agent(OWN_FILE, reviewer=verdicts(("unchecked", "It needs a browser")))
    done = bench.run(step("a"), gates=["true"])
    said = "The result is unverified: no verifier has checked 1 of its acceptance criteria."
    assert outcome(done) == ("completed", "unverified", said)
    bench.command("land")
