"""Landlock: the Linux kernel's own confinement, which needs no program, privilege or namespace."""

import ctypes
import os
import stat
import struct
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from swarm.sandbox.rules import Rules, boundaries, existing, pinned_folders

# The numbers of linux/landlock.h and linux/prctl.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_SET_NO_NEW_PRIVS = 38
_WRITE_FILE = 1 << 1
_CHANGE_ENTRIES = sum(1 << bit for bit in range(4, 14))  # remove, make each kind of file, and move
_TRUNCATE = 1 << 14  # since version 3

_libc = ctypes.CDLL(None, use_errno=True)


def popen(rules: Rules, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    def start() -> subprocess.Popen[bytes]:
        _restrict_this_thread(existing(rules))
        return subprocess.Popen(argv, **options)

    # Landlock binds one thread and its children for good, so the thread ends once it has started the command.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(start).result()


def _restrict_this_thread(rules: Rules) -> None:
    version = _call(_libc.syscall, _CREATE_RULESET, 0, 0, _ASK_VERSION)
    if version < 2:  # Version 1 refuses every move between folders.
        raise OSError("it needs Linux 5.19 or newer")
    on_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    on_folders = on_files | _CHANGE_ENTRIES
    ruleset = _call(_libc.syscall, _CREATE_RULESET, struct.pack("=Q", on_folders), 8, 0)
    try:
        for path in _grants(rules):
            # Others' temporary files come and go, and some kinds of file take no rule. Those stay read-only.
            with suppress(OSError):
                file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
                try:
                    rights = on_folders if stat.S_ISDIR(os.fstat(file).st_mode) else on_files
                    rule = struct.pack("=Qi", rights, file)
                    _call(_libc.syscall, _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                finally:
                    os.close(file)
        _call(_libc.prctl, _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call(_libc.syscall, _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _grants(rules: Rules) -> Iterator[str]:
    """A grant covers all below it, so a folder that holds something protected is granted entry by entry."""
    pinned, edges = pinned_folders(rules), boundaries(rules)
    yield from ("/proc", *(str(path) for path, writable in edges.items() if writable and path not in pinned))
    decided = {str(path) for path in (*pinned, *edges)}
    for folder in pinned:
        yield from (entry for entry in _entries(folder) if entry not in decided)


def _entries(folder: Path) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(folder)]
    except OSError:
        return []


def _call(function: Any, *arguments: int | bytes) -> int:
    result: int = function(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(f"the kernel refused Landlock ({os.strerror(ctypes.get_errno())})")
    return result
