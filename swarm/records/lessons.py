"""What is worth remembering of a run. Each text tells of the past, since it is read without the run."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hive.git import try_git
from hive.session import Session
from hive.words import clip
from learning.memory.keeping import Lesson
from learning.memory.lessons import sample_of
from learning.repository.index import MAX_FILE_BYTES, text_in
from swarm.model import guidance
from swarm.model.attempt import Attempt
from swarm.model.output import gist
from swarm.model.result import corrections
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.records.sharing import for_hive
from swarm.workspace.objects import git_in, read_objects

MAX_LESSONS = 40
MAX_FILES = 5
_NOTES = {"decided": ("decision", "Decided"), "rejected": ("rejected", "Rejected"), "risks": ("risk", "Risk")}


class _Note(NamedTuple):
    kind: str
    topic: str
    said: str
    title: str
    files: list[str]


def lessons_of(state: RunState, session: Session) -> list[Lesson]:
    """The person's words come first, so that no limit crowds them out."""

    def fit(text: str, most: int) -> str:  # masked before a cut can split a secret
        return clip(for_hive(session.store.secrets.mask(text), 100_000), most)

    notes = list(islice((*_persons_words(state), *_workers_notes(state), *_failures(state)), MAX_LESSONS))
    paths = {path for note in notes for path in note.files[:MAX_FILES] if path.isprintable()}
    root = session.store.repo.root
    before, after = (_samples(root, commit, paths) for commit in (state.run.base, state.run.head))
    lessons = {}
    for note in notes:
        files = [path for path in note.files[:MAX_FILES] if path in before or path in after]
        where = f'"{fit(note.title, 80)}"' + (f"; {fit(', '.join(files), 600)}" if files else "")
        samples = {path: [before.get(path, ""), after.get(path, "")] for path in files}
        lesson = Lesson(note.kind, fit(note.topic, 300), f"{fit(note.said, 600)} (In {where}.)", samples)
        lessons[lesson.kind, lesson.topic, note.title] = lesson
    return list(lessons.values())


def _files(*tasks: Task) -> list[str]:
    """Their own files. One that many subtasks add to, such as a changelog, would tie a lesson to them all."""
    extra = {path for task in tasks for path in (*task.brief.shared, *task.also_held)}
    every = list(dict.fromkeys(path for task in tasks for path in task.work.changed or task.brief.files))
    return [path for path in every if path not in extra] or every


def _persons_words(state: RunState) -> Iterator[_Note]:
    tasks = list(state.tasks.values())
    for task in tasks:
        if task.is_private:
            continue
        title, files = (task.title, _files(task))
        if task.role != "worker":
            title, files = state.run.goal, _files(*state.subtasks.values())
        for words in task.guidance:
            question, answer = guidance.split(words)
            if question:
                yield _Note(
                    "answer", question, f'The person answered "{answer}" when asked: {question}', title, files
                )
            else:
                yield _Note("correction", words, f'The person told a worker: "{words}"', title, files)
    for words in corrections(state):
        start = next((at for at, task in enumerate(tasks) if task.brief.description == words), 0)
        files = _files(*(task for task in tasks[start:] if task.kind == "change"))
        yield _Note(
            "correction", words, f'The first result was sent back with: "{words}"', state.run.goal, files
        )


def _workers_notes(state: RunState) -> Iterator[_Note]:
    """The choices of work that never merged are not the project's. A fix's could reveal a security hole."""
    for task in state.with_status("merged"):
        draft = state.tasks.get(task.job.start or "") if task.job else None
        handoff = task.report.after(draft.report).handoff if draft else task.report.handoff
        if task.is_private:
            continue
        for key, (kind, label) in _NOTES.items():
            for line in handoff.get(key, ()):
                yield _Note(kind, line, f"{label}: {line}", task.title, _files(task))


def _failures(state: RunState) -> Iterator[_Note]:
    for task in state.tasks.values():
        if task.role != "worker" or task.is_private:
            continue
        for attempt in task.attempts:
            if cause := _cause(attempt):
                later = " A later attempt merged." if task.status == "merged" else ""
                files = attempt.work.conflicts if attempt.ending == "conflict" else _files(task)
                yield _Note(
                    "failure", cause, f"An attempt {cause[:350].rstrip('. ')}.{later}", task.title, files
                )


def _cause(attempt: Attempt) -> str:
    """What its worker was told to do about it is left out: that was an order, and is done."""
    match attempt.ending:
        case "conflict" if attempt.work.conflicts:
            return f"met a merge conflict in {', '.join(attempt.work.conflicts[:MAX_FILES])}"
        case "out_of_scope" if attempt.work.outside:
            return f"changed files outside its own: {', '.join(attempt.work.outside)}"
        case "gate_failed" if attempt.failed_gate:
            output = attempt.feedback.partition("\n")[2]
            said = output if attempt.failed_tests else gist(output)
            return f"broke a check: `{clip(attempt.failed_gate, 120)}` failed. {' '.join(said.split())}"
        case "changed_tests":
            return "changed what existing tests expect, which its plan did not allow"
        case "failed" | "replan" if attempt.report.reason:
            return f"gave up: {attempt.report.reason}"
        case "timeout":
            return "ran out of time"
    return ""


def _samples(root: Path, commit: str, paths: Collection[str]) -> dict[str, str]:
    """For those of the paths that are files in the commit."""
    plain = [path for path in paths if not path.startswith(("/", ".."))]
    if not plain:
        return {}
    listed = try_git(root, "--literal-pathspecs", "ls-tree", "-z", commit, "--", *plain).stdout
    entries = (entry.partition("\t") for entry in listed.split("\0") if entry.startswith("100"))
    blobs = [f"{info.split()[2]} {path}" for info, _, path in entries if path in paths]
    return {
        each.path: sample_of(text_in(next(each.chunks, b"")[:MAX_FILE_BYTES]))
        for each in read_objects(git_in(root), blobs)
    }
