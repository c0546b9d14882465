"""Putting stale branches away under `refs/archive/`, where git keeps their commits and no list shows them."""

import re
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal, did_you_mean, require_range
from hive.git import git, try_git
from hive.journal.refs import BRANCH as STATE_BRANCH
from hive.session import Session
from hive.tool import Result, tool
from swarm.project.history import TRUNKS

HEADS = "refs/heads/"
ARCHIVE = "refs/archive/"  # then the time in microseconds, since a name may be archived twice
DAY = 86_400


class Branch(NamedTuple):
    name: str
    ref: str
    commit: str
    committed: int


def _listed(root: Path, prefix: str) -> list[Branch]:
    fields = "--format=%(refname) %(objectname) %(committerdate:unix) %(symref)"
    rows = (line.split(" ") for line in git(root, "for-each-ref", fields, prefix).split("\n") if line)
    start = 2 if prefix == HEADS else 3
    return [
        Branch(ref.split("/", start)[-1], ref, commit, int(committed))
        for ref, commit, committed, target in rows
        if committed and not target
    ]


def _kept(root: Path) -> set[str]:
    """The trunk, our state, and what any worktree has checked out or is rebasing."""
    trunk = try_git(root, "symbolic-ref", "-q", "refs/remotes/origin/HEAD").stdout.strip()
    names = {*TRUNKS, STATE_BRANCH, trunk.removeprefix("refs/remotes/origin/")}
    names |= set(re.findall(rf"\0branch {HEADS}([^\0]+)", git(root, "worktree", "list", "--porcelain", "-z")))
    common = Path(git(root, "rev-parse", "--path-format=absolute", "--git-common-dir"))
    for note in (*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name")):
        names.add(note.read_text(errors="surrogateescape").strip().removeprefix(HEADS))
    return names


def _reflog(root: Path, ref: str) -> list[tuple[str, int]]:
    """Each commit that the ref has pointed at, and since when. The oldest is first."""
    listed = git(root, "log", "-g", "--no-show-signature", "--date=unix", "--format=%H %gd", ref, "--")
    return [(commit, int(at)) for commit, at in re.findall(r"^(\w+) .*@\{(\d+)\}$", listed, re.M)][::-1]


def _move(root: Path, branch: Branch, to: str) -> None:
    """The reflog moves too, since it may be all that holds a commit from before a rebase."""
    past = [commit for commit, _ in _reflog(root, branch.ref)]
    steps = [f"create {to} {branch.commit}", *(f"update {to} {commit}" for commit in past)]
    steps += [f"update {to} {branch.commit}", f"delete {branch.ref} {branch.commit}"]
    script = "".join(f"start\n{step}\ncommit\n" for step in steps)
    git(root, "update-ref", "--create-reflog", "-m", "swarm project archive", "--stdin", stdin=script)


def _restore(root: Path, name: str) -> Result:
    archived = {branch.name: branch for branch in _listed(root, ARCHIVE)}  # the latest of each name
    if name not in archived:
        step = "`swarm project archive --dry-run` lists those that are."
        raise Refusal("not_found", f"{name[:80]!r} is not archived.{did_you_mean(name, archived)} {step}")
    if try_git(root, "show-ref", "-q", "--verify", HEADS + name).returncode == 0:
        step = f"Rename it, or run `git branch NEW_NAME {archived[name].ref}`."
        raise Refusal("conflict", f"There is a branch named {name} again. {step}")
    _move(root, archived[name], HEADS + name)
    return {"restored": name, "commit": archived[name].commit[:10]}


@tool("project archive", "people", slow=True)
def project_archive(
    session: Session, days: int = 90, dry_run: bool = False, restore: str | None = None
) -> Result:
    """Put away the local branches that have not moved for a long time. No commit is lost.

    Each one moves to refs/archive, with its reflog. The trunk, checked-out branches and the branches of runs
    stay, and no remote is touched.

    Args:
        days: How long a branch must have been left alone.
        dry_run: List the stale branches and the archived ones, and change nothing.
        restore: Bring back the archived branch of this name.

    Example:
        swarm project archive --dry-run
    """
    root, now = session.store.repo.root, session.store.now()
    if restore is not None:
        if dry_run:
            raise Refusal("invalid", "--restore has no dry run. Leave out one of the two.")
        return _restore(root, restore.strip())
    require_range("days", days, 0, 36_500)
    kept, earlier, stale = _kept(root), _listed(root, ARCHIVE), []
    for branch in _listed(root, HEADS):
        if branch.name in kept or branch.name.startswith("swarm/r-") or now - branch.committed < days * DAY:
            continue
        # A branch that was made yesterday from an old commit is not stale.
        idle = now - max(branch.committed, *(at for _, at in _reflog(root, branch.ref)), 0)
        if idle >= days * DAY:
            stale.append({"branch": branch.name, "commit": branch.commit[:10], "idle_days": int(idle // DAY)})
            if not dry_run:
                _move(root, branch, f"{ARCHIVE}{int(now * 1e6)}/{branch.name}")
    return {
        "days": days,
        "dry_run": dry_run,
        "stale": stale,
        "archived_before": [each.name for each in earlier],
    }
