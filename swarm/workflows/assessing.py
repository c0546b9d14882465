"""The steps that have a change read: review and verification, and the fixes that follow from them."""

from swarm.model import result
from swarm.model.attempt import Finding
from swarm.model.lifecycle import DELIVERED
from swarm.model.result import Assessment
from swarm.model.state import RunState
from swarm.model.task import Brief, OwnStep, Question, ReviewKind, Span, Task
from swarm.model.workflow import Review, Verify
from swarm.workflows.decisions import Decision, End, has_agents, made_lately

ONE_TURN_LINES = 600  # up to this size, the code reviewer checks the criteria too
ONE_TURN_SECURITY_LINES = 60  # and up to this one, the security of code that calls for that


def review(step: Review, state: RunState) -> Decision | None:
    run, rounds = state.run, result.assessments(state)
    if decision := _follow_up(state, rounds):
        return decision
    reviews = [each for each in rounds if each.checked("code")]
    last = reviews[-1] if reviews else None
    this_batch = [each for each in reviews if each.readers[0].batch == run.batch]
    # A worker's denial is never the last word, so it gets a reading even when the rounds are used up.
    is_disputed = bool(last and last is rounds[-1] and last.was_declined)
    # A denial beside a fix gets only one more, or fixes could go on for ever.
    most = step.rounds + bool(last and last.unfixed and last.fix and last.fix.report.handoff.get("rejected"))
    has_news = run.head not in (last and last.at, run.batch_base or run.base)
    if not _has_reviewers(state) or not (is_disputed or (has_news and len(this_batch) < most)):
        return None

    since = (this_batch[-1].at if this_batch else run.batch_base) or run.base
    is_whole = not run.workflow.has_workers  # a person's own change, of which no worker has told us anything
    new = [task.work for task in _merged_since(state, reviews[-1] if reviews else None)]
    lines, is_sensitive = sum(work.lines for work in new), is_whole or any(work.is_sensitive for work in new)
    turns: list[list[ReviewKind]] = [["code"]]
    if is_sensitive and (is_whole or lines > ONE_TURN_SECURITY_LINES):
        turns.append(["security"])
    elif is_sensitive:
        turns[0].append("security")
    verify = run.workflow.find(Verify)
    if verify and _is_wanted(verify, state) and not state.with_status("pending"):
        if lines > ONE_TURN_LINES:
            turns.append(["acceptance"])
        else:
            turns[0].append("acceptance")
    return _readers(state, turns, since)


def verify(step: Verify, state: RunState) -> Decision | None:
    rounds = result.assessments(state)
    if decision := _follow_up(state, rounds):
        return decision
    last = next((each for each in reversed(rounds) if each.checked("acceptance")), None)
    latest = max((task.batch for task in state.subtasks.values()), default=0)
    is_current = last and last.at == state.run.head and last.readers[0].batch >= latest
    if (is_current and not (last and last.was_declined)) or not (
        _is_wanted(step, state) and _has_reviewers(state)
    ):
        return None
    return _readers(state, [["acceptance"]], (last and last.at) or state.run.base)


def _is_wanted(step: Verify, state: RunState) -> bool:
    has_result = state.run.head != state.run.base
    return bool(result.unchanged(state) or (has_result and (step.always or state.run.acceptance)))


def _follow_up(state: RunState, rounds: list[Assessment]) -> Decision | None:
    """One worker takes all that a round has found. Its cell does not say what, since the hive is shared."""
    last = rounds[-1] if rounds else None
    if not last or last.fix or not (last.blocking or last.unmet) or not state.run.workflow.has_workers:
        return None
    points = [_bullet(finding) for finding in last.blocking]
    points += [f"- Not met: {criterion} {verdict.evidence}".rstrip() for criterion, verdict in last.unmet]
    said = "\n".join(points)
    is_unmet = bool(last.unmet or not (last.checked("code") or last.checked("security")))
    limit = (state.run.workflow.find(Verify) or Verify()).rounds
    failures = len(made_lately(state, "acceptance fix"))
    if is_unmet and failures + 1 >= limit:
        return End("failed", f"After {failures + 1} round(s) the verifier still finds:\n{said}")

    step: OwnStep = "acceptance fix" if is_unmet else "review fix"
    notes = f"A review found this. Fix each point or, if it is mistaken, say why in `rejected`.\n{said}"
    fix = Task(
        step=step,
        title="Meet the acceptance criteria" if is_unmet else "Fix review findings",
        brief=Brief(notes=notes),
        cause=last.readers[0].id,
        batch=state.run.batch,
    )
    if len(rounds) > 1 and (earlier := rounds[-2].fix) and _is_raised_again(state, rounds):
        choice = "Answer with what the worker should do, or `skip` this to accept the code as it is."
        asked = f"A reviewer insists:\n{said}\nThe worker had declined: {earlier.report.reply}"
        fix.question = Question("dispute", f"{asked}\n{choice}")
    return [fix]


def _is_raised_again(state: RunState, rounds: list[Assessment]) -> bool:
    """A finding was declined if the fix left its file alone."""
    before, last = rounds[-2:]
    assert before.fix
    if before.fix.status not in DELIVERED:
        return False
    declined = {finding.file for finding in before.blocking if finding.file not in before.fix.work.changed}
    if before.was_declined:
        # Findings that move from file to file must not go on for ever either.
        declines = sum(each.was_declined for each in rounds if each.readers[0].batch == state.run.batch)
        return declines > 1 or "" in declined or any(each.file in (*declined, "") for each in last.blocking)
    repeated = {finding.problem for finding in before.blocking} & {
        finding.problem for finding in last.blocking
    }
    is_explained = bool(before.fix.report.handoff.get("rejected"))
    return any(
        each.file and each.file in declined and (is_explained or each.problem in repeated)
        for each in last.blocking
    )


def _merged_since(state: RunState, earlier: Assessment | None) -> list[Task]:
    started = earlier.readers[0].attempts[0].number if earlier and earlier.readers[0].attempts else 0
    return [task for task in state.with_status("merged") if task.attempts and task.last.number > started]


def _readers(state: RunState, turns: list[list[ReviewKind]], since: str) -> list[Task]:
    names: dict[ReviewKind, OwnStep] = {
        "code": "code review",
        "security": "security review",
        "acceptance": "verification",
    }
    readers: list[Task] = []
    for checks in turns:
        step, is_verdict = names[checks[0]], "acceptance" in checks
        readers.append(
            Task(
                id=state.next_id(step),
                kind="verdict" if is_verdict else "report",
                step=step,
                title=f"the {step}",
                reads=Span(since, state.run.head),
                checks=checks,
                criteria=result.criteria_to_check(state) if is_verdict else [],
                cause=readers[0].id if readers else None,
                batch=state.run.batch,
            )
        )
    return readers


def _has_reviewers(state: RunState) -> bool:
    """The host of a run of subagents decides for itself when to review."""
    return has_agents(state) and not state.run.hosted


def _bullet(finding: Finding) -> str:
    return f"- {finding.describe()}"
