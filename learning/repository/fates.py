"""Noticing in git that a run's result was reverted, or has stayed. Any clone that has the journal can."""

import json
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

from hive.git import try_git
from hive.session import Session
from learning.outcomes.ledger import ledger
from learning.outcomes.record import record_fate
from learning.repository.index import OFFLINE
from learning.settings import DAY

WATCHED_DAYS = 90
WATCHED_RUNS = 500
KEPT_DAYS = 14
MAX_REVERTS = 500
_REVERTS = re.compile(r"^[ \t]*This reverts commit ([0-9a-f]{7,64})\b", re.MULTILINE)
# A rebase or a squash changes a commit's id, and keeps these.
_NAMES = re.compile(r"^[ \t]*Cell: (\S+)|^Merge .*\bswarm/(r-\w+)", re.MULTILINE)


class _Commit(NamedTuple):
    id: str
    at: float
    parents: list[str]
    message: str


def notice_fates(session: Session) -> None:
    db, now = ledger(session.store), session.store.now()
    runs = db.execute(
        "SELECT * FROM (SELECT id, at, branch, cells, commits FROM learning_runs WHERE at > ?"
        f" ORDER BY at DESC, id DESC LIMIT {WATCHED_RUNS}) WHERE commits != '[]'",
        (now - WATCHED_DAYS * DAY,),
    ).fetchall()
    if not runs:
        return
    for run, (revert, stands) in _reverts(session.store.repo.root, runs).items():
        what = "reverted it" if stands else "brought it back"
        record_fate(session, run, "reverted", f"Commit {revert[:10]} {what}.", holds=stands)
    stayed = ledger(session.store).execute(
        "SELECT run FROM learning_fates JOIN learning_runs runs ON id = run WHERE ending = 'unverified'"
        " AND fate = 'landed' AND holds AND learning_fates.at < ? AND runs.at > ?"
        " AND run NOT IN (SELECT run FROM learning_fates WHERE holds AND fate != 'landed')",
        (now - KEPT_DAYS * DAY, now - WATCHED_DAYS * DAY),
    )
    for (run,) in stayed.fetchall():
        record_fate(session, run, "kept", f"It landed unverified, and has stayed for {KEPT_DAYS} days.")


def _reverts(root: Path, runs: list[sqlite3.Row]) -> dict[str, tuple[str, bool]]:
    """For each run that a revert has touched: the deciding commit, and whether any work is still undone."""
    # Only the branches that runs land on count: a revert on a side branch may be an experiment.
    branches = {run["branch"] for run in runs if run["branch"]}
    listed = try_git(root, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes")
    tips = [
        tip
        for ref, _, tip in (line.partition(" ") for line in listed.stdout.splitlines())
        if re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) in branches
    ]
    search = ("--topo-order", "--fixed-strings", "--grep=This reverts commit ", f"-{MAX_REVERTS}")
    reverts = _log(root, tips, *search, f"--max-age={max(int(runs[-1]['at'] - DAY), 0)}")
    named = [name for revert in reverts for name in _REVERTS.findall(revert.message)]
    targets = _log(root, named, "--no-walk")

    undone: dict[str, str] = {}  # by which commit
    for revert in reverts:  # the newest first, since a revert that was itself reverted undoes nothing
        if revert.id not in undone:
            names = tuple(_REVERTS.findall(revert.message))
            undone |= {target.id: revert.id for target in targets if target.id.startswith(names)}
    found: dict[str, tuple[str, bool]] = {}
    for target in targets:
        if not (run := _maker(target, runs)):
            continue
        if target.id in undone:
            found[run] = (undone[target.id], True)
        else:
            revert = next(
                each for each in reverts if target.id.startswith(tuple(_REVERTS.findall(each.message)))
            )
            found.setdefault(run, (undone[revert.id], False))
    return found


def _maker(commit: _Commit, runs: list[sqlite3.Row]) -> str | None:
    """The run whose work this is. Where several had the same cell, it is the last one before the commit."""
    ids = {commit.id, *commit.parents[1:]}
    names = {cell or run for cell, run in _NAMES.findall(commit.message)}
    exact = [run for run in runs if run["id"] in names or ids.intersection(json.loads(run["commits"]))]
    by_cell = [run for run in runs if names.intersection(json.loads(run["cells"]))]
    found = exact or [run for run in by_cell if run["at"] <= commit.at + 1] or by_cell[-1:]
    return found[0]["id"] if found else None


def _log(root: Path, commits: list[str], *options: str) -> list[_Commit]:
    if not commits:
        return []
    form = ("--ignore-missing", "--no-show-signature", "-z", "--format=%H %ct %P%n%B", "--stdin")
    log = try_git(root, "log", *options, *form, stdin="\n".join(commits) + "\n", env=OFFLINE)
    found = []
    for entry in filter(None, log.stdout.split("\0")):
        heading, _, message = entry.partition("\n")
        id, at, *parents = heading.split()
        found.append(_Commit(id, float(at), parents, message))
    return found
