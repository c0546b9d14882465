"""What was proved about a result and what was not, and so whether it is verified."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from swarm.judge.gates import gate_for
from swarm.listings import is_within
from swarm.model import result
from swarm.model.gates import Evidence, Gate
from swarm.model.state import RunState

if TYPE_CHECKING:
    from swarm.judge.judge import Judgement

MAX_SHOWN = 20


def add_judgement(evidence: Evidence, judgement: "Judgement", allowed_by: str) -> None:
    evidence.new_tests = [*evidence.new_tests, *judgement.new_tests][:MAX_SHOWN]
    evidence.new_test_count += max(len(judgement.new_tests) - len(judgement.renamed_tests), 0)
    evidence.renamed_test_count += len(judgement.renamed_tests)
    evidence.edited_tests = sorted({*evidence.edited_tests, *judgement.edited_tests})
    evidence.changed_expectations |= dict.fromkeys(judgement.changed_expectations, allowed_by)


class Doubt(NamedTuple):
    reason: str  # why the result is not verified, or ""
    stops_landing: bool = False


def cover(
    root: Path, commit: str, changed: Iterable[str], gates: Sequence[Gate], evidence: Evidence
) -> list[Gate]:
    """Note which of the changed projects have no tests. Returns gates for those that have gained some.

    This is for detected gates. Whoever names their own has said what covers the project.
    """
    from swarm.judge.discovery import discover

    found = discover(root, commit)
    deepest_first = sorted(found.projects, key=len, reverse=True)
    owners = {path: next((each for each in deepest_first if is_within(path, each)), None) for path in changed}
    tested = {gate.folder for gate in gates if gate.kind == "test"}
    evidence.untested = sorted(set(found.untested).intersection(owners.values()))
    evidence.unowned = [] if "" in tested else [path for path in owners if owners[path] is None][:MAX_SHOWN]
    # A check beside a folder's old ones is new. One in their place is only another way to run them.
    unchanged = {check.command for check in found.checks}
    old = [gate for gate in gates if gate.kind == "test" and gate.source != "verify"]
    replaced = {gate.folder for gate in old if gate.command not in unchanged}
    return [
        gate_for(check)
        for check in found.checks
        if check.kind == "test"
        and check.folder not in replaced
        and all(gate.command != check.command for gate in gates)
        and any(is_within(path, check.folder) for path in owners)
    ]


def doubt_about(gates: Sequence[Gate], evidence: Evidence) -> Doubt:
    for gate in gates:
        if gate.not_run and gate.kind == "test":
            return Doubt(f"`{gate.command}` cannot run, since {gate.not_run}", stops_landing=True)
        if gate.is_untried:
            return Doubt(f"`{gate.command}` has not run", stops_landing=True)
        if gate.required and gate.green is False:
            return Doubt(f"`{gate.command}` does not pass", stops_landing=True)
        if gate.unusable:
            return Doubt(
                f"`{gate.command}` fails with no test passing, so it could not judge", stops_landing=True
            )
        if gate.green is False and gate.unreached:
            said = f"`{gate.command}` has old failures, so its step `{gate.unreached}` may not have run"
            return Doubt(f"{said} (list each step as a gate of its own)", stops_landing=True)
    if not gates:
        return Doubt("there is no gate")
    # A runner that skipped every test has tested nothing.
    if not any(gate.kind == "test" and (gate.passed or not gate.skipped) for gate in gates):
        return Doubt("no gate runs a test")
    if evidence.untested:
        return Doubt(f"no test covers {_projects(evidence.untested)}")
    return Doubt("")


def unverified_because(state: RunState) -> Doubt:
    doubt = doubt_about(state.run.gates, state.run.evidence)
    if left := result.remaining(state):
        return Doubt(
            " and ".join(filter(None, [f"part of the task remains ({left[0][:200]})", doubt.reason])),
            doubt.stops_landing,
        )
    if doubt.reason:
        return doubt
    if unfinished := _unfinished(state):
        return Doubt(unfinished)
    if not state.run.hosted and (claims := result.unconfirmed(state)):
        return Doubt(f"no verifier has confirmed that {claims[0].id} needed no change")
    is_a_result = state.with_status("merged") or (result.unchanged(state) and not state.run.hosted)
    if not is_a_result:
        return Doubt("nothing was merged")
    unchecked = sum(each.verdict == "unchecked" for _, each in result.verdicts(state))
    return Doubt(f"no verifier has checked {unchecked} of its acceptance criteria" if unchecked else "")


def _unfinished(state: RunState) -> str:
    """What is known to be missing or wrong. It quotes no finding, since that may be private."""
    if blocking := [each for each in result.open_findings(state) if each.severity == "blocking"]:
        return f"{len(blocking)} blocking finding(s) of a review are open"
    if unmet := [each for _, each in result.verdicts(state) if each.verdict == "unmet"]:
        return f"{len(unmet)} of its acceptance criteria are not met"
    if skipped := result.skipped(state):
        return f"{skipped[0].id} was skipped"
    return ""


def describe_evidence(gates: Sequence[Gate], evidence: Evidence) -> list[str]:
    """For a reviewer, who cannot run them."""
    said = []
    for gate in gates:
        if gate.green is not None:
            counts = "".join(f", {count} {name}" for name, count in _counts(gate).items())
            said.append(f"`{gate.command}` {'passes' if gate.green else 'fails, as it did before'}{counts}")
    if evidence.new_tests:
        said.append(f"{evidence.new_test_count} new tests, among them: {', '.join(evidence.new_tests[:8])}")
    if changed := list(evidence.changed_expectations)[:MAX_SHOWN]:
        said.append(f"These tests now expect something else: {', '.join(changed)}")
    return said + _not_checked(gates, evidence)


def why_unfit(gates: Sequence[Gate], *, plan_is_known: bool) -> str:
    """The cause and the cure, if a gate cannot judge any change. A plan may make it the task to mend one."""
    for gate in gates:
        if gate.not_run and gate.kind == "test":
            cure = (
                "Install it, activate the environment that has it, or name the checks that can run here as "
                "`gates` in swarm.toml. Then resume."
            )
            return f"The gate `{gate.command}` cannot run: {gate.not_run}. {cure}"
        # A person's own command may be a linter, or may be meant to turn green, so that goes on.
        is_the_tests = gate.source == "detected" or gate.failed
        if plan_is_known and gate.unusable and is_the_tests and not gate.required:
            cure = (
                "Install what it needs, activate the environment that has it, or name other checks as "
                "`gates` in swarm.toml. Then resume. If making it pass is the task, start the run with "
                "--gate and this command."
            )
            said = f"`{gate.command}` fails before any change, with no test passing, so it can judge nothing."
            return f"{said} {cure}\n{gate.output[-1500:]}"
    return ""


def as_json(commit: str, gates: Sequence[Gate], evidence: Evidence) -> dict[str, Any]:
    ran = [gate for gate in gates if gate.green is not None]
    expectations = list(evidence.changed_expectations.items())
    shown = {
        "commit": commit,
        "ran": [{"command": gate.command, "green": gate.green} | _counts(gate) for gate in ran],
        "new_tests": evidence.new_tests,
        "new_test_count": evidence.new_test_count,
        "renamed_test_count": evidence.renamed_test_count,
        "old_failures": [name for gate in ran if not gate.required for name in _failures(gate)][:MAX_SHOWN],
        "flaky_tests": [test for gate in gates for test in gate.flaky_tests][:MAX_SHOWN],
        "edited_tests": evidence.edited_tests[:MAX_SHOWN],
        "changed_expectations": [{"test": test, "allowed_by": who} for test, who in expectations[:MAX_SHOWN]],
        "changed_expectation_count": len(expectations),
        "not_checked": _not_checked(gates, evidence),
    }
    return {key: value for key, value in shown.items() if value or key == "ran"}


def _counts(gate: Gate) -> dict[str, int]:
    counts = {"passed": gate.passed, "failed": gate.failed, "skipped": gate.skipped}
    return counts if any(counts.values()) else {}


def _failures(gate: Gate) -> list[str]:
    return gate.failing or ([] if gate.green else [gate.command])


def _not_checked(gates: Sequence[Gate], evidence: Evidence) -> list[str]:
    said = [f"`{gate.command}` did not run, since {gate.not_run}." for gate in gates if gate.not_run]
    for gate in gates:
        if gate.unusable:
            said.append(f"`{gate.command}` fails as a whole, so it showed nothing about the change.")
        elif gate.green is False and (gate.kind == "test" or gate.unreached):
            later = (
                f"`{gate.unreached}` may not have been"
                if gate.unreached
                else "any step after its tests was not"
            )
            said.append(f"`{gate.command}` has old failures, so {later} reached.")
        elif gate.green and gate.source == "detected" and gate.kind == "test" and not _counts(gate):
            said.append(f"`{gate.command}` does not report each test, so only its exit code was compared.")
    if evidence.untested:
        said.append(f"No test covers {_projects(evidence.untested)}.")
    if evidence.unowned:
        said.append(f"These belong to no project that has tests: {', '.join(evidence.unowned)}.")
    return said


def _projects(folders: list[str]) -> str:
    return ", ".join(f"{folder}/" if folder else "the top folder" for folder in folders[:MAX_SHOWN])
