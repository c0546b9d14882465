"""Finding the reports and scripts in a work tree, before and after each gate."""

import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

MAX_REMEMBERED_TREES = 16
# A folder that changed this lately could change again within one tick of the file system's clock.
SETTLING_NANOSECONDS = 2_000_000_000

_NOT_SEARCHED = {
    ".git",
    "node_modules",
    "__pycache__",
    "site-packages",
    ".venv",
    "incremental",
    ".fingerprint",
}
_SCRIPT_OR_REPORT = re.compile(
    r"(?i)makefile|\.?justfile|package\.json|taskfile\.ya?ml|.*\.(sh|mk|xml)|test|check"
)


class _Folder(NamedTuple):
    stamp: tuple[int, int] | None  # its inode and change time, if those will show any later change
    folders: list[str]
    files: list[str]


def survey(tree: Path) -> tuple[dict[Path, int], list[str]]:
    """The tree's XML files with the time each was written, and its scripts, nearest the top first.

    Like git's untracked cache, it lists a folder again only if that has gained or lost an entry.
    """
    known, now = _folders_of(tree), {}
    reports, scripts, folders = {}, [], [str(tree)]
    for path in folders:
        with suppress(OSError):
            folder = now[path] = _listed(path, known.get(path))
            folders += folder.folders
            for file in folder.files:
                if file.lower().endswith(".xml"):
                    reports[Path(file)] = os.lstat(file).st_mtime_ns
                else:
                    scripts.append(file)
    known.clear()
    known.update(now)
    return reports, scripts


@lru_cache(maxsize=MAX_REMEMBERED_TREES)
def _folders_of(tree: Path) -> dict[str, _Folder]:
    return {}


def _listed(path: str, last: _Folder | None) -> _Folder:
    status = os.stat(path)
    stamp = status.st_ino, status.st_ctime_ns
    if last and last.stamp == stamp:
        return last
    has_settled = time.time_ns() - status.st_ctime_ns > SETTLING_NANOSECONDS
    folder = _Folder(stamp if has_settled else None, [], [])
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _NOT_SEARCHED:
                    folder.folders.append(entry.path)
            elif _SCRIPT_OR_REPORT.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                folder.files.append(entry.path)
    return folder
