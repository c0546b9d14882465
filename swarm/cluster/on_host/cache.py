"""A host's clone of one project. It outlives runs, so that only new objects move."""

import hashlib
import shutil
import time
from pathlib import Path

from hive.git import git
from hive.repo import Repo
from swarm.cluster.bundles import refs_under
from swarm.cluster.messages import Invitation
from swarm.workspace.commits import work_refs
from swarm.workspace.pool import Pool
from swarm.workspace.site import require_usable_git

SENT = "refs/swarm-sent/"
KEPT_COMMITS = 20
ABANDONED_SECONDS = 14 * 86_400


def open_cache(seat: Path, invitation: Invitation) -> Repo:
    key = hashlib.sha256(f"{invitation.first_commit}{invitation.shallow}".encode()).hexdigest()[:12]
    repo = Repo(seat / key, seat / key / ".git")
    repo.root.mkdir(exist_ok=True)
    require_usable_git(repo)
    hashes = ["--object-format=sha256"] * (len(invitation.first_commit) == 64)
    git(repo.root, "init", "-q", "--template=", *hashes)
    if invitation.shallow:
        (repo.common_dir / "shallow").write_text(invitation.shallow)
    return repo


def latest_commits(repo: Repo) -> list[str]:
    return [ref.removeprefix(SENT) for ref in refs_under(repo.root, SENT)]


def forget_run(repo: Repo, run: str) -> None:
    doomed = [*refs_under(repo.root, work_refs(run)), *refs_under(repo.root, SENT)[KEPT_COMMITS:]]
    git(repo.root, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in doomed))
    git(repo.root, "gc", "--auto", "-q")


def sweep(repo: Repo) -> None:
    """Remove what runs left whose coordinator died and never came back."""
    for notes in repo.root.glob("r-*/folders.json"):
        if time.time() - notes.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(notes.parent, ignore_errors=True)
            shutil.rmtree(repo.state_dir / "runs" / notes.parent.name, ignore_errors=True)
            pool = Pool.of(repo)
            for number in pool.leased(notes.parent.name):
                pool.release(notes.parent.name, number)
            forget_run(repo, notes.parent.name)
