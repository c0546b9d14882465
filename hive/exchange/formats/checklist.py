"""Lists of checkboxes: spec-kit's, OpenSpec's, and anyone's."""

import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import groupby, pairwise
from pathlib import Path

from hive.cells.inputs import require_count
from hive.exchange.exporting import digest
from hive.exchange.formats.markdown import Checkbox, Document, Heading
from hive.exchange.tasks import ListedTask, TaskList

MAX_TITLE = 200
SPEC_KIT, OPENSPEC, PLAIN = "spec-kit", "OpenSpec", "Markdown checklist"

_STATUSES = {
    "": "open",
    **dict.fromkeys("xX✓✔-", "closed"),
    **dict.fromkeys("/~>", "in_progress"),
    **dict.fromkeys("!?", "blocked"),
}
_TASK_ID = r"T\d+[a-zA-Z]?(?:\.\d+)*"
_NUMBERED = {
    SPEC_KIT: re.compile(
        rf"[*\[]*(?P<key>{_TASK_ID})[*\]:.]*+(?P<tags>(?: \[(?:P|US[^\]]*)\])*)[*:]* (?P<text>.+)"
    ),
    OPENSPEC: re.compile(r"\**(?P<key>\d+[a-z]?(?:\.\d+[a-z]?)+)[*:.]*(?P<tags>) (?P<text>.+)"),
}
_DEPENDS = re.compile(rf"(?i:depends on):? ((?:{_TASK_ID}|and|[ ,&+\u2013-])+)")
_STORY = re.compile(r"User Stor|\bUS\d", re.IGNORECASE)


def read(path: Path, document: Document) -> list[TaskList]:
    format = _format_of(path, document.checkboxes)
    found = TaskList(format, path, _name_of(path))
    found.warnings += [
        f"{line[:80]!r} in {path} is no list item, so it is no task. Check its dash and its indent."
        for line in document.unread
    ]
    tasks: dict[Checkbox, ListedTask] = {}
    parallel: set[ListedTask] = set()
    for box in document.checkboxes:
        numbered = _NUMBERED[format].fullmatch(box.text) if format in _NUMBERED else None
        tasks[box] = found.add(_task(box, numbered, tasks[box.parent] if box.parent else None))
        if numbered and "[P]" in numbered["tags"]:
            parallel.add(tasks[box])
    if format == PLAIN:
        return [found]
    if format == SPEC_KIT:
        _link_phases({box: task for box, task in tasks.items() if not box.parent}, parallel)
        known = sorted(task.key for task in found.tasks)
        found.link({task: _named_dependencies(box, known) for box, task in tasks.items()})
    else:
        _link_siblings(found.tasks)
    title = next((heading.text for heading in document.headings if heading.level == 1), "")
    # OpenSpec's titles, such as "Implementation Tasks", do not say which change it is.
    found.add_epic(title.removeprefix("Tasks:").strip() if format == SPEC_KIT and title else found.name)
    return [found]


def _format_of(path: Path, boxes: list[Checkbox]) -> str:
    outer = [box.text for box in boxes if not box.parent]
    for format, numbered in _NUMBERED.items():
        # A checklist of versions, such as "2.1 release", is numbered as OpenSpec's is.
        is_in_place = format == SPEC_KIT or path.stem.lower() == "tasks"
        if is_in_place and 2 * sum(map(bool, map(numbered.fullmatch, outer))) > len(outer):
            return format
    # Some of OpenSpec's lists have no numbers.
    return OPENSPEC if path.name == "tasks.md" and "openspec/changes/" in os.path.abspath(path) else PLAIN


def _name_of(path: Path) -> str:
    if path.stem.lower() != "tasks":
        return path.stem
    # OpenSpec puts the date before the folder's name when it archives a change.
    return re.sub(r"^\d{4}-\d\d-\d\d-", "", Path(os.path.abspath(path)).parent.name)


def _task(box: Checkbox, numbered: re.Match[str] | None, parent: ListedTask | None) -> ListedTask:
    text = numbered["text"] if numbered else box.text
    title = text if len(text) <= MAX_TITLE else f"{text[: MAX_TITLE - 1]}…"
    section = " > ".join(heading.text for heading in _section_of(box))
    parts = (text if title != text else "", box.details, f"Listed under: {section}" if section else "")
    fields = {
        "description": "\n\n".join(filter(None, parts)),
        "labels": re.findall(r"US\d+\w*", numbered["tags"]) if numbered else [],
    }
    key = numbered["key"] if numbered else digest(section, parent and parent.title, text)[:5]
    return ListedTask(key, title, _STATUSES[box.mark], fields, parent)


def _section_of(box: Checkbox) -> list[Heading]:
    return [heading for heading in box.headings if heading.level > 1]


def _link_siblings(tasks: list[ListedTask]) -> None:
    """OpenSpec lists tasks in the order of their dependencies, and names none."""
    siblings: defaultdict[ListedTask | None, list[ListedTask]] = defaultdict(list)
    for task in tasks:
        siblings[task.parent].append(task)
    for family in siblings.values():
        for earlier, later in pairwise(family):
            later.after.append(earlier)


def _link_phases(tasks: dict[Checkbox, ListedTask], parallel: set[ListedTask]) -> None:
    """Phases follow each other, except that user stories run side by side. So do neighbours marked [P]."""
    before_stories: list[ListedTask] = []
    story_ends: list[ListedTask] = []
    for phase, boxes in groupby(tasks, _phase_of):
        is_story = bool(phase and _STORY.search(phase.text) and "foundation" not in phase.text.lower())
        last = before_stories if is_story else story_ends or before_stories
        # A task with no [P] is a step by itself. A new heading, such as the one after the tests, ends a step.
        for _, step in groupby(boxes, lambda box: box.headings if tasks[box] in parallel else box):
            together = [tasks[box] for box in step]
            require_count(f"The list of tasks that {together[0].key} waits for", len(last))
            for task in together:
                task.after += last
            last = together
        if is_story:
            story_ends += last
        else:
            before_stories, story_ends = last, []


def _phase_of(box: Checkbox) -> Heading | None:
    section = _section_of(box)
    phases = [heading for heading in section if re.search(r"\bphase \w", heading.text, re.IGNORECASE)]
    return next(iter(phases or section), None)


def _named_dependencies(box: Checkbox, known: list[str]) -> list[str]:
    """From "depends on T012, T014-T016". `known` has the list's keys, sorted."""
    keys: list[str] = []
    for named in _DEPENDS.findall(f"{box.text}\n{box.details}"):
        for first, last in re.findall(rf"({_TASK_ID})(?: ?[\u2013-] ?({_TASK_ID}))?", named):
            keys += known[bisect_left(known, first) : bisect_right(known, last)] if last else [first]
            require_count(f"The list of tasks that {box.text[:40]!r} waits for", len(keys))
    return keys
