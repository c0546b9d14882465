"""Deleting large folders without keeping anyone waiting."""

import os
import shutil
import subprocess
import threading
from pathlib import Path

from swarm.workspace.places import pools_folder


def discard(path: Path) -> None:
    """Free its name now. Deleting a large checkout takes seconds, so that may end after we do."""
    doomed = pools_folder() / f"trash-{os.urandom(6).hex()}"
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
    shutil.move(path, doomed)
    detach(_remover(doomed), 0.05)


def empty_trash() -> None:
    """Delete what is left where deleting was cut short."""
    for leftover in pools_folder().glob("trash-*"):
        subprocess.run(_remover(leftover), check=False)


def _remover(path: Path) -> list[str]:
    # Tools such as Go leave folders that their owner cannot write to.
    return ["sh", "-c", 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }', str(path)]


def detach(argv: list[str], wait_seconds: float) -> None:
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(argv, cwd="/", stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    waiter.join(wait_seconds)
