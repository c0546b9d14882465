"""A pull request's body. Anyone may read it, so it holds no secret, no local path and no review finding."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hive.cells.index import load
from hive.git import git
from swarm.judge.evidence import describe_evidence, doubt_about, unverified_because
from swarm.model import result
from swarm.model.lifecycle import DELIVERED
from swarm.model.task import Task
from swarm.records.record import Record
from swarm.records.sharing import for_hive

MAX_ITEMS = 30
MAX_ITEM = 1_500
MAX_SECTION = 8_000  # all of them and the template stay under GitHub's limit of 65,536
MAX_TEMPLATE = 15_000
_TEMPLATE = re.compile(r"(\.github/|docs/)?pull_request_template(\.md|\.txt|/[^/]+\.md)?", re.IGNORECASE)
# The words in a template's heading that ask for each section.
_HEADINGS = {
    "Evidence": r"\btest(s|ed|ing)?\b|verif|validat|evidence|\bqa\b",
    "Risks": r"risk|impact|limitation",
    "Decisions": r"decision|approach|design|implementation|alternative|trade-?off",
    "Issues": r"\bissues?\b|ticket|related",
    "Summary": r"summary|descri|overview|\bwhat\b|proposed|purpose|^changes?\b",
}
# A line such as "Fixes #" or "Closes #(issue)" that waits for a number. A comment is matched to pass over it.
_BLANK_ISSUE = re.compile(
    r"(<!--.*?(?:-->|\Z))|^(?:fixes|closes|resolves):? #[ \t]*+(?:[(<][\w -]+[)>])?(?=[ \t]*+\r?$)",
    re.I | re.M | re.S,
)
_CODE = re.compile(r"((?<!`)`[^`]+`(?!`))")
# On GitHub these would notify someone, or link and even close an issue.
_ACTIVE = re.compile(
    r"(?<![\w/])@[\w/-]+|(?:[\w.-]+/[\w.-]+)?#\d+|\bGH-\d+|https?://\S+/issues/\d+", re.IGNORECASE
)


def body_of(record: Record, repository: str, base: str, notes: Sequence[str]) -> str:
    """`base` is the commit whose template it uses, and `notes` are what a reader must know first."""
    done = _public_work(record)
    sections = {
        "Summary": "\n\n".join(
            [*notes, _listed(record, map(_summary, done or record.with_status("merged")))]
        ),
        "Decisions": _listed(record, _handoffs(done, "decided") + _handoffs(done, "rejected", "Not taken: ")),
        "Risks": _listed(record, _risks(record, done)),
        "Evidence": _evidence(record),
        "Issues": "\n".join(_issues(record, repository)),
    }
    template = record.store.secrets.mask(_template(record.store.repo.root, base))
    return _filled(template, {name: text.strip() for name, text in sections.items() if text.strip()})


def update_of(record: Record, since: str) -> str:
    """A comment on what has changed after the commit `since`."""
    new = git(record.store.repo.root, "rev-list", f"{since}..{record.run.head}").split()
    done = [task for task in _public_work(record) if task.last.merged_as in new]
    parts = [f"Updated to {record.run.head}.", _listed(record, map(_summary, done)), _evidence(record)]
    return "\n\n".join(filter(None, parts))


def public(record: Record, text: str, most: int = MAX_ITEM) -> str:
    return " ".join(for_hive(record.store.secrets.mask(text), most).split())


def _public_work(record: Record) -> list[Task]:
    return [task for task in record.with_status(*DELIVERED) if task.attempts and not task.is_private]


def _summary(task: Task) -> str:
    said = "" if task.is_private else task.report.summary.strip()
    return f"{task.title.rstrip('.')}: {said}" if said else task.title


def _handoffs(tasks: Iterable[Task], part: str, opening: str = "") -> list[str]:
    return [opening + line for task in tasks for line in task.report.handoff.get(part, ())]


def _risks(record: Record, done: list[Task]) -> list[str]:
    left = [task for task in record.subtasks.values() if task.status not in DELIVERED]
    said = _handoffs(done, "risks")
    said += [f"Remains in {item}" for item in (result.remaining(record, *done) if done else ())]
    said += [f"Not done: {task.title}" for task in left if record.run.status != "completed"]
    if findings := result.open_findings(record):
        said.append(f"{len(findings)} review finding(s) are open. They are not published here.")
    return said


def _evidence(record: Record) -> str:
    run = record.run
    doubt = unverified_because(record).reason
    if result.remaining(record):  # the reason would quote it
        doubt = " and ".join(
            filter(None, ["part of the task remains", doubt_about(run.gates, run.evidence).reason])
        )
    if run.status != "completed":
        doubt = "the run has not completed"
    verdict = f"Unverified: {doubt}." if doubt else f"Verified at {run.head[:10]}."
    criteria = [
        f"{each.verdict.capitalize()}: {text[:300]}"
        for text, each in result.public_verdicts(record)
        if run.acceptance
    ]
    resolved = [f"A program resolved a conflict in {path}" for path in result.resolved(record, "merged")[:20]]
    lines = _listed(record, [*describe_evidence(run.gates, run.evidence), *resolved, *criteria])
    return f"{_inert(public(record, verdict))}\n\n{lines}".strip()


def _issues(record: Record, repository: str) -> list[str]:
    lines = []
    for id in dict.fromkeys(filter(None, [record.run.epic_id, *record.subtasks])):
        cell = load(record.store.db, id) or {}
        facts = cell.get("extra", {}).get("github")
        if isinstance(facts, dict) and type(facts.get("number")) is int:
            home = str(facts.get("repository") or repository)
            where = "" if home.lower() == repository.lower() else re.sub(r"[^\w./-]", "", home)
            is_done = cell["status"] in ("in_review", "closed")
            lines.append(f"{'Closes' if is_done else 'Part of'} {where}#{facts['number']}")
    return lines[: MAX_SECTION // 40]


def _listed(record: Record, items: Iterable[str]) -> str:
    lines = [f"- {_inert(public(record, item))}" for item in dict.fromkeys(items)]
    shown = lines[:MAX_ITEMS]
    while sum(map(len, shown)) > MAX_SECTION:
        shown.pop()
    return "\n".join(shown + ([f"- and {len(lines) - len(shown)} more"] if lines != shown else []))


def _inert(line: str) -> str:
    """Text that stays text in GitHub's Markdown. Code spans are kept."""
    parts = _CODE.split(line)
    for place in range(0, len(parts), 2):
        escaped = re.sub(r"[\\`<\[&~*]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", parts[place])
        parts[place] = _ACTIVE.sub(r" `\g<0>` ", escaped)
    return re.sub(" +(?=[ .,;:)] |[.,;:)]$)", "", " ".join("".join(parts).split()))


def _template(root: Path, commit: str) -> str:
    """GitHub looks in `.github`, at the top and in `docs`. Of several in a folder, none is the default."""
    listed = git(root, "ls-tree", "-z", commit).split("\0") + git(
        root, "ls-tree", "-rz", commit, ".github", "docs", "PULL_REQUEST_TEMPLATE"
    ).split("\0")
    files = {entry.partition("\t")[2]: entry.split()[2] for entry in listed if entry.startswith("100")}
    found = sorted(filter(_TEMPLATE.fullmatch, files), key=lambda path: (path[0] != ".", "/" in path))
    single = [path for path in found if "template/" not in path.lower()]
    if not single and len(found) != 1:
        return ""
    content = os.fsencode(git(root, "cat-file", "blob", files[(single or found)[0]]))
    text = content.decode("utf-8-sig", errors="replace")
    # A template that was cut could end inside a comment or a code block, which would hide our sections.
    return text if len(text) <= MAX_TEMPLATE else ""


def _filled(template: str, sections: dict[str, str]) -> str:
    """Each section goes under the heading that asks for it, or else gets its own. No box is ticked."""
    from hive.exchange.formats.markdown import parse_document  # every run imports this module

    left = dict(sections)
    template = _BLANK_ISSUE.sub(lambda found: found[1] or left.pop("Issues", found[0]), template)
    document = parse_document(template)
    lines = list(document.lines)
    for heading in document.headings:
        asked = (name for name, words in _HEADINGS.items() if re.search(words, heading.text, re.IGNORECASE))
        if (name := next(asked, "")) in left and "checklist" not in heading.text.lower():
            lines[heading.end - 1] += f"\n\n{left.pop(name)}\n"
    own = {name: text if name == "Issues" else f"## {name}\n\n{text}" for name, text in left.items()}
    parts = [own.pop("Summary", ""), "\n".join(lines).strip(), *own.values()]
    return "\n\n".join(filter(None, parts)) + "\n"
