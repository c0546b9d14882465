"""What workers and reviewers are told. A packet is short: the worker can read the code for the rest."""

from collections.abc import Sequence

from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo
from hive.tools import hive_show
from swarm.executors.reports import HANDOFF
from swarm.model.run import Run
from swarm.model.task import Task
from swarm.records.record import Record
from swarm.skills import MAX_BYTES, read_skill, skill_files
from swarm.workspace.commits import readable

MAX_SECTION = 6000
WORKER_FILE = ".swarm/worker.md"

REPORT = """\
End your last message with one JSON object. Leave out what is empty.
{"status": "done", "summary": "what you changed, and what later work needs to know", \
"verification": "what you ran", "decided": [], "rejected": [], "risks": [], "remaining": []}
If you cannot go on without a person's decision:
{"status": "blocked", "reason": "...", "options": ["..."], "recommendation": "..."}"""

_SUBAGENT_PROTOCOL = """\
Other workers share this checkout. Pass agent_name="{name}" to every Hiveswarm tool, and begin with \
swarm_progress(bead_id="{id}"): until then your own files are closed to you.
1. Edit only your files, which are reserved for you. Do not commit.
2. Call swarm_progress(bead_id="{id}", progress_percent, message) at 25, 50 and 75%, or with status \
"blocked" and your question. If you lose your place, call swarm_recover.
3. When a reply has a `notice`, read your mail.
4. End with swarm_complete(bead_id="{id}", summary). It runs the project's checks, and you are done only \
when it accepts."""

_FINDINGS = (
    "Report only what must be fixed before this is merged, and no matters of taste. End with one JSON "
    'object, whose list is empty if all is well:\n{"findings": [{"file": "path", "problem": "what is '
    'wrong and how to fix it"}]}'
)
_TEST_VERDICT = (
    "There is one criterion, with index 0: the subtask itself calls for every one of these tests to "
    "change or go. It is unmet if a test was altered so that wrong code would pass.\n"
    "End with one JSON object:\n"
    '{"criteria": [{"index": 0, "verdict": "met or unmet", "evidence": "why"}]}'
)
_FOCUS = {
    "test review": "You are the test reviewer. A change alters what existing tests expect, and it merges "
    "only if you agree.",
    "code review": "You are the code reviewer. Look for bugs, broken interfaces between the parts, and "
    "missing tests in this change.",
    "security review": "You are the security reviewer. Look for injection, leaked secrets, missing checks "
    "of input or permission, and unsafe defaults in this change.",
    "verification": "You are the verifier. Check that the code now does the whole task and meets each "
    "acceptance criterion. Each one that is not met is a finding.",
}


def section(title: str, body: str | Sequence[str], most: int = MAX_SECTION) -> str:
    text = body if isinstance(body, str) else "\n".join(f"- {line}" for line in body)
    if len(text) > most:
        text = f"{text[: most // 3]}\n[...]\n{text[-most * 2 // 3 :]}"
    return text.strip() and f"## {title}\n{text.strip()}\n\n"


def packet(record: Record, task: Task, mail: str = "", *, with_memories: bool = True) -> str:
    from learning.tools import memories_for

    run, brief, worker = record.run, task.brief, task.last.worker
    checks = [gate.command for gate in run.gates if not gate.not_run] + (
        [brief.verify] if brief.verify else []
    )
    scope = "Change only these. For another file, first reserve it with swarmmail_reserve:\n"
    where = (
        ""
        if run.hosted
        else (
            " This folder is your own copy of the repository. Edit the files and do not commit: "
            "the runner commits, checks and merges."
        )
    )
    memories = (
        memories_for(record.store, f"{task.title} {brief.description[:500]}", 3) if with_memories else []
    )
    parts = [
        f"You are worker {worker}, doing subtask {task.id} of a larger task.{where}\n\n",
        section("The whole task", f"{run.goal}\n\n{run.description}", 3000),
        section(f"Your subtask: {task.title}", brief.description or task.title, 50_000),
        section("Your files", scope + "\n".join(brief.files) if brief.files else "Any that the work needs."),
        section("How to work", run.workflow.build.instructions),
        *standing_orders(record.repo, brief.skills),
        section("Merged already, and in your folder", _delivered(record, task)),
        section("Handoffs from earlier workers", _handoffs(record, task)),
        section("Working beside you (write to them with swarmmail_send)", _peers(record, task)),
        section("Remembered about this project", memories),
        section("These must pass. Do not weaken them, or remove or skip tests", list(dict.fromkeys(checks))),
        follow_up(task, mail, _SUBAGENT_PROTOCOL.format(name=worker, id=task.id) if run.hosted else REPORT),
    ]
    return readable("".join(parts))


def follow_up(task: Task, mail: str = "", report: str = REPORT) -> str:
    """All that a worker needs when its own conversation goes on."""
    is_carried = task.work.commit and not task.brief.command
    carried = (
        "Your earlier changes are in the folder, on top of all that has merged since.\n" if is_carried else ""
    )
    parts = [
        section("Your last turn", carried + task.feedback),
        section("From the person who runs this", task.guidance),
        section("Mail", mail),
        section("Report", report),
    ]
    return readable("".join(parts))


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


def _delivered(record: Record, task: Task) -> list[str]:
    if not record.run.epic_id:  # a lone cell, whose dependencies only the hive knows
        needs = (
            hive_show(record.session, need) for need in hive_show(record.session, task.id)["depends_on"][:20]
        )
        return [f"{need['title']}. {need.get('close_reason') or ''}"[:1200] for need in needs]
    return [
        f"{need.title}: skipped, so its work is NOT there."
        if need.status == "skipped" and not (need.attempts and need.last.ending == "declined")
        else f"{need.title} ({', '.join(need.work.changed[:12])}). {need.report.summary[:600]}"
        for need in map(record.tasks.__getitem__, task.needs)
    ]


def _handoffs(record: Record, task: Task) -> list[str]:
    is_shared = record.run.workflow.build.shares_handoffs
    earlier = record.with_status("merged") if is_shared else [record.tasks[need] for need in task.needs]
    return [
        f"{each.title}, {key}: {line}"
        for each in earlier
        for key in HANDOFF
        for line in each.report.handoff.get(key, ())
    ]


def _peers(record: Record, task: Task) -> list[str]:
    others = record.with_status("running") if record.run.workflow.build.open_list else []
    return [f"{other.last.worker}: {other.title}" for other in others if other.id != task.id]


def review(run: Run, task: Task, patch: str) -> str:
    is_about_tests = task.step == "test review"
    parts = [
        f"{_FOCUS[task.step]} This folder holds the code. Read what you need, and change nothing.\n\n",
        section("The task", f"{run.goal}\n\n{run.description}"),
        section("The subtask, and its tests", task.brief.description, 20_000),
        section("Acceptance criteria", [] if is_about_tests else run.acceptance),
        section("The change", patch, len(patch)),
        section("Answer", _TEST_VERDICT if is_about_tests else _FINDINGS),
    ]
    return "".join(parts)
