"""Running the user's own git, so that their credentials, attributes and hooks apply."""

import os
import subprocess
from collections.abc import Mapping

from hive.errors import Refusal

Folder = str | os.PathLike[str]

NETWORK_SECONDS = 600
MAX_TEXT_BYTES = 4 << 20  # git streams a larger file and makes no patch of it, which could take gigabytes
FETCH_QUIETLY = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
# Git exports these to its hooks. Inherited, they would point a command at another checkout than its folder.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# With reftable, all refs share one lock, for which git waits only 100 ms.
_WAIT_FOR_REFS = ("-c", "reftable.lockTimeout=10000")


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The environment for a child that must act on the checkout it is started in."""
    return {key: value for key, value in os.environ.items() if key not in _LOCATING} | dict(extra or {})


def try_git(
    cwd: Folder,
    *args: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    detached: bool = False,
) -> subprocess.CompletedProcess[str]:
    """Run git and leave its exit code to the caller. Paths come back as `os.fsdecode` spells them.

    A `detached` one gets no signal that is sent to our process group, so a kill cannot cut it short.
    """
    inherits = not env and not any(name in os.environ for name in _LOCATING)  # a copy takes a runner's time
    try:
        done = subprocess.run(
            ["git", "-C", cwd, *_WAIT_FOR_REFS, *args],
            input=os.fsencode(stdin),
            capture_output=True,
            env=None if inherits else environment(env),
            timeout=timeout,
            start_new_session=detached,
        )
    except FileNotFoundError:
        raise Refusal("unavailable", "git is not on PATH. Install git and try again.") from None
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(args, 1, "", f"git gave no answer in {timeout:g} seconds")
    return subprocess.CompletedProcess(
        args, done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr)
    )


def git(cwd: Folder, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run git and return its output without the last newline."""
    done = try_git(cwd, *args, stdin=stdin, env=env)
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise Refusal("git", f"`git {' '.join(args)[:80]}` failed: {said}")
    return done.stdout.removesuffix("\n")


def is_ancestor(cwd: Folder, older: str, newer: str) -> bool:
    return try_git(cwd, "merge-base", "--is-ancestor", older, newer).returncode == 0


def try_remote(cwd: Folder, *args: str) -> subprocess.CompletedProcess[str]:
    """A command that uses the network."""
    # We read git's messages. Under an agent's client, a password prompt would hang unseen.
    env = {"LC_ALL": "C"} | ({} if os.isatty(0) else {"GIT_TERMINAL_PROMPT": "0"})
    return try_git(cwd, *args, env=env, timeout=NETWORK_SECONDS)


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    """What a failed command said, on one line. A remote's address may hold a password."""
    from hive.credentials import scrub

    lines = [line for line in (done.stderr + done.stdout).splitlines() if not line.startswith("hint:")]
    return scrub(" ".join(" ".join(lines).split()))[:400]
