"""A host's clone of one project. It outlives runs, so that only new objects move."""

import hashlib
import shutil
import time
from pathlib import Path

from hive.git import git
from hive.repo import Repo
from swarm.cluster.messages import RunSettings
from swarm.cluster.transfer import refs_under
from swarm.workspace.commits import work_refs
from swarm.workspace.context import require_usable_git
from swarm.workspace.pool import Pool

SENT = "refs/swarm-sent/"
KEPT_COMMITS = 20
ABANDONED_SECONDS = 14 * 86_400


def open_cache(folder: Path, settings: RunSettings) -> Repo:
    key = hashlib.sha256(f"{settings.first_commit}{settings.shallow}".encode()).hexdigest()[:12]
    repo = Repo(folder / key, folder / key / ".git")
    repo.root.mkdir(exist_ok=True)
    require_usable_git(repo)
    hashes = "sha256" if len(settings.first_commit) == 64 else "sha1"
    git(repo.root, "init", "-q", "--template=", f"--object-format={hashes}")
    if settings.shallow:
        (repo.common_dir / "shallow").write_text(settings.shallow)
    return repo


def forget_run(repo: Repo, run: str) -> None:
    unwanted = [*refs_under(repo.root, work_refs(run)), *list(refs_under(repo.root, SENT))[KEPT_COMMITS:]]
    git(repo.root, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in unwanted))
    git(repo.root, "gc", "--auto", "-q")


def remove_abandoned_runs(repo: Repo) -> None:
    """A run is abandoned if its coordinator died and never came back."""
    for notes in repo.root.glob("r-*/*.json"):
        if time.time() - notes.stat().st_mtime > ABANDONED_SECONDS:
            shutil.rmtree(notes.parent, ignore_errors=True)
            shutil.rmtree(repo.state_dir / "runs" / notes.parent.name, ignore_errors=True)
            pool = Pool.of(repo)
            for number in pool.leased(notes.parent.name):
                pool.release(notes.parent.name, number)
            forget_run(repo, notes.parent.name)
