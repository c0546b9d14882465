"""What each agent is told about its run. The wording is in `swarm/prompts/`."""

from collections.abc import Iterable, Sequence
from typing import Any

from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo
from hive.tools import hive_show
from swarm.judge.evidence import describe_evidence
from swarm.model import guidance, result, stack
from swarm.model.attempt import HANDOFF
from swarm.model.gates import Gate
from swarm.model.lifecycle import DELIVERED
from swarm.model.task import PLANNED, Task
from swarm.model.workflow import MakePlan
from swarm.prompts import MAX_SECTION, render, section
from swarm.records import applying
from swarm.records.cell_text import notes_on
from swarm.records.record import Record
from swarm.skills import MAX_BYTES, read_skill, skill_files
from swarm.workspace.subjects import recent_subjects

WORKER_FILE = ".swarm/worker.md"
MAX_SIBLINGS = 12


def worker_prompt(record: Record, task: Task, mail: str = "", *, with_memories: bool = True) -> str:
    run, brief = record.run, task.brief
    checks = [_as_check(gate) for gate in run.gates if not gate.not_run and gate.command != brief.verify]
    on_its_cell = notes_on(record.store, task.id, run.id)
    description = "\n\n".join(filter(None, [brief.description, brief.notes, on_its_cell]))
    needs = _all_needs(record, task)
    earlier = (
        [*record.with_status("merged"), *stack.built_on(record, task)]
        if run.workflow.build.shares_handoffs or task.step != "build"
        else needs
    )
    return render(
        record.repo,
        "worker",
        **_identity(record, task),
        goal="" if task.id == run.cell or goal_of(record) == description else goal_of(record),
        goal_limit=60_000 if task.job else MAX_SECTION,  # no planner has put the task into its subtask
        revisions="\n\n".join(run.revisions),
        title=task.title,
        description=description,
        files=brief.files,
        shared=brief.shared,
        acceptance=run.acceptance,
        instructions=run.workflow.build.instructions,
        standing_orders="".join(standing_orders(record.repo, brief.skills)),
        delivered=list(map(_delivered, needs))
        if task.job or run.epic_id not in (None, task.id)
        else _closed_needs(record, task),
        handoffs=[
            f"{each.title}, {key}: {line}"
            for each in earlier
            for key in HANDOFF
            for line in each.report.handoff.get(key, ())
        ],
        siblings=_siblings(record, task),
        memories=applying.notes_for(record, task) if with_memories else [],
        checks=[*checks, f"{brief.verify}  # it must pass"] if brief.verify else checks,
        changes_tests=brief.changes_tests,
        must_fail=bool(task.job and task.job.tests == "fail"),
        follow_up=follow_up(record, task, mail),
    )


def _as_check(gate: Gate) -> str:
    """Unless it is told, a worker that finds a gate red may set about mending all of it."""
    if gate.required and not gate.green:
        return f"{gate.command}  # it must pass when the whole task is done"
    if gate.green is False:
        return f"{gate.command}  # it fails already, and those failures are not yours to mend"
    return gate.command


def follow_up(record: Record, task: Task, mail: str = "") -> str:
    """All that a worker needs when its own conversation goes on."""
    feedback = task.feedback
    if feedback and _was_sent_back(task):  # the reason is worded for a person, and calls the attempt "it"
        feedback = f"The last attempt was sent back. {feedback}"
    if task.work.commit and not task.brief.command:
        feedback = f"Your earlier changes are in the folder, on top of all that has merged since.\n{feedback}"
    # A fix may touch anyone's work, and a skipped subtask may have been replaced by this one.
    others = [
        each
        for each in record.tasks.values()
        if each is not task and (each.kind == "plan" or each.status == "skipped" or task.step != "build")
    ]
    return render(
        record.repo,
        "follow_up",
        **_identity(record, task),
        last_turn=feedback,
        guidance=[*_guidance(others), *task.guidance],
        mail=mail,
        subjects=recent_subjects(record.repo.root, record.run.base)[:3],
    )


def _was_sent_back(task: Task) -> bool:
    return any(
        each.has_failed or each.is_suspect or each.ending in ("replan", "outdated")
        for each in task.attempts[-2:-1]
    )


def standing_orders(repo: Repo, skills: Sequence[str] = ()) -> list[str]:
    """The project's instructions for all workers, and the named skills."""
    files = skill_files(repo) if skills else {}
    try:
        named = [read_skill(files, name) for name in skills]
        own = read_text(path, MAX_BYTES) if (path := repo.root / WORKER_FILE).is_file() else ""
    except Refusal as refusal:  # it changed after the plan was checked; the work can go on without it
        return [section("Instructions that could not be read", refusal.message)]
    parts = (
        section(f"Skill: {each.name} (its files are in {each.folder})", each.body, 20_000) for each in named
    )
    return [section("This project", own), *parts]


def planners_context(record: Record, task: Task) -> str:
    run = record.run
    parts = [(run.workflow.find(MakePlan) or MakePlan()).instructions]
    parts += [each.brief.notes for each in record.tasks.values() if each.step == "plan"]
    parts += [run.description, notes_on(record.store, run.cell, run.id)] if run.cell else []
    parts += [
        f"`{gate.command}` fails now:\n{gate.output[-1500:]}" for gate in run.gates if gate.green is False
    ]
    if task.step != "plan":
        failed = record.with_status("failed")
        pending = [each for each in record.with_status("pending") if each.cause == PLANNED]
        earlier = render(
            record.repo,
            "replan",
            revision=task.brief.description,
            conversation=_conversation(record, task),
            merged=list(map(_delivered, record.with_status(*DELIVERED))),
            remaining=result.remaining(record),
            trouble=[f"{_planned(each)}\n  Then: {each.feedback[:2000]}" for each in failed],
            unstarted=list(map(_planned, pending)),
            acceptance=run.acceptance,
        )
        parts.append(earlier)
    parts += [f"From the person who runs this: {words}" for words in _guidance(record.tasks.values())]
    return "\n\n".join(filter(None, parts))


def reviewers_values(record: Record, task: Task) -> dict[str, Any]:
    """All that a reviewer's template takes, but for the patch, which is too slow to make in a transaction."""
    if not task.checks:  # it has only its own criteria to judge
        return {"goal": goal_of(record), "about": task.brief.description, "criteria": list(task.criteria)}
    earlier = [each for each in result.assessments(record) if task not in each.readers]
    told = []
    for each in earlier:
        told += [finding.describe() for finding in each.findings]
        told += [f"Not met: {criterion} {verdict.evidence}" for criterion, verdict in each.unmet]
        if each.fix and each.fix.status == "skipped":
            told.append("The person accepted the code as it is.")
        elif each.fix:
            outcome = "changed nothing" if each.was_declined else "made a fix"
            told.append(f"The worker {outcome}, and replied: {each.fix.report.reply}")
    return {
        "checks": list(task.checks),
        "criteria": list(task.criteria),
        "goal": goal_of(record),
        "guidance": guidance_for(record),
        "evidence": _evidence_for(record, task),
        "risks": [
            *result.risks(record),
            *(
                f"{each.title} {said}."
                for each in record.with_status("merging", "merged")
                for said in each.work.warnings
            ),
            *(f"Left undone in {item}" for item in result.remaining(record)),
            *(
                f"Nothing was changed for {each.title}: {each.report.summary}"
                for each in result.unchanged(record)
            ),
        ],
        "resolved": result.resolved(record, "merging", "merged"),
        "earlier": told,
        "base": record.run.base[:10],
        "is_later_round": bool(task.reads and any(each.at == task.reads.since for each in earlier)),
    }


def _evidence_for(record: Record, reader: Task) -> list[str]:
    if reader.reads and reader.reads.is_early:
        commands = ", ".join(f"`{command}`" for command in record.run.gate_commands)
        return [f"These are running on this commit now, and it merges only if they pass: {commands}"]
    return describe_evidence(record.run.gates, record.run.evidence)


def _identity(record: Record, task: Task) -> dict[str, Any]:
    return {"worker": task.last.worker, "id": task.id, "subagent": record.run.hosted}


def goal_of(record: Record) -> str:
    run = record.run
    parts = [run.goal, run.description, notes_on(record.store, run.cell or run.epic_id, run.id)]
    return "\n\n".join(dict.fromkeys(filter(None, parts)))


def guidance_for(record: Record) -> list[str]:
    return [*record.run.revisions, *_guidance(record.tasks.values())]


def _guidance(tasks: Iterable[Task]) -> list[str]:
    return [guidance.for_others(words) for task in tasks for words in task.guidance]


def _conversation(record: Record, now: Task) -> list[str]:
    """Earlier revisions, and what the planner answered."""
    said = []
    for task in record.tasks.values():
        if task is not now and task.step == "revise":
            said.append(f"The person asked: {task.brief.description}")
        if task.report.answer:
            said.append(f"You answered: {task.report.answer}")
    return said


def _all_needs(record: Record, task: Task) -> list[Task]:
    """Its dependencies, then theirs."""
    found = list(dict.fromkeys(task.needs))
    seen = set(found)
    for need in found:
        found += [each for each in record.tasks[need].needs if each not in seen]
        seen.update(record.tasks[need].needs)
    return [record.tasks[need] for need in found]


def _delivered(task: Task) -> str:
    if task.status == "skipped":
        return f"{task.title}: skipped, so its work is NOT there."
    return f"{task.title} ({', '.join(task.work.changed[:12]) or 'no change'}). {task.report.summary[:600]}"


def _planned(task: Task) -> str:
    return f"{task.title} ({', '.join(task.brief.files)}): {task.brief.description[:1500]}"


def _closed_needs(record: Record, task: Task) -> list[str]:
    """A lone cell's dependencies, which only the hive knows."""
    needs = (
        hive_show(record.session, need) for need in hive_show(record.session, task.id)["depends_on"][:20]
    )
    return [f"{need['title']}. {need.get('close_reason') or ''}"[:1200] for need in needs]


def _siblings(record: Record, task: Task) -> list[str]:
    others = [each for each in record.with_status("running", "merging", "pending") if each is not task]
    others.sort(key=lambda each: each.status != "running")
    return [
        f"{each.title} ({', '.join(each.brief.files[:5]) or 'any files'})"
        + (f", by {each.last.worker}, whom swarmmail_send reaches" if each.status == "running" else "")
        for each in others[:MAX_SIBLINGS]
    ]
