"""One attempt at a subtask: a base commit, a packet and limits in; a commit, a report and usage out.

It holds no database handle and decides nothing about the run.
"""

import textwrap
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from hive.credentials import scrub
from swarm.agents import AgentSpec, Job, Limits, OnAction, Reply, Usage, run_agent
from swarm.engine.reports import Report, agent_report, command_report
from swarm.gates.tamper import Weakening, weakenings
from swarm.workspace import commits, patches
from swarm.workspace.saving import save, unsaved_copy
from swarm.workspace.site import Site, turn_log
from swarm.workspace.worktree import Worktree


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
    gates: list[str]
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
    weakenings: list[Weakening] = field(default_factory=list)


def saved_ref(run: str, cell: str, name: object) -> str:
    safe = "".join(letter if letter.isalnum() or letter in "-_" else "_" for letter in cell)
    return f"{commits.work_refs(run)}{safe}/{name}"


def run_attempt(site: Site, attempt: Attempt, stop: threading.Event, on_action: OnAction) -> Result:
    worktree = Worktree(site, attempt.worktree)
    log = turn_log(site.logs, attempt.turn)
    conflicts = _prepare(worktree, attempt, log, stop)
    result = _work(worktree, attempt, conflicts, log, stop, on_action)
    if not worktree.path.is_dir():
        worktree.remove()
        result.commit, result.problem = attempt.earlier, "It removed its own folder."
        return result

    result.message = _message(attempt, result.report)
    result.saved, result.commit = save(
        worktree, saved_ref(site.run, attempt.cell, attempt.turn), result.message
    )
    result.conflicts = sorted({*attempt.conflicts, *conflicts})
    if (copy := unsaved_copy(site, result.saved)).exists():
        result.commit = None
        result.problem = (
            "It left work that a commit of this repository cannot hold: an edit inside a submodule, a "
            f"repository of its own, or an unreadable file. A copy of the folder is in {copy}."
        )
        worktree.remove()
    elif result.reply.ending == "finished" and result.report.status == "done" and not result.problem:
        _inspect(worktree, attempt, result, log, stop)
    if isinstance(attempt.doer, str) and result.report.status == "done":
        worktree.release()
    return result


def _prepare(worktree: Worktree, attempt: Attempt, log: Path, stop: threading.Event) -> list[str]:
    """Check out the base with the earlier work on top. Returns the paths where the two conflict."""
    site, earlier = worktree.site, attempt.earlier
    if worktree.cell:  # a killed runner, or a person, may have left more than was last saved
        _, found = save(worktree, saved_ref(site.run, worktree.cell, f"before-{attempt.turn}"))
        earlier = found if worktree.cell == attempt.cell else earlier
    worktree.reset(attempt.base, log, stop)
    # A script is run afresh, since running it on its own output could do the work twice.
    carried = earlier and not isinstance(attempt.doer, str)
    tree, conflicts = (
        commits.merge_trees(site.root, attempt.base, earlier) if earlier and carried else (None, [])
    )
    worktree.begin(attempt.cell, attempt.base, tree)
    # An attempt that was killed has told nobody of the conflicts that it was given.
    return sorted({*conflicts, *patches.left_unresolved(site.root, attempt.base, tree)}) if tree else []


def _work(
    worktree: Worktree,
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
    log.with_suffix(".md").write_text(commits.readable(packet), encoding="utf-8")
    if isinstance(attempt.doer, str):
        env |= {
            "SWARM_PACKET": str(log.with_suffix(".md")),
            "SWARM_FEEDBACK": attempt.feedback.replace("\0", ""),
        }
        return _run_command(worktree, attempt, attempt.doer, _as_worker(attempt) | env, log, stop)
    job = Job(
        prompt=commits.readable(packet),
        cwd=worktree.path,
        role="worker",
        name=attempt.worker,
        owner=worktree.owner,
        log=log,
        limits=attempt.limits,
        env=worktree.environment() | env,
        conversation=attempt.conversation,
        fresh_prompt=attempt.whole_packet
        and commits.readable(attempt.whole_packet + packet.removeprefix(attempt.packet)),
    )
    reply = run_agent(attempt.doer, job, stop, on_action)
    try:
        return Result(reply=reply, report=agent_report(reply.text))
    except ValueError as error:
        return Result(reply=reply, problem=f"Its report is malformed: {error}")


def _as_worker(attempt: Attempt) -> dict[str, str]:
    return attempt.env | {"SWARM_AGENT": attempt.worker, "SWARM_WORKER": "1"}


def _run_command(
    worktree: Worktree, attempt: Attempt, command: str, env: dict[str, str], log: Path, stop: threading.Event
) -> Result:
    ended = worktree.shell(command, log, attempt.limits.seconds, stop, env)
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


def _inspect(worktree: Worktree, attempt: Attempt, result: Result, log: Path, stop: threading.Event) -> None:
    """Judge the work by its diff, not by what its worker says."""
    root, base = worktree.site.root, attempt.base
    assert result.commit
    changes = commits.changed_files(root, base, result.commit)
    if changes and worktree.site.hooks:
        _run_hooks(worktree, attempt, result, log, stop)
        changes = commits.changed_files(root, base, result.commit)
    result.changed = list(changes)
    if marked := patches.with_markers(root, base, result.commit, result.conflicts):
        result.problem = f"Conflict markers remain in {', '.join(marked)}. Resolve them, keeping both sides."
    brief = f"{attempt.title}\n{attempt.description}"
    result.weakenings = weakenings(root, base, result.commit, changes, attempt.gates, attempt.files, brief)
    # A conflict with a deletion, or in a binary file, has no markers. Ignoring it drops one side.
    for path in result.conflicts:
        if changes.get(path) == "A":
            result.weakenings.append(Weakening(f"keeps {path}, which merged work deleted or moved", False))
        elif path not in changes and path != ".":
            result.weakenings.append(Weakening(f"gives up its own change to {path} in a conflict", True))


def _run_hooks(
    worktree: Worktree, attempt: Attempt, result: Result, log: Path, stop: threading.Event
) -> None:
    """Commit the usual way. The user's hooks may refuse, reformat the files or reword the message."""
    site = worktree.site
    worktree.git("update-ref", "--no-deref", "HEAD", attempt.base)
    settings = (
        f"core.hooksPath={site.hooks}",
        f"core.excludesFile={site.excludes}",
        "gc.auto=0",
        "maintenance.auto=0",
    )
    options = [word for setting in settings for word in ("-c", setting)]
    commit = ["git", *options, "commit", "-q", "--no-gpg-sign", "--cleanup=whitespace", "-m", result.message]
    ended = worktree.run(commit, log, site.gate_seconds, stop, _as_worker(attempt))
    if ended.code and worktree.git("diff", "--name-only"):  # a formatter fixed the files, then refused
        worktree.git("add", "-u")
        ended = worktree.run(commit, log, site.gate_seconds, stop, _as_worker(attempt))
    if stop.is_set():
        result.reply = replace(result.reply, ending="cancelled")
    elif ended.code:
        result.problem = f"The project's commit hooks refused it:\n{ended.tail}"
    else:
        assert result.saved
        result.commit = worktree.head()
        result.message = worktree.git("log", "-1", "--no-show-signature", "--format=%B")
        worktree.git("update-ref", f"{result.saved}-hooked", result.commit)
