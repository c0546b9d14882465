"""What a run does when no work is under way: plan, review, verify, fix, go to the next batch, or end.

The patterns differ only in the numbers that this file reads.
"""

from dataclasses import replace

from hive.errors import Refusal
from swarm.agents import FAULTS
from swarm.engine.inquiries import Answer
from swarm.engine.outcomes import PROVIDER_RETRIES, ask_about_tests
from swarm.judge.evidence import cover
from swarm.judge.gates import Gate
from swarm.runs import cells
from swarm.runs.record import Record
from swarm.runs.state import SETTLED, Inquiry, RunStatus
from swarm.workspace.commits import changed_files

PLANNER_TRIES = 3
REVIEWER_TRIES = 3


def stop(record: Record, status: RunStatus, reason: str = "") -> None:
    """End the run with this status, once its workers have stopped. The first reason stands."""
    if not record.run.stopping:
        record.run.stopping, record.run.reason = status, reason


def advance(record: Record) -> None:
    """Give the run something to do, or stop it."""
    run = record.run
    if run.epic_id is None:
        run.inquiries = [Inquiry(kind="plan")]
    elif any(each.status not in SETTLED and each.batch <= run.batch for each in record.subtasks.values()):
        _stuck(record)
    elif not (
        _complete_gates(record)
        or _fix_gates(record)
        or _review(record)
        or _next_batch(record)
        or _verify(record)
    ):
        stop(record, "completed")


def _stuck(record: Record) -> None:
    for status in ("awaiting_approval", "blocked", "failed"):
        if found := record.with_status(status):
            names = ", ".join(subtask.id for subtask in found[:5]) + ", ..." * (len(found) > 5)
            stop(record, status, f"{len(found)} subtask(s) {status.replace('_', ' ')}: {names}.")
            return
    outside = sorted({need for subtask in record.with_status("pending") for need in subtask.outside_needs})
    stop(record, "blocked", f"The rest waits for cells outside the run: {', '.join(outside[:10])}.")


def _uses_agents(record: Record) -> bool:
    """A plan of command workers alone calls no model."""
    return any(each.run is None and each.status != "skipped" for each in record.subtasks.values())


def _review(record: Record) -> bool:
    run = record.run
    unread = run.head != (run.reviewed or run.base)
    if not (unread and run.reviews < run.pattern.review_rounds and _uses_agents(record)):
        return False
    run.inquiries = [Inquiry(kind=kind, head=run.head) for kind in ("code review", "security review")]
    return True


def _next_batch(record: Record) -> bool:
    run = record.run
    later = [subtask.batch for subtask in record.subtasks.values() if subtask.batch > run.batch]
    if later:
        record.tell("The batch is merged. The next one starts.")
        run.batch, run.reviews, run.review_from = min(later), 0, run.head
    return bool(later)


def _complete_gates(record: Record) -> bool:
    """The final commit must pass each subtask's own check, and any new project's tests."""
    run = record.run
    if run.head in (run.proved, run.base) or record.with_status("pending"):
        return False
    run.proved = run.head
    new = [Gate(each.verify, "verify", True) for each in record.with_status("merged") if each.verify]
    if run.detects_gates:
        changed = changed_files(record.repo.root, run.base, run.head)
        new += cover(record.repo.root, run.head, changed, run.gates, run.evidence)
    known = {gate.command for gate in run.gates}
    added = {gate.command: replace(gate, required=True) for gate in new if gate.command not in known}
    run.gates += added.values()
    return bool(added)


def _fix_gates(record: Record) -> bool:
    run = record.run
    gate = next((gate for gate in run.gates if gate.required and gate.green is False), None)
    if gate is None or record.with_status("pending"):  # a later batch may be the one that mends it
        return False
    if _uses_agents(record) and run.gate_fixes < run.pattern.gate_rounds:
        run.gate_fixes += 1
        said = "This must pass when the task is done. Fix the cause, not the check."
        # Not in the description, which is shared: a gate may print what it read from `.env`.
        fix = cells.add_fix(record, f"Make `{gate.command}` pass", said)
        fix.feedback = f"`{gate.command}` fails:\n{gate.output}"
    else:
        stop(record, "failed", f"`{gate.command}` had to end green, and still fails:\n{gate.output[-1500:]}")
    return True


def _verify(record: Record) -> bool:
    run = record.run
    if not run.pattern.verify_rounds or run.head in (run.accepted, run.base) or not _uses_agents(record):
        return False
    run.inquiries = [Inquiry(kind="verification", head=run.head)]
    return True


def after_inquiry(record: Record, inquiry: Inquiry, answer: Answer) -> None:
    run, reply = record.run, answer.reply
    inquiry.running = False
    if reply.ending == "cancelled" or reply.limit or (reply.ending != "finished" and run.stopping):
        return
    if reply.ending in FAULTS:
        is_clients = reply.ending == "client_fault"
        inquiry.faults, inquiry.fallback = inquiry.faults + 1, inquiry.fallback + 1
        trouble = "agent cannot run" if is_clients else "model is not answering"
        culprit = "client" if is_clients else "provider"
        record.tell(f"The {inquiry.kind}'s {trouble}. {reply.detail[:200]}")
        if inquiry.faults > PROVIDER_RETRIES:
            stop(
                record,
                "blocked",
                f"The {culprit} failed {inquiry.faults} times in the {inquiry.kind}: {reply.detail[:300]}",
            )
        return
    inquiry.attempts += 1
    problem = answer.problem
    if reply.ending != "finished":
        problem, inquiry.conversation = f"Its turn ended: {reply.ending}. {reply.detail[-500:]}", None
    if inquiry.kind == "plan":
        _planned(record, inquiry, answer, problem)
    elif inquiry.subtask:
        run.inquiries.remove(inquiry)
        subtask = record.subtasks[inquiry.subtask]
        if answer.agrees and not problem:
            subtask.tests_allowed_by, subtask.changed_tests = "a reviewer", ""
            record.tell(f"A reviewer agreed to the changed tests of {subtask.title}. {answer.reason}")
        else:
            ask_about_tests(record, subtask, f"A reviewer did not agree to that. {answer.reason}\n")
    elif problem:
        _not_reviewed(record, inquiry, problem)
    else:
        record.tell(f"The {inquiry.kind} has {len(answer.findings or ())} finding(s).")
        inquiry.findings, inquiry.worktree = answer.findings, None
        if all(each.findings is not None for each in run.inquiries):
            _act_on_findings(record)


def _not_reviewed(record: Record, inquiry: Inquiry, problem: str) -> None:
    """The inquiry stays open, so it is asked again: now, or when the run is resumed."""
    inquiry.feedback = problem
    record.tell(f"The {inquiry.kind} was not done. {' '.join(problem.split())[:300]}")
    if inquiry.attempts >= REVIEWER_TRIES:
        inquiry.attempts, inquiry.conversation, inquiry.tier = 0, None, None
        said = f"The {inquiry.kind} gave no usable report in {REVIEWER_TRIES} tries. {problem[:1000]}"
        step = "Give reviews a stronger model, or read the diff yourself and `land --partial`."
        stop(record, "failed", f"{said}\n{step}")


def _planned(record: Record, inquiry: Inquiry, answer: Answer, problem: str) -> None:
    run = record.run
    run.strategy = answer.strategy
    if not problem and answer.checked and answer.checked.plan:
        try:
            cells.adopt_plan(record, answer.checked.plan, by_person=False)
        except Refusal as refusal:  # a limit of the hive's own, such as on the files of one cell
            problem = refusal.message
        else:
            for warning in answer.checked.warnings:
                record.warn(warning)
            run.inquiries = []
            return
    inquiry.feedback = problem
    record.tell(f"Plan {inquiry.attempts} was refused: {' '.join(problem.split())[:300]}")
    if inquiry.attempts >= PLANNER_TRIES:
        run.inquiries = []
        step = "Reword the task, use a stronger model, or write the plan yourself and pass --plan."
        stop(
            record,
            "failed",
            f"The planner gave no valid plan in {PLANNER_TRIES} tries. {problem[:1000]}\n{step}",
        )


def _act_on_findings(record: Record) -> None:
    run = record.run
    verifying, head = run.inquiries[0].kind == "verification", run.inquiries[0].head
    by_file: dict[str, list[str]] = {}
    for inquiry in run.inquiries:
        for finding in inquiry.findings or ():
            # One worker takes all that the verifier found, since it is about the whole.
            said = (
                f"- {finding['file']}: {finding['problem']}" if finding["file"] else f"- {finding['problem']}"
            )
            by_file.setdefault("" if verifying else finding["file"], []).append(said)
    run.inquiries = []
    if not verifying:
        run.reviews, run.reviewed = run.reviews + 1, head
        for file, problems in by_file.items():
            said = (
                "A review found the following. If it is mistaken, change nothing and say why.\n"
                + "\n".join(problems)
            )
            cells.add_fix(record, f"Fix review findings{file and f' in {file}'}", said, from_review=True)
        return
    run.verifications += 1
    unmet = "\n".join(by_file.get("", ()))
    if not unmet:
        run.accepted = head
    elif run.verifications < run.pattern.verify_rounds:
        cells.add_fix(record, "Meet the acceptance criteria", f"The verifier found these unmet:\n{unmet}")
    else:
        stop(record, "failed", f"After {run.verifications} round(s) the verifier still finds:\n{unmet}")
        run.verifications = 0  # a resume buys as many rounds again
