"""Commit subjects in the project's own convention."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from hive.git import try_git

MAX_SUBJECT = 100
# Conventional Commits, such as `fix(parser)!: ...`.
_TYPED = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\([^)]*\))?!?: \S")
_TYPES = (
    ("fix", r"fix|mend|correct|repair|handle|meet|make .* pass"),
    ("docs", r"document|.*\b(docs?|readme|changelog)\b"),
    ("test", r"test|add .*\btests?$"),
    ("refactor", r"refactor|rename|move|extract|simplify|tidy|clean"),
    ("chore", r"bump|upgrade|remove|delete"),
)


@lru_cache(maxsize=8)
def recent_subjects(root: Path, commit: str) -> list[str]:
    listed = try_git(
        root, "log", "-30", "--no-merges", "--no-show-signature", "--format=%an%x00%s", commit
    ).stdout
    entries = (line.partition("\0") for line in listed.split("\n") if line)
    subjects = (subject for author, _, subject in entries if "[bot]" not in author)
    # A forge adds the number of the pull request. A worker that copied the style would invent one.
    return [re.sub(r"( \([#!]\d+\))+$", "", subject[: 2 * MAX_SUBJECT])[:MAX_SUBJECT] for subject in subjects]


def candidates(history: Sequence[str], offered: Sequence[str], title: str, summary: str) -> list[str]:
    """Subjects to try in turn on the project's hooks. `offered` are others' own, best first."""
    offered = [" ".join(each.split())[:MAX_SUBJECT] for each in offered if each.strip()]
    title, opening = " ".join(title.split()), summary.strip().partition("\n")[0]
    own = [*offered, *([opening] if _TYPED.match(opening) and len(opening) <= MAX_SUBJECT else []), title]
    typed = [each if _TYPED.match(each) else _with_type(each) for each in own]
    types = [found[1] for each in history if (found := _TYPED.match(each))]
    # Some projects give a type to chores alone.
    is_convention = len(types) > 0.6 * len(history) and not {"feat", "fix"}.isdisjoint(types)
    return list(dict.fromkeys([*typed, *own] if is_convention else [*own, *typed]))


def _with_type(subject: str) -> str:
    kind = next((kind for kind, verbs in _TYPES if re.match(rf"({verbs})\b", subject, re.IGNORECASE)), "feat")
    is_a_name = not subject.partition(" ")[0][1:].islower()
    words = subject if is_a_name else subject[:1].lower() + subject[1:]
    return f"{kind}: {words.removeprefix('fix ').removesuffix('.')}"
