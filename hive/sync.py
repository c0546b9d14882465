"""Sharing the state branch with a remote."""

import os
import time
from subprocess import CompletedProcess

from hive.cells.changes import with_warnings
from hive.cells.conflicts import new_conflicts
from hive.cells.landing.noticing import notice_landings
from hive.errors import Refusal, did_you_mean
from hive.git import FETCH_QUIETLY, complaint, git, is_ancestor, try_git, try_remote
from hive.journal import log, refs, segments
from hive.journal.remotes import PUSH_SETTING, UPSTREAM_SETTING, SyncRemotes, sync_remotes
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool

TRIES = 12
_LOST_RACE = (
    "[rejected]",
    "cannot lock ref",
    "failed to update ref",
    "incorrect old value",
    "already exists",
)


@tool("hive sync", "coordinator", slow=True, positional=("remote",))
def hive_sync(session: Session, remote: str | None = None, no_verify: bool = False) -> Result:
    """Fetch, merge and push the hive.

    Only the hive-state branch is touched. Cells close if their code has landed or their pull request is
    merged. The result counts operations, and lists what concurrent edits left.

    Args:
        remote: A git remote to fetch from and push to. By default, those that git would use.
        no_verify: Skip the pre-push hook.

    Example:
        swarm hive sync
    """
    from filelock import FileLock

    from hive.cells.landing.pull_requests import notice_pull_requests

    store = session.store
    store.flush()
    remotes = _choose_remotes(session, remote)
    if not remotes.push:
        step = "To share it, run `git remote add origin URL` and sync again."
        said = f"There is no remote. The hive is saved on the local {refs.BRANCH} branch. {step}"
        notice_landings(session)
        return {"pulled": 0, "pushed": 0, "warnings": [said]}
    with FileLock(store.repo.state_dir / "sync.lock"):
        if remotes.fetch not in ("", remotes.push):
            _Remote(store.repo, remotes.fetch).fetch()
        target = _Remote(store.repo, remotes.push, no_verify)
        pulled, pushed = _exchange(store, target, remotes.names)
        # Only now, so that it does not reopen a cell on which another clone has started again.
        before = log.latest_seq(store.db)
        notice_landings(session)
        unchecked = notice_pull_requests(session)
        if log.latest_seq(store.db) > before:
            more_pulled, more_pushed = _exchange(store, target, remotes.names)
            pulled, pushed = pulled + more_pulled, pushed + more_pushed
    result = {"pulled": pulled, "pushed": pushed, "remote": remotes.push}
    return with_warnings(session, result | new_conflicts(store), *unchecked)


def _choose_remotes(session: Session, wanted: str | None) -> SyncRemotes:
    """An agent gets only the sync remotes, so that it neither takes in a fork nor sends the hive to one."""
    remotes = sync_remotes(session.store.repo)
    names = remotes.configured
    choose = f"`git config {UPSTREAM_SETTING} NAME`"
    if not wanted:
        if remotes.fetch and not remotes.push:
            said = f"remote.pushDefault or {PUSH_SETTING} names no remote of this clone ({', '.join(names)})."
            raise Refusal("not_found", f"{said} Choose the hive's with `git config {PUSH_SETTING} NAME`.")
        if names and not remotes.push:
            said = f"There are several remotes ({', '.join(names)}), and none is origin."
            raise Refusal("ambiguous", f"{said} Choose the hive's with {choose}.")
        return remotes
    if wanted not in names:
        step = f"Name one of: {', '.join(names)}." if names else "Add it with `git remote add NAME URL`."
        raise Refusal(
            "not_found", f"There is no remote {wanted[:80]!r}.{did_you_mean(wanted[:80], names)} {step}"
        )
    if session.agent and wanted not in remotes.names:
        step = f"Ask the user to run `swarm hive sync {wanted}`, or to choose it with {choose}."
        raise Refusal("forbidden", f"The hive is not shared through {wanted}. {step}")
    return SyncRemotes(names, wanted, wanted)


def _exchange(store: Store, remote: "_Remote", taken_from: list[str]) -> tuple[int, int]:
    import random

    from hive.journal.reconcile import reconcile

    repo, pulled = store.repo, 0
    for attempt in range(TRIES):
        theirs = remote.fetch(after_rejection=attempt > 0)
        pulled += reconcile(store, remotes=taken_from)
        if store.branch_fault:
            raise Refusal("unavailable", store.branch_fault)
        ours = log.fact(store.db, "base")
        is_merged = not theirs or theirs in log.fact(store.db, "merged")
        if not is_merged or log.has_unflushed(store.db):
            refs.refuse_if_checked_out(repo)
        if ours in ("", theirs):
            return pulled, 0
        # After a redaction the remote's history is replaced. All that it holds has just been merged.
        is_replaced = bool(theirs) and is_merged and not is_ancestor(repo.common_dir, theirs, ours)
        done = remote.push(ours, theirs if is_replaced else None)
        said = done.stdout + done.stderr
        if not done.returncode:
            remote.remember(ours)
            reconcile(store, remotes=taken_from)
            added = segments.difference(repo, theirs, ours).added
            return pulled, sum(segment.count(b"\n") for segment in segments.read(repo, list(added.values())))
        if "shallow update not allowed" in said:
            # The remote lost the history that this clone never had.
            reconcile(store, remotes=taken_from, rewrite=True)
        elif any(sign in said for sign in _LOST_RACE):
            time.sleep(random.uniform(0, 0.05 * 2 ** min(attempt, 5)))
        elif remote.was_stopped_by_hook(done):
            step = " The pre-push hook refused it. No code is pushed: `--no-verify` skips the hook."
            raise remote.failure("push to", done, step)
        else:
            step = f" A redaction rewrote {refs.BRANCH}: allow a force push to it." if is_replaced else ""
            raise remote.failure("push to", done, step)
    raise remote.failure("push to", done, " Other clones kept pushing first, or the remote's ref is locked.")


class _Remote:
    def __init__(self, repo: Repo, name: str, no_verify: bool = False) -> None:
        self.repo, self.name, self.no_verify = repo, name, no_verify
        self.tracking = refs.tracking(name)

    def fetch(self, *, after_rejection: bool = False) -> str:
        """The remote's head, or "" if it has no state branch."""
        refs.clear_stale_lock(self.repo, self.tracking)
        source = self._push_source() if after_rejection else self.name
        done = self._git("fetch", *FETCH_QUIETLY, "--refmap=", "--", source, f"+{refs.LOCAL}:{self.tracking}")
        if "couldn't find remote ref" in done.stderr:
            git(self.repo.common_dir, "update-ref", "-d", self.tracking)
            return ""
        if done.returncode:
            raise self.failure("fetch from", done)
        return git(self.repo.common_dir, "rev-parse", "--verify", self.tracking)

    def _push_source(self) -> str:
        """A remote may push to another repository than it fetches from. That one has what we lack."""
        fetched, pushed = (
            git(self.repo.root, "remote", "get-url", *option, "--", self.name) for option in ([], ["--push"])
        )
        return self.name if fetched == pushed else pushed

    def push(self, commit: str, replacing: str | None) -> CompletedProcess[str]:
        lease = [f"--force-with-lease={refs.LOCAL}:{replacing}"] if replacing else []
        alone = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
        unverified = ["--no-verify"] if self.no_verify else []
        return self._git("push", *alone, *lease, *unverified, "--", self.name, f"{commit}:{refs.LOCAL}")

    def was_stopped_by_hook(self, push: CompletedProcess[str]) -> bool:
        """Git does not say so. It gives up before it has a status for the ref."""
        hook = git(self.repo.root, "rev-parse", "--path-format=absolute", "--git-path", "hooks/pre-push")
        has_no_status = "failed to push some refs" in push.stderr and f":{refs.LOCAL}\t" not in push.stdout
        return has_no_status and not self.no_verify and os.access(hook, os.X_OK)

    def remember(self, commit: str) -> None:
        """Git does this after a push, except in a single-branch clone."""
        try_git(self.repo.common_dir, "update-ref", self.tracking, commit)

    def failure(self, verb: str, done: CompletedProcess[str], step: str = "") -> Refusal:
        kept = "Every change is kept here. Run `swarm hive sync` again when that is mended."
        return Refusal("unavailable", f"Could not {verb} {self.name}: {complaint(done)}{step} {kept}")

    def _git(self, *args: str) -> CompletedProcess[str]:
        one_branch = ("-c", f"remote.{self.name}.mirror=false")
        return try_remote(self.repo.root, *one_branch, *args)
