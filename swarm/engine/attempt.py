"""One attempt at a subtask: a base commit, a packet and limits in; a commit, a report and usage out.

It holds no database handle and decides nothing about the run.
"""

import textwrap
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hive.credentials import scrub
from hive.private import open_private
from swarm.agents import AgentSpec, Job, Limits, OnAction, Reply, Usage, run_agent
from swarm.engine.reports import Report, agent_report, command_report
from swarm.environments import SetupFailed
from swarm.sandbox.refusals import refused_writes
from swarm.sandbox.unconfined import unconfined_warning
from swarm.workspace import commits, patches
from swarm.workspace.commit_hooks import HooksRefused, commit_through_hooks
from swarm.workspace.leaks import FILE_MASK
from swarm.workspace.places import turn_log
from swarm.workspace.saving import Saved, save
from swarm.workspace.site import Site
from swarm.workspace.workspace import Workspace

_INSTEAD_OF_A_SECRET = "Read the value from the environment, or write a placeholder of your own."


@dataclass(frozen=True, kw_only=True)
class Attempt:
    cell: str
    title: str
    description: str
    files: list[str]
    number: int
    turn: int
    worker: str
    worktree: int
    base: str
    earlier: str | None  # work to carry over onto the base
    conflicts: list[str]  # paths in which that work has met a conflict
    doer: AgentSpec | str | None  # an agent, a shell command, or nobody if a person did the work
    packet: str
    whole_packet: str = ""  # if `packet` only adds to a conversation, which the client may have lost
    feedback: str
    conversation: str | None
    limits: Limits
    env: dict[str, str] = field(default_factory=dict)  # for its worker


@dataclass(kw_only=True)
class Result:
    reply: Reply
    report: Report = field(default_factory=Report)
    problem: str = ""  # why the work cannot be merged, whatever the gates would say
    lost: str = ""  # the host that was given up while it ran, so that nothing else here is known
    commit: str | None = None
    saved: str | None = None
    message: str = ""
    changed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    resurrected: list[str] = field(default_factory=list)  # kept, though merged work deleted or moved them
    given_up: list[str] = field(default_factory=list)  # where it dropped its own side of a conflict
    warnings: list[str] = field(default_factory=list)


def run_attempt(site: Site, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result:
    workspace = Workspace(site, attempt.worktree)
    log = turn_log(site.logs, attempt.turn)
    conflicts, notes = _prepare(workspace, attempt, log, stop)
    result = _work(workspace, attempt, conflicts, log, stop, on_action)
    result.warnings += [*notes, *_sandbox_warnings(workspace, log)]
    result.message = site.secrets.mask(_message(attempt, result.report))
    if (saved := save(workspace, attempt.turn, result.message)) is None:
        workspace.release()
        result.commit, result.problem = attempt.earlier, "It removed its own folder."
        return result

    result.saved, result.commit = saved.ref, saved.commit
    result.conflicts = sorted({*attempt.conflicts, *conflicts, *saved.conflicts})
    if saved.left_out:
        step = "To keep such a file, name it among the subtask's files."
        result.warnings.append(
            f"{attempt.title} made {', '.join(saved.left_out[:10])}, which git ignores. {step}"
        )
    if saved.copy:
        result.commit = None
        result.problem = (
            "It left work that a commit of this repository cannot hold: an edit inside a submodule, or an "
            f"unreadable file. A copy is in {saved.copy}."
        )
        workspace.release()
    elif saved.secrets:
        result.problem = _leak(saved)
    elif result.reply.ending == "finished" and result.report.status == "done" and not result.problem:
        _inspect(workspace, attempt, saved, result, log, stop)
    if isinstance(attempt.doer, str) and result.report.status == "done":
        workspace.release()
    return result


def _sandbox_warnings(workspace: Workspace, log: Path) -> list[str]:
    """An agent carries on after a refused write, so only its log shows one."""
    if workspace.sandbox.backend is None:
        return [unconfined_warning(workspace.sandbox)]
    output = log.read_text(errors="replace") if log.exists() else ""
    return [advice] if (advice := refused_writes(workspace.sandbox, output)) else []


def _leak(saved: Saved) -> str:
    places = ", ".join(f"{path} ({source})" for path, source in list(saved.secrets.items())[:10])
    step = f"That now reads {FILE_MASK}. {_INSTEAD_OF_A_SECRET}"
    return f"It puts a secret value in {places}. {step}"


def _prepare(
    workspace: Workspace, attempt: Attempt, log: Path, stop: threading.Event
) -> tuple[list[str], list[str]]:
    """Check out the base with the earlier work on top. Returns where the two conflict, and notes."""
    site, earlier = workspace.site, attempt.earlier
    # A killed runner, or a person, may have left more than was last saved.
    if (found := save(workspace, f"before-{attempt.turn}")) and workspace.cell == attempt.cell:
        earlier = found.commit
    tree = None
    conflicts: list[str] = []
    # A script is run afresh, since running it on its own output could do the work twice.
    if earlier and not isinstance(attempt.doer, str):
        tree, conflicts = commits.merge_trees(site.root, attempt.base, earlier)
        # An attempt that was killed has told nobody of the conflicts that it was given.
        conflicts = sorted({*conflicts, *patches.left_unresolved(site.root, attempt.base, tree)})
    notes = None
    if tree:  # with the packages that it added, unless it broke a manifest, which is the worker's to mend
        with suppress(SetupFailed):
            carried = commits.commit_tree(site.root, tree, [attempt.base], "Earlier work\n", site.identity)
            notes = workspace.reset(carried, log, stop)
    if notes is None:
        notes = workspace.reset(attempt.base, log, stop)
    workspace.begin(attempt.cell, attempt.base, tree, attempt.files)
    return conflicts, notes


def _work(
    workspace: Workspace,
    attempt: Attempt,
    conflicts: list[str],
    log: Path,
    stop: threading.Event,
    on_action: OnAction,
) -> Result:
    if attempt.doer is None:
        return Result(reply=Reply("finished"))
    env = attempt.env | {"SWARM_SUBTASK": attempt.cell, "SWARM_ATTEMPT": str(attempt.number)}
    packet = attempt.packet
    if conflicts:
        packet += (
            f"## Conflicts\nYour changes conflict with work that has merged, in: {', '.join(conflicts)}\n"
            "Resolve each so that both sides' intent is kept, and remove the markers.\n"
        )
    keep_prompt(workspace.site, log, packet)
    if isinstance(attempt.doer, str):
        env |= {
            "SWARM_PACKET": str(log.with_suffix(".md")),
            "SWARM_FEEDBACK": attempt.feedback.replace("\0", ""),
        }
        return _run_command(workspace, attempt, attempt.doer, _as_worker(attempt) | env, log, stop)
    job = Job(
        prompt=commits.readable(packet),
        cwd=workspace.path,
        role="worker",
        name=attempt.worker,
        owner=workspace.owner,
        log=log,
        limits=attempt.limits,
        env=workspace.environment() | env,
        sandbox=workspace.sandbox,
        secrets=workspace.site.secrets,
        checkout=workspace.site.checkout,
        conversation=attempt.conversation,
        fresh_prompt=attempt.whole_packet
        and commits.readable(attempt.whole_packet + packet.removeprefix(attempt.packet)),
    )
    reply = run_agent(attempt.doer, job, stop, on_action)
    try:
        return Result(reply=reply, report=agent_report(reply.text))
    except ValueError as error:
        return Result(reply=reply, problem=f"Its report is malformed: {error}")


def keep_prompt(site: Site, log: Path, prompt: str) -> None:
    with open_private(log.with_suffix(".md"), "wb") as file:
        file.write(site.secrets.mask(prompt).encode(errors="replace"))


def _as_worker(attempt: Attempt) -> dict[str, str]:
    return attempt.env | {"SWARM_AGENT": attempt.worker, "SWARM_WORKER": "1"}


def _run_command(
    workspace: Workspace,
    attempt: Attempt,
    command: str,
    env: dict[str, str],
    log: Path,
    stop: threading.Event,
) -> Result:
    ended = workspace.shell(command, log, attempt.limits.seconds, stop, env)
    report = command_report(ended.tail)
    reply = Reply("finished", usage=Usage(0, 0))
    if ended.ending != "exited":
        reply = replace(reply, ending=ended.ending, detail=ended.tail)
    elif ended.code and report.status == "done":
        reply = replace(
            reply, ending="failed", detail=f"Its command exited with code {ended.code}.\n{ended.tail}"
        )
    return Result(reply=reply, report=report)


def _message(attempt: Attempt, report: Report) -> str:
    lines = (report.summary or attempt.description[:1500]).splitlines()
    body = "\n".join(
        textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines
    )
    paragraphs = (" ".join(attempt.title.split()), scrub(body).strip(), f"Cell: {attempt.cell}")
    return commits.readable("\n\n".join(filter(None, paragraphs))).replace("\0", "") + "\n"


def _inspect(
    workspace: Workspace, attempt: Attempt, saved: Saved, result: Result, log: Path, stop: threading.Event
) -> None:
    """Judge the work by its diff, not by what its worker says."""
    root, base = workspace.site.root, attempt.base
    assert result.commit
    changes = commits.changed_files(root, base, result.commit)
    if changes and workspace.site.git.has_commit_hooks:
        _run_hooks(workspace, attempt, saved, result, log, stop)
        changes = commits.changed_files(root, base, result.commit)
    result.changed = list(changes)
    if marked := patches.with_markers(root, base, result.commit, result.conflicts):
        result.problem = f"Conflict markers remain in {', '.join(marked)}. Resolve them, keeping both sides."
    # Earlier work may have been masked as it was saved, with nobody there to be told.
    if workspace.site.secrets and (masked := patches.left_masked(root, base, result.commit)):
        result.problem = (
            f"{FILE_MASK} stands for a secret in {', '.join(masked[:10])}. {_INSTEAD_OF_A_SECRET}"
        )
    # A conflict with a deletion, or in a binary file, has no markers. Ignoring it drops one side.
    result.resurrected = [path for path in result.conflicts if changes.get(path) == "A"]
    result.given_up = [path for path in result.conflicts if path not in changes and path != "."]


def _run_hooks(
    workspace: Workspace, attempt: Attempt, saved: Saved, result: Result, log: Path, stop: threading.Event
) -> None:
    try:
        saved, result.message = commit_through_hooks(
            workspace, saved, result.message, log, stop, _as_worker(attempt)
        )
    except HooksRefused as refusal:
        if stop.is_set():
            result.reply = replace(result.reply, ending="cancelled")
        else:
            result.problem = f"The project's commit hooks refused it:\n{refusal}"
    else:
        result.commit, result.problem = saved.commit, _leak(saved) if saved.secrets else ""
