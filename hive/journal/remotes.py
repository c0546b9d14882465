"""Which remotes the hive is shared through. Any other remote's state branch is left alone."""

from typing import NamedTuple

from hive.git import try_git
from hive.journal.refs import BRANCH
from hive.repo import Repo

UPSTREAM_SETTING = f"branch.{BRANCH}.remote"
PUSH_SETTING = f"branch.{BRANCH}.pushRemote"


class SyncRemotes(NamedTuple):
    configured: list[str]  # every remote's name
    fetch: str  # "" if git's settings do not single one out
    push: str

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.fetch, self.push))))


def sync_remotes(repo: Repo) -> SyncRemotes:
    """Where git would fetch the state branch from, and where it would push it."""
    listed = try_git(repo.root, "config", "-z", "--get-regexp", rf"^(remote|branch\.{BRANCH})\.").stdout
    settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    configured = [
        key.removeprefix("remote.").removesuffix(".url")
        for key in settings
        if key.startswith("remote.") and key.endswith(".url")
    ]
    only = configured[0] if len(configured) == 1 else ""
    fetch = next((name for name in (settings.get(UPSTREAM_SETTING), "origin") if name in configured), only)
    # If a setting sends pushes to a remote that is missing, the one to fetch from must not get them instead.
    push = settings.get(PUSH_SETTING.lower()) or settings.get("remote.pushdefault") or fetch
    return SyncRemotes(configured, fetch, push if push in configured else "")
