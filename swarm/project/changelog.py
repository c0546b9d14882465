"""Describing commits in the project's changelog. A model says what to add, and no line is removed."""

import posixpath
import re
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from hive.errors import Refusal
from hive.git import git
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.history import Commit, commits_in, require_head
from swarm.project.places import inside
from swarm.workspace.commits import resolve

MAX_BYTES = 5_000_000
MAX_COMMITS = 300
MAX_SHOWN_LINES = 150
VERSION = r"\d+\.\d+(?:\.\d+)*(?:[-+.]?[A-Za-z][\w.-]*)?"
_NAME = re.compile(r"(?i)(docs?/)?(changelog|changes|history|news|release[-_]?notes)(\.(md|rst|txt|adoc))?")
_FRAGMENTS = re.compile(r"(\.changeset|changelog\.d|(.*/)?newsfragments)/")


class Changelog(NamedTuple):
    file: str
    fragments: str  # the folder of its tool's entries, if it has one


def find_changelog(repo: Repo, head: str) -> Changelog:
    files = git(repo.root, "ls-tree", "-r", "-z", "--name-only", head).split("\0")
    named = sorted(filter(_NAME.fullmatch, files), key=lambda path: path.count("/"))
    folder = next((found[1] for path in files if (found := _FRAGMENTS.match(path))), "")
    real = inside(repo, next(iter(named), "CHANGELOG.md")).resolve()  # in a monorepo it is often a link
    return Changelog(real.relative_to(repo.root.resolve()).as_posix(), folder)


def version_numbers(version: str) -> list[int]:
    """Major, minor and patch."""
    start = re.search(r"\d+(\.\d+)+", version)
    return [*map(int, start[0].split(".") if start else ()), 0, 0, 0][:3]


def last_tag(root: Path, head: str) -> str | None:
    """The highest version in this history, and of equals the newest. The nearest may be of an old series."""
    tags = git(root, "tag", "--no-column", "--merged", head, "--sort=-creatordate").split("\n")
    return max((tag for tag in tags if re.search(rf"{VERSION}$", tag)), key=version_numbers, default=None)


def commits_since(root: Path, head: str, since: str | None, file: str) -> tuple[str | None, list[Commit]]:
    """By default since the last release's tag, or else since the changelog last changed."""
    if since and (since.startswith("-") or not resolve(root, since)):
        raise Refusal("not_found", f"{since[:80]!r} is no commit. Name a tag, a branch or a commit.")
    since = (
        since
        or last_tag(root, head)
        or next((each.id for each in commits_in(root, "-1", head, path=file)), None)
    )
    found = commits_in(root, f"-{MAX_COMMITS + 1}", f"{since}..{head}" if since else head)
    if len(found) > MAX_COMMITS:
        raise Refusal("too_large", f"That is over {MAX_COMMITS} commits. Name a later start with --since.")
    return since, found


def job_inputs(changelog: Changelog, text: str, found: list[Commit]) -> dict[str, Any]:
    lines = lines_of(text)
    return {
        "commits": [
            {"id": each.id, "subject": each.subject[:200], "body": each.body[:300]} for each in found
        ],
        "file": changelog.file,
        "lines": "\n".join(f"{at} |{line[:300]}" for at, line in enumerate(lines[:MAX_SHOWN_LINES], 1)),
        "length": len(lines),
        "fragments": changelog.fragments,
        "today": date.today().isoformat(),
        "version": "",
        "places": {},
    }


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def added_lines(addition: Result) -> list[str]:
    return [line.removeprefix("|") for each in addition["lines"] for line in each.split("\n")]


def with_additions(lines: list[str], additions: Iterable[Result]) -> str:
    after: dict[int, list[str]] = {}
    for addition in additions:
        after.setdefault(addition["after_line"], []).extend(added_lines(addition))
    parts = [
        *after.get(0, ()),
        *(each for at, line in enumerate(lines, 1) for each in (line, *after.get(at, ()))),
    ]
    return "".join(f"{line}\n" for line in parts)


def edit(data: bytes | None, change: Callable[[list[str]], str]) -> bytes:
    """`change` gets the lines, and the file keeps its line ends and byte order mark."""
    from swarm.editing import files

    def changed(text: str | None) -> str:
        new = change(lines_of(text or ""))
        return new.removesuffix("\n") if text and not text.endswith("\n") else new

    return files.edited(data, changed) or b""


def text_of(data: bytes | None) -> str:
    return (data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _target(root: Path, changelog: Changelog, addition: Result) -> str:
    """The changelog, or a new file in the folder of entries."""
    name = posixpath.normpath(addition["file"] or changelog.file)
    is_fragment = changelog.fragments and posixpath.dirname(name) == changelog.fragments
    if name != changelog.file and (not is_fragment or (root / name).exists()):
        raise Refusal(
            "invalid", f"The model wanted to write {name[:80]!r}, so nothing was written. Try again."
        )
    return name


@tool("project changelog", "people", slow=True)
def project_changelog(session: Session, since: str | None = None, dry_run: bool = False) -> Result:
    """Add entries for recent commits to the project's changelog, in its own format. Nothing is committed.

    Every commit is either described or listed as left out. Lines are only added, so your own text stays.

    Args:
        since: The tag or commit to start after. By default, the last release's tag.
        dry_run: Show the entries, and write nothing.

    Example:
        swarm project changelog --dry-run
    """
    from swarm.editing import files
    from swarm.project.side_runs import run_job

    repo, root = session.store.repo, session.store.repo.root
    head = require_head(root)
    changelog = find_changelog(repo, head)
    path = inside(repo, changelog.file)
    since, found = commits_since(root, head, since, changelog.file)
    if not found:
        raise Refusal("not_ready", f"There is no commit since {since}. Name an earlier start with --since.")
    before = files.read(path, MAX_BYTES)
    given = job_inputs(changelog, text_of(before), found)
    values, cost = run_job(session, "changelog", "Update the changelog.", given, head)
    entries = values["entries"]
    by_file: dict[str, list[Result]] = {}
    for addition in entries["additions"]:
        name = _target(root, changelog, addition)
        by_file.setdefault(name, []).append(
            addition if name == changelog.file else addition | {"after_line": 0}
        )
    if files.read(path, MAX_BYTES) != before:
        raise Refusal("conflict", f"{changelog.file} was edited meanwhile, and is left as it is. Try again.")
    if not dry_run:
        for name, own in by_file.items():
            old = before if name == changelog.file else None
            files.write(inside(repo, name), edit(old, lambda lines: with_additions(lines, own)))  # noqa: B023
    left_out = {id.lower() for id in entries["left_out"]}
    return {
        "dry_run": dry_run,
        "since": since,
        "added": {
            name: [line for each in own for line in added_lines(each)] for name, own in by_file.items()
        },
        "left_out": [f"{each.id} {each.subject}" for each in found if each.id in left_out],
        **cost,
    }
