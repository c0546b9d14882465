"""Keeping all pools and caches within the cap on disk. It runs as a program of its own after each run."""

import re
import subprocess
import sys
from pathlib import Path

from hive.locks import try_lock
from swarm.state_folder import caches_folder, start_cache_generation, user_state
from swarm.workspace.places import caches_lock, pools_folder
from swarm.workspace.pool import Pool
from swarm.workspace.trash import discard, empty_trash


def trim(max_bytes: int) -> None:
    """Delete what has been unused for longest, in any project, until all of it fits the cap.

    The stand-in caches count too. Every project installs again without them, so they go only if they fill
    over half of the cap.
    """
    empty_trash()
    pools = pools_folder()
    spare = {path: pool for pool in map(Pool, pools.glob("[0-9a-f]*")) for path in pool.spare()}
    total, caches = _bytes_in(pools), _bytes_in(caches_folder(user_state()))
    if total + caches > max_bytes and caches > max_bytes // 2 and free_caches():
        caches = 0
    total += min(caches, max_bytes // 2)  # if a live run holds more, its own trim frees them
    for path in sorted(spare, key=_last_used):
        if total <= max_bytes:
            return
        size = _bytes_in(path)
        if spare[path].evict([path]):
            total -= size


def free_caches() -> bool:
    """Delete the caches that stand in for the person's, unless a run on this machine is live."""
    caches = caches_folder(user_state())
    with try_lock(caches_lock()) as is_idle:
        if is_idle and any(caches.glob("*")):
            start_cache_generation()
            pools_folder().mkdir(mode=0o700, exist_ok=True)
            discard(caches)
        return is_idle


def _bytes_in(path: Path) -> int:
    said = subprocess.run(["du", "-sk", path], capture_output=True).stdout
    return int(found[0]) * 1024 if (found := re.match(rb"\d+", said)) else 0


def _last_used(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except FileNotFoundError:
        return 0


if __name__ == "__main__":
    Pool(Path(sys.argv[1])).seal()
    trim(int(sys.argv[2]))
