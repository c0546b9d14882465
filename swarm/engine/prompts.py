"""What workers and reviewers are told. A packet is short: the worker can read the code for the rest."""

from collections.abc import Sequence

from hive.errors import Refusal
from hive.files import read_text
from hive.repo import Repo
from swarm.engine.reports import HANDOFF
from swarm.runs.record import Record
from swarm.runs.state import InquiryKind, Run, Subtask
from swarm.skills import MOST_BYTES, read_skill, skill_files
from swarm.workspace.commits import readable

MOST_SECTION = 6000
WORKER_FILE = ".swarm/worker.md"

REPORT = """\
End your last message with one JSON object. Leave out what is empty.
{"status": "done", "summary": "what you changed, and what later work needs to know", \
"verification": "what you ran", "decided": [], "rejected": [], "risks": [], "remaining": []}
If you cannot go on without a person's decision:
{"status": "blocked", "reason": "...", "options": ["..."], "recommendation": "..."}"""

_FOCUS: dict[InquiryKind, str] = {
    "code review": "You are the code reviewer. Look for bugs, broken interfaces between the parts, and "
    "missing tests in this change.",
    "security review": "You are the security reviewer. Look for injection, leaked secrets, missing checks "
    "of input or permission, and unsafe defaults in this change.",
    "verification": "You are the verifier. Check that the code now does the whole task and meets each "
    "acceptance criterion. Each one that is not met is a finding.",
}


def section(title: str, body: str | Sequence[str], most: int = MOST_SECTION) -> str:
    text = body if isinstance(body, str) else "\n".join(f"- {line}" for line in body)
    if len(text) > most:
        text = f"{text[: most // 3]}\n[...]\n{text[-most * 2 // 3 :]}"
    return text.strip() and f"## {title}\n{text.strip()}\n\n"


def packet(record: Record, subtask: Subtask, memories: Sequence[str] = (), mail: str = "") -> str:
    run = record.run
    checks = [gate.command for gate in run.gates if not gate.not_run] + (
        [subtask.verify] if subtask.verify else []
    )
    scope = "Change only these. For another file, first reserve it with swarmmail_reserve:\n"
    parts = [
        f"You are worker {subtask.worker}, doing subtask {subtask.id} of a larger task. This folder is your "
        "own copy of the repository. Edit the files and do not commit: the runner commits, checks and "
        "merges.\n\n",
        section("The whole task", f"{run.goal}\n\n{run.description}", 3000),
        section(f"Your subtask: {subtask.title}", subtask.description or subtask.title, 50_000),
        section(
            "Your files", scope + "\n".join(subtask.files) if subtask.files else "Any that the work needs."
        ),
        section("How to work", run.pattern.worker),
        *standing_orders(record.repo, subtask.skills),
        section(
            "Merged already, and in your folder",
            [_delivered(record.subtasks[need]) for need in subtask.needs],
        ),
        section("Handoffs from earlier workers", _handoffs(record, subtask)),
        section("Working beside you (write to them with swarmmail_send)", _peers(record, subtask)),
        section("Remembered about this project", memories),
        section("These must pass. Do not weaken them, or remove or skip tests", list(dict.fromkeys(checks))),
        follow_up(subtask, mail),
    ]
    return readable("".join(parts))


def follow_up(subtask: Subtask, mail: str = "") -> str:
    """All that a worker needs when its own conversation goes on."""
    carried = "Your earlier changes are in the folder, on top of all that has merged since.\n"
    parts = [
        section("Your last turn", carried * bool(subtask.commit and not subtask.run) + subtask.feedback),
        section("From the person who runs this", subtask.guidance),
        section("Mail", mail),
        section("Report", REPORT),
    ]
    return readable("".join(parts))


def standing_orders(repo: Repo, skills: Sequence[str] = ()) -> list[str]:
    """The project's instructions for all workers, and the named skills."""
    files = skill_files(repo) if skills else {}
    try:
        named = [read_skill(files, name) for name in skills]
        own = read_text(path, MOST_BYTES) if (path := repo.root / WORKER_FILE).is_file() else ""
    except Refusal as refusal:  # it changed after the plan was checked; the work can go on without it
        return [section("Instructions that could not be read", refusal.message)]
    parts = (
        section(f"Skill: {each.name} (its files are in {each.folder})", each.body, 20_000) for each in named
    )
    return [section("This project", own), *parts]


def _delivered(need: Subtask) -> str:
    if need.status == "skipped":
        return f"{need.title}: skipped, so its work is NOT there."
    return f"{need.title} ({', '.join(need.changed[:12])}). {need.summary[:600]}"


def _handoffs(record: Record, subtask: Subtask) -> list[str]:
    shared = record.run.pattern.shares_handoffs
    earlier = record.with_status("merged") if shared else [record.subtasks[need] for need in subtask.needs]
    return [
        f"{each.title}, {key}: {line}"
        for each in earlier
        for key in HANDOFF
        for line in each.handoff.get(key, ())
    ]


def _peers(record: Record, subtask: Subtask) -> list[str]:
    others = record.with_status("running") if record.run.pattern.open_list else []
    return [f"{other.worker}: {other.title}" for other in others if other.id != subtask.id]


def review(run: Run, kind: InquiryKind, patch: str) -> str:
    answer = (
        "Report only what must be fixed before this is merged, and no matters of taste. End with one JSON "
        'object, whose list is empty if all is well:\n{"findings": [{"file": "path", "problem": "what is '
        'wrong and how to fix it"}]}'
    )
    parts = [
        f"{_FOCUS[kind]} This folder holds the merged code. Read what you need, and change nothing.\n\n",
        section("The task", f"{run.goal}\n\n{run.description}"),
        section("Acceptance criteria", run.acceptance),
        section("The change", patch, len(patch)),
        section("Answer", answer),
    ]
    return "".join(parts)


def test_review(goal: str, about: str, patch: str) -> str:
    answer = (
        "There is one criterion, with index 0: the subtask itself calls for every one of these tests to "
        "change or go. It is unmet if a test was altered so that wrong code would pass.\n"
        "End with one JSON object:\n"
        '{"criteria": [{"index": 0, "verdict": "met or unmet", "evidence": "why"}]}'
    )
    parts = [
        "You are the test reviewer. A change alters what existing tests expect, and it merges only if you "
        "agree. This folder holds the changed code. Read what you need, and change nothing.\n\n",
        section("The whole task", goal),
        section("The subtask, and its tests", about, 20_000),
        section("The change", patch, len(patch)),
        section("Answer", answer),
    ]
    return "".join(parts)
