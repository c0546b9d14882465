"""What the backends that start a command through another program have in common."""

import errno
import os
import shutil
from collections.abc import Mapping
from typing import Any


def find_launcher(name: str) -> str:
    """Search our own PATH, since a command's PATH starts with folders that a worker can write."""
    if found := shutil.which(name):
        return found
    raise OSError(f"{name} is not installed")


def require_program(program: str, options: Mapping[str, Any]) -> None:
    """Raise as `Popen` would. A launcher's own exit code for this looks like the command's failure."""
    folders = [""] if os.sep in program else os.get_exec_path(options.get("env"))
    paths = [os.path.join(options.get("cwd") or "", folder, program) for folder in folders]
    if not any(os.path.isfile(path) and os.access(path, os.X_OK) for path in paths):
        number = errno.EACCES if any(map(os.path.exists, paths)) else errno.ENOENT
        raise OSError(number, os.strerror(number), program)
