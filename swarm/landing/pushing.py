"""Fetching and pushing for a pull request. Nothing is forced, and no secret leaves."""

from filelock import FileLock

from hive.credentials import find_credentials
from hive.errors import Refusal
from hive.git import FETCH_QUIETLY, complaint, git, try_remote
from hive.github import WRITERS, GitHub
from hive.repo import Repo
from hive.secrets import Secrets
from hive.store import Store
from swarm.workspace.commits import current_branch, resolve
from swarm.workspace.leaks import credentials_added, secrets_added
from swarm.workspace.objects import git_in

MAX_NAMED = 5


def base_remote(github: GitHub) -> str:
    """The remote of the repository that takes the pull requests."""
    remotes = github.remotes()
    same = [remote for remote, name in remotes.items() if name.lower() == github.full_name.lower()]
    # A renamed repository goes on answering at its old address. This is gh's own order.
    found = same or [remote for remote in ("upstream", "github", "origin", *remotes) if remote in remotes]
    if not found:
        raise Refusal(
            "not_found", f"This clone has no remote. Add one with `git remote add origin {github.url}`."
        )
    return found[0]


def push_remote(repo: Repo, github: GitHub, branch: str) -> str:
    """Where git would push new work. In a clone with a fork, that is the fork."""
    remotes = github.remotes()
    chosen = repo.setting(f"branch.{branch}.pushRemote") or repo.setting("remote.pushDefault")
    return chosen or ("origin" if "origin" in remotes else base_remote(github))


def writable(github: GitHub, remote: str) -> str:
    """The OWNER/NAME of the repository that the remote pushes to."""
    if remote not in github.remotes():
        raise Refusal("not_found", f"There is no remote {remote[:80]!r}. `git remote` lists them.")
    found = github.repository("nameWithOwner viewerPermission", full_name=github.name_of(remote, push=True))
    if found["viewerPermission"] not in (*WRITERS, None):  # GitHub names none for an app's token
        step = "Fork it with `gh repo fork --remote`, or name your fork's remote in remote.pushDefault."
        raise Refusal("forbidden", f"You cannot push to {found['nameWithOwner']}. {step}")
    return str(found["nameWithOwner"])


def require_access(repo: Repo) -> None:
    """Before a run is paid for whose pull request could not be opened."""
    github = GitHub(repo.root)
    writable(github, push_remote(repo, github, current_branch(repo.root)))


def fetch(repo: Repo, remote: str, branch: str) -> str | None:
    """The branch's tip there, or None if the remote has no such branch."""
    tracking = f"refs/remotes/{remote}/{branch}"
    with FileLock(repo.state_dir / "fetch.lock"):  # two fetches of one ref would fail on its lock
        done = try_remote(
            repo.root, "fetch", *FETCH_QUIETLY, "--", remote, f"+refs/heads/{branch}:{tracking}"
        )
    if "couldn't find remote ref" in done.stderr:
        return None
    if done.returncode:
        raise Refusal("unavailable", f"Could not fetch {branch} from {remote}: {complaint(done)}")
    return resolve(repo.root, tracking)


def fetch_pull_request(repo: Repo, remote: str, number: int) -> None:
    """Its commits, if they can be had."""
    try_remote(repo.root, "fetch", *FETCH_QUIETLY, "--", remote, f"refs/pull/{number}/head")


def push(repo: Repo, remote: str, commit: str, branch: str) -> None:
    alone = ("-q", "--no-follow-tags", "--recurse-submodules=no")
    done = try_remote(
        repo.root,
        "-c",
        f"remote.{remote}.mirror=false",
        "push",
        *alone,
        "--",
        remote,
        f"{commit}:refs/heads/{branch}",
    )
    if "[rejected]" in done.stderr:
        step = "Run `swarm orchestrate follow`, which takes them in."
        raise Refusal("conflict", f"{branch} on {remote} has commits that the run lacks. {step}")
    if done.returncode:
        raise Refusal("unavailable", f"Could not push {branch} to {remote}: {complaint(done)}")


def refuse_secrets(store: Store, head: str, remotes: set[str], step: str) -> None:
    """Look at every commit that these remotes lack. The person's own unpushed ones would go too."""
    root = store.repo.root
    published = [f"--remotes={remote}" for remote in remotes]
    listed = git(root, "rev-list", "--boundary", "--parents", head, "--not", *published).splitlines()
    bases = [line[1:].split()[0] for line in listed if line.startswith("-")]
    commits = [line.split() for line in listed if not line.startswith("-")]
    if not commits:
        return
    # Elsewhere a value is no secret once it is committed. Here it is one until it has been pushed.
    secrets = Secrets(store.secrets.candidates)
    found = [
        f"{path} holds {source}"
        for path, source in secrets_added(git_in(root), bases, [head], secrets).items()
    ]
    empty = git(root, "mktree")
    for commit, *parents in commits:
        if len(parents) < 2:
            added = credentials_added(root, parents[0] if parents else empty, commit)
            found += [f"{commit[:10]} {each}" for each in added]
    messages = git(root, "log", "--no-show-signature", "--format=%B", head, "--not", *published)
    found += [f"a commit message holds what looks like {kind}" for kind, _ in find_credentials(messages)]
    if found:
        said = f"Nothing was pushed, since {'; '.join(list(dict.fromkeys(found))[:MAX_NAMED])}."
        raise Refusal("forbidden", f"{said} {step}")
