"""bubblewrap: a view of the machine's own files in which most are mounted read-only."""

import os
import subprocess
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from swarm.sandbox.launcher import find_launcher, require_program
from swarm.sandbox.rules import Rules, boundaries, existing, pinned_folders


class _Process(subprocess.Popen[bytes]):
    def send_signal(self, sig: int) -> None:
        """bwrap stays as the command's parent, and would die of a signal without passing it on."""
        commands = []
        with suppress(psutil.Error):
            if self.poll() is None:
                commands = psutil.Process(self.pid).children()
            for command in commands:
                command.send_signal(sig)
        if not commands:
            super().send_signal(sig)


def popen(rules: Rules, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    # Process ids and the network stay shared, so descendants are found and loopback works as outside.
    command = [find_launcher("bwrap"), "--ro-bind", "/", "/", "--bind", "/proc", "/proc"]
    require_program(argv[0], options)
    command += _mounts(tuple(existing(rules).items()))
    if os.getuid() == 0:  # Root keeps its capabilities, and these two would undo the mounts.
        command += ["--cap-drop", "CAP_SYS_ADMIN", "--cap-drop", "CAP_SYS_PTRACE"]
    return _Process([*command, "--", *argv], **options)


@lru_cache(maxsize=256)  # working them out takes about as long as a short command
def _mounts(listed: tuple[tuple[Path, bool], ...]) -> list[str]:
    rules, options = dict(listed), []
    # A mount point cannot be renamed, so each pinned folder is mounted on itself.
    mounts = dict.fromkeys(pinned_folders(rules), True) | boundaries(rules)
    for path, writable in sorted(mounts.items()):
        options += ["--dev-bind-try" if writable else "--ro-bind-try", str(path), str(path)]
    return options
