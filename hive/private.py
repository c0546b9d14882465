"""Files and folders that only their owner can read: logs, packets and the database."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def private_folder(folder: Path) -> None:
    """Make the folder and its missing parents. If others could read it, close it and all that it holds."""
    try:
        mode = folder.stat().st_mode
    except FileNotFoundError:
        if not folder.parent.exists():
            private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        return
    if mode & _OTHERS:
        # The folder itself comes last, so that work which is interrupted is done again.
        for parent, _, files in os.walk(folder, topdown=False):
            for path in (*(os.path.join(parent, name) for name in files), parent):
                make_private(path)


def make_private(path: str | Path) -> None:
    with suppress(OSError):  # it may be gone, another user's, or on a file system that has no modes
        mode = os.lstat(path).st_mode
        if mode & _OTHERS and not stat.S_ISLNK(mode):
            os.chmod(path, stat.S_IMODE(mode) & ~_OTHERS)


def open_private(path: Path, mode: Literal["ab", "wb"] = "ab") -> BinaryIO:
    """Open it for writing, without a buffer."""
    if not path.parent.exists():
        private_folder(path.parent)
    make_private(path)
    return open(path, mode, buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))
