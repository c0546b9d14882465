"""Reading a finished change from its diff, and not from what its worker says. Every executor does this."""

import textwrap
from collections.abc import Mapping

from hive.credentials import scrub
from swarm.executors.base import AttemptResult
from swarm.judge.relevance import size_and_sensitivity
from swarm.workspace import commits, patches
from swarm.workspace.context import RunContext
from swarm.workspace.leaks import FILE_MASK, credentials_added
from swarm.workspace.objects import changes_between

_INSTEAD_OF_A_SECRET = "Read the value from the environment, or write a placeholder of your own."


def commit_message(cell: str, subject: str, summary: str) -> str:
    lines = summary[:4000].splitlines()
    body = "\n".join(
        textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False) for line in lines
    )
    paragraphs = (scrub(" ".join(subject.split())), scrub(body).strip(), f"Cell: {cell}")
    return commits.readable("\n\n".join(filter(None, paragraphs))).replace("\0", "") + "\n"


def leak_problem(secrets: Mapping[str, str], *, was_masked: bool = True) -> str:
    """`secrets` are paths, each with the source of the value in it."""
    places = ", ".join(f"{path} ({source})" for path, source in list(secrets.items())[:10])
    now = f"That now reads {FILE_MASK}. " if was_masked else ""
    return places and f"It puts a secret value in {places}. {now}{_INSTEAD_OF_A_SECRET}"


def inspect_change(
    context: RunContext, base: str, result: AttemptResult, *, may_be_reviewed: bool = True
) -> None:
    root, work, commit = context.root, result.work, str(result.work.commit)
    found = changes_between(root, base, commit)
    work.changed = sorted({path for change in found for path in (change.old_path, change.path)})
    work.is_sensitive = True  # if it goes unread, and a revision brings in a reviewer after all
    if may_be_reviewed or result.report.remaining:  # the size also shows whether partial work has grown
        work.lines, work.is_sensitive = size_and_sensitivity(root, base, commit)
    if marked := patches.with_markers(root, base, commit, work.conflicts):
        result.problem = f"Conflict markers remain in {', '.join(marked)}. Resolve them, keeping both sides."
    # Earlier work may have been masked as it was saved, with nobody there to be told.
    if context.secrets and (masked := patches.left_masked(root, base, commit)):
        result.problem = (
            f"{FILE_MASK} stands for a secret in {', '.join(masked[:10])}. {_INSTEAD_OF_A_SECRET}"
        )
    result.credentials = credentials_added(root, base, commit)
    # A conflict with a deletion, or in a binary file, has no markers. Ignoring it drops one side.
    changes = commits.changed_files(root, base, commit) if work.conflicts else {}
    result.resurrected = [path for path in work.conflicts if changes.get(path) == "A"]
    given_up = (path for path in work.conflicts if path not in changes and path != ".")
    work.warnings = [f"gives up its own change to {path} in a conflict" for path in given_up]
