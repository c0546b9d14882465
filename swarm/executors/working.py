"""One attempt in a workspace: a base commit, a prompt and limits in; a commit, a report and usage out."""

import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hive.private import open_private
from swarm.agents import AgentSpec, OnAction, Reply, TurnRequest, Usage, run_agent
from swarm.environments import SetupFailed
from swarm.environments.manifests import is_manifest
from swarm.environments.neighbours import correct_paths
from swarm.executors import schemas
from swarm.executors.base import Assignment, AttemptResult
from swarm.executors.delivery import commit_message, inspect_change, leak_problem
from swarm.executors.reports import agent_report, command_report
from swarm.judge.relevance import covering_tests
from swarm.model.attempt import Report, Work
from swarm.prompts import section, without_echo
from swarm.sandbox.refusals import refused_writes
from swarm.sandbox.unconfined import unconfined_warning
from swarm.workspace import commits, patches
from swarm.workspace.commit_hooks import HooksRefused, MessageRefused, commit_through_hooks
from swarm.workspace.context import RunContext
from swarm.workspace.merging import merge_change
from swarm.workspace.places import turn_log
from swarm.workspace.saving import MAX_IGNORED_BYTES, Saved, ignored_copy, save
from swarm.workspace.subjects import candidates, recent_subjects
from swarm.workspace.workspace import Workspace

_STOPPED = ("blocked", "replan", "failed")  # its work is saved, but not offered


def run_attempt(
    context: RunContext, assignment: Assignment, stop: threading.Event, on_action: OnAction
) -> AttemptResult:
    workspace = Workspace(context, assignment.workspace, assignment.rank)
    log = turn_log(context.logs, assignment.attempt)
    if assignment.role != "worker":  # whatever it changes is thrown away
        assert isinstance(assignment.doer, AgentSpec)
        _check_out_base(workspace, assignment, log, stop)
        return AttemptResult(reply=_run_agent(workspace, assignment, assignment.doer, log, stop, on_action))

    conflicts, resolved, notes = _prepare(workspace, assignment, log, stop)
    with workspace.during_turn(assignment.attempt):
        result = _work(workspace, _told_of(context, conflicts, assignment), log, stop, on_action)
    assignment = replace(assignment, base=workspace.base)  # Reserving a file may have moved it.
    conflicts += workspace.notes.get("conflicts", ())
    result.warnings += [*notes, *_sandbox_warnings(workspace, log)]
    messages = _commit_messages(context, assignment, result.report)
    if (saved := save(workspace, assignment.attempt, messages[0])) is None:
        workspace.release()
        result.work.commit, result.problem = assignment.earlier, "It removed its own folder."
        return result

    conflicts = sorted({*assignment.conflicts, *conflicts, *saved.conflicts})
    result.work = Work(saved.commit, saved.ref, messages[0], conflicts=conflicts)
    result.work.resolved = sorted({*resolved, *workspace.notes.get("resolved", ())})
    if saved.left_out:
        copy = ignored_copy(context, assignment.task)
        kept = f"A copy of up to {MAX_IGNORED_BYTES // 1_000_000} MB, smallest files first, is in {copy}."
        step = f"{kept} To land such a file, name it among the subtask's files."
        result.warnings.append(
            f"{assignment.title} made {', '.join(saved.left_out[:10])}, which git ignores. {step}"
        )
    if saved.copy:
        result.work.commit = None
        result.problem = (
            "It left work that a commit of this repository cannot hold: an edit inside a submodule, or an "
            f"unreadable file. A copy is in {saved.copy}."
        )
        workspace.release()
    elif saved.secrets:
        result.problem = leak_problem(saved.secrets)
    elif result.reply.ending == "finished" and result.report.status not in _STOPPED and not result.problem:
        if context.git.has_commit_hooks and commits.changed_files(
            context.root, assignment.base, saved.commit
        ):
            _run_hooks(workspace, assignment, saved, messages, result, log, stop)
        inspect_change(context, assignment.base, result, may_be_reviewed=assignment.may_be_reviewed)
        _correct_manifests(workspace, assignment.attempt, result.work)
    if isinstance(assignment.doer, str) and not result.report.question:
        workspace.release()
    return result


def keep_prompt(context: RunContext, log: Path, prompt: str) -> None:
    with open_private(log.with_suffix(".md"), "wb") as file:
        file.write(context.secrets.mask(prompt).encode(errors="replace"))


def _correct_manifests(workspace: Workspace, attempt: int, work: Work) -> None:
    tree, checkout = workspace.path, workspace.context.checkout
    corrected = [path for path in work.changed if is_manifest(path) and correct_paths(tree, checkout, path)]
    if corrected and (saved := save(workspace, attempt, work.message)):
        work.commit = saved.commit


def _prepare(
    workspace: Workspace, assignment: Assignment, log: Path, stop: threading.Event
) -> tuple[list[str], list[str], list[str]]:
    """Check out the base with the earlier work on top. Returns conflicts left, those resolved, and notes."""
    context, base, earlier = workspace.context, assignment.base, assignment.earlier
    # A killed runner, or a person, may have left more than was last saved.
    if (found := save(workspace, f"before-{assignment.attempt}")) and workspace.cell == assignment.task:
        earlier = found.commit
    tree = notes = None
    conflicts: list[str] = []
    resolved: list[str] = []
    # A script is run afresh, since running it on its own output could do the work twice.
    if earlier and not isinstance(assignment.doer, str):
        tree, conflicts, resolved, _ = merge_change(context, base, earlier, stop, for_worker=True)
        # An attempt that was killed has told nobody of the conflicts that it was given.
        conflicts = sorted({*conflicts, *patches.left_unresolved(context.root, base, tree)})
        # It gets the packages that it added, unless it broke a manifest, which is the worker's to mend.
        with suppress(SetupFailed):
            carried = commits.commit_tree(context.root, tree, [base], "Earlier work\n", context.identity)
            notes = workspace.reset(carried, log, stop)
    if notes is None:
        notes = _check_out_base(workspace, assignment, log, stop)
    workspace.begin(assignment.task, base, tree, assignment.files)
    return conflicts, resolved, notes


def _check_out_base(
    workspace: Workspace, assignment: Assignment, log: Path, stop: threading.Event
) -> list[str]:
    """With its packages, unless a change in the merge queue broke their install. The gates send that back."""
    try:
        return workspace.reset(assignment.base, log, stop)
    except SetupFailed:
        if not assignment.starts_early:
            raise
        return []


def _told_of(context: RunContext, conflicts: list[str], assignment: Assignment) -> Assignment:
    """Add what only git knows."""
    is_new_agent = isinstance(assignment.doer, AgentSpec) and not assignment.goes_on
    tests = covering_tests(context.root, assignment.base, assignment.files) if is_new_agent else []
    said = conflicts and (
        f"## Conflicts\nYour changes conflict with work that has merged, in: {', '.join(conflicts)}\n"
        "Resolve each so that both sides' intent is kept, and remove the markers.\n"
    )
    prompt = f"{assignment.prompt}\n{section('Tests that cover your files', ', '.join(tests))}{said or ''}"
    return replace(assignment, prompt=prompt, follow_up=assignment.follow_up + (said or ""))


def _commit_messages(context: RunContext, assignment: Assignment, report: Report) -> list[str]:
    whole = report.after(assignment.reported)
    history, offered = recent_subjects(context.root, assignment.base), [whole.subject, report.subject]
    subjects = candidates(history, offered, assignment.title, whole.summary)
    body = whole.summary or assignment.description
    if assignment.is_private:
        # A commit may be pushed, and could give away a security hole. The worker's subject is a last resort.
        subjects, body = list(dict.fromkeys([*candidates(history, [], assignment.title, ""), *subjects])), ""
    return [context.secrets.mask(commit_message(assignment.task, subject, body)) for subject in subjects]


def _work(
    workspace: Workspace, assignment: Assignment, log: Path, stop: threading.Event, on_action: OnAction
) -> AttemptResult:
    if assignment.doer is None:
        return AttemptResult(reply=Reply("finished"))
    if isinstance(assignment.doer, str):
        return _run_command(workspace, assignment, assignment.doer, log, stop)
    reply = _run_agent(workspace, assignment, assignment.doer, log, stop, on_action)
    try:
        return AttemptResult(reply=reply, report=agent_report(reply.text))
    except ValueError as error:
        return AttemptResult(reply=reply, problem=f"Its report is malformed: {error}")


def _run_agent(
    workspace: Workspace,
    assignment: Assignment,
    agent: AgentSpec,
    log: Path,
    stop: threading.Event,
    on_action: OnAction,
) -> Reply:
    goes_on = assignment.goes_on
    prompt = commits.readable(assignment.follow_up if goes_on else assignment.prompt)
    keep_prompt(workspace.context, log, prompt)
    request = TurnRequest(
        prompt=prompt,
        fresh_prompt=commits.readable(assignment.prompt) if goes_on else "",
        conversation=assignment.conversation,
        cwd=workspace.path,
        role=assignment.role,
        name=assignment.worker,
        owner=workspace.owner,
        log=log,
        limits=assignment.limits,
        env=workspace.environment() | _variables(workspace, assignment),
        sandbox=workspace.sandbox.for_worker(),
        secrets=workspace.context.secrets,
        checkout=workspace.context.checkout,
        schema=schemas.for_worker() if assignment.role == "worker" else assignment.schema,
    )
    reply = run_agent(agent, request, stop, on_action)
    return replace(reply, text=without_echo(reply.text, prompt))


def _run_command(
    workspace: Workspace, assignment: Assignment, command: str, log: Path, stop: threading.Event
) -> AttemptResult:
    keep_prompt(workspace.context, log, assignment.prompt)
    told = {
        "SWARM_PACKET": str(log.with_suffix(".md")),
        "SWARM_FEEDBACK": assignment.feedback.replace("\0", ""),
    }
    ended = workspace.shell(
        command, log, assignment.limits.seconds, stop, _variables(workspace, assignment) | told
    )
    report = command_report(ended.tail)
    reply = Reply("finished", usage=Usage(0, 0))
    if ended.ending != "exited":
        reply = replace(reply, ending=ended.ending, detail=ended.tail)
    elif ended.code and report.status not in _STOPPED:
        reply = replace(
            reply, ending="failed", detail=f"Its command exited with code {ended.code}.\n{ended.tail}"
        )
    return AttemptResult(reply=reply, report=report)


def _variables(workspace: Workspace, assignment: Assignment) -> dict[str, str]:
    return assignment.env | {
        "SWARM_AGENT": assignment.worker,
        "SWARM_WORKER": "1",
        "SWARM_SUBTASK": assignment.task,
        "SWARM_ATTEMPT": str(assignment.count),
        "SWARM_SCRATCH": str(workspace.scratch),
        "SWARM_STEP": assignment.step,
        "SWARM_TITLE": commits.readable(assignment.title).replace("\0", ""),
    }


def _sandbox_warnings(workspace: Workspace, log: Path) -> list[str]:
    """An agent carries on after a refused write, so only its log shows one."""
    if workspace.sandbox.backend is None:
        return [unconfined_warning(workspace.sandbox)]
    output = log.read_text(errors="replace") if log.exists() else ""
    return [advice] if (advice := refused_writes(workspace.sandbox.for_worker(), output)) else []


def _run_hooks(
    workspace: Workspace,
    assignment: Assignment,
    saved: Saved,
    messages: list[str],
    result: AttemptResult,
    log: Path,
    stop: threading.Event,
) -> None:
    work = result.work
    try:
        saved, work.message = commit_through_hooks(
            workspace, saved, messages, log, stop, _variables(workspace, assignment)
        )
    except HooksRefused as refusal:
        if stop.is_set():
            result.reply = replace(result.reply, ending="cancelled")
        elif isinstance(refusal, MessageRefused):
            result.refused_message = str(refusal) or "It printed nothing."
        else:
            result.problem = f"The project's commit hooks refused it:\n{refusal}"
    else:
        work.commit, result.problem = saved.commit, leak_problem(saved.secrets)
