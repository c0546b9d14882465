"""The address of a cluster's scheduler, as people give it."""

import re
from importlib.util import find_spec

from hive.errors import Refusal
from hive.git import try_git
from hive.repo import Repo

THIS_MACHINE = "local"


def checked_address(repo: Repo, text: str | None) -> str | None:
    """None for this machine. Refuses what is known not to work without calling the scheduler."""
    if text is None or (address := text.strip().rstrip("/").lower()) == THIS_MACHINE:
        return None
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-f:]+\]):([0-9]{1,5})", address)
    if not found or not 0 < int(found[1]) < 65_536:
        step = "Give the one that `dask scheduler` prints, such as tcp://build-1:8786."
        raise Refusal("invalid", f"{text[:80]!r} is not a scheduler's address. {step}")
    if find_spec("distributed") is None:
        raise Refusal("unavailable", "--cluster needs Dask. Install Hiveswarm with its `cluster` extra.")
    # A pack would bring back an LFS file's pointer and leave its content on the host.
    attributes = ("--", ".gitattributes", "*/.gitattributes")
    if try_git(repo.root, "grep", "-q", "^[^#]*filter=lfs", "HEAD", *attributes).returncode == 0:
        raise Refusal(
            "invalid", "This repository uses Git LFS, whose files cannot travel. Leave --cluster out."
        )
    return address
