"""A workspace's submodules. Their git folders are the worker's, so git runs there only in the sandbox."""

from contextlib import suppress
from pathlib import Path

from hive.errors import Refusal
from hive.git import try_git
from swarm.environments.files import remove
from swarm.workspace.repository import PrivateRepository


def check_out_submodules(repository: PrivateRepository, checkout: Path, tree: Path | None = None) -> None:
    """Borrow those that the user has checked out, which needs no network, and clone those that are new."""
    tree = tree or repository.tree
    for path, commit in _submodules(repository, tree).items():
        theirs, ours = checkout / path, tree / path
        if ours.resolve() != ours:
            continue
        if (theirs / ".git").exists():
            _borrow(repository, theirs, ours, commit)
            check_out_submodules(repository, theirs, ours)
        elif checkout.exists() and not theirs.exists():
            _empty(ours)
            with suppress(Refusal):  # the gates will say whether it is missed
                repository.in_workers("submodule", "update", "-q", "--init", "--recursive", path, folder=tree)


def _submodules(repository: PrivateRepository, tree: Path) -> dict[str, str]:
    """Path -> commit."""
    if not (tree / ".gitmodules").exists():
        return {}
    listed = repository.in_workers("ls-files", "-z", "--stage", folder=tree)
    entries = (entry.partition("\t") for entry in listed.split("\0"))
    return {path: said.split()[1] for said, _, path in entries if said.startswith("160000")}


def _borrow(repository: PrivateRepository, theirs: Path, ours: Path, commit: str) -> None:
    def git(*args: str) -> None:
        repository.in_workers(*args, folder=ours)

    def check_out() -> None:
        git("checkout", "-qf", "--detach", commit)

    if (ours / ".git").is_dir():
        with suppress(Refusal):  # the last worker may have broken it, or the commit may be new
            check_out()
            git("clean", "-qffdx")
            return
    _empty(ours)
    git("clone", "-q", "--shared", "--no-checkout", "--", str(theirs), ".")
    git("config", "remote.origin.pushurl", "a-workspace-cannot-push://")
    if address := try_git(theirs, "remote", "get-url", "origin").stdout.strip():
        git("config", "remote.origin.url", address)
    try:
        check_out()
    except Refusal:
        git("fetch", "-q", "origin", commit)
        check_out()


def _empty(folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)


def has_own_commits(repository: PrivateRepository, submodule: Path) -> bool:
    """Whether it is at a commit that was made here, and so exists nowhere else."""
    made_here = repository.in_workers("reflog", "--format=%H", "--grep-reflog=^commit", folder=submodule)
    return repository.in_workers("rev-parse", "HEAD", folder=submodule) in made_here.split()
