"""Recognising, in a command's output, a write that the sandbox refused."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from swarm.sandbox.rules import is_writable
from swarm.sandbox.sandbox import Sandbox

MAX_PATHS = 3
MAX_ERRORS = 200
_NEAR = 400  # characters between an error's words and the far end of its path
# Conda lists every new environment here, and carries on if it cannot. A workspace's should not be listed.
_CONDA_LIST = ".conda/environments.txt"

_ERRORS = {
    "bubblewrap": "read-only file system",
    "landlock": "permission denied",
    "seatbelt": "operation not permitted",
}
# A client's log is JSON, in which a quote has a backslash before it.
_PATH_BEFORE = re.compile(r"""(?:^|[\s'"`\u2018]|\\n)(/[^:'"`\u2019\\\n]+)\\?['"`\u2019]?: $""")
_PATH_AFTER = re.compile(r"""(?: \(os error \d+\))?[:,]? (?:[a-z]+ ){0,2}\\?['"`](/[^'"`\\\n]+)""")


def refused_writes(sandbox: Sandbox, output: str) -> str:
    """What to tell the person, or "" if the output shows no sign of one."""
    if sandbox.backend is None:
        return ""
    errors = list(re.finditer(f"(?<=[:\\]] ){_ERRORS[sandbox.backend]}", output, re.IGNORECASE))[-MAX_ERRORS:]
    named = dict.fromkeys(path for error in errors for path in _paths_near(error))
    paths = [path for path in named if _is_refused_by(sandbox, path)]
    # The other backends' words have many causes, so they count only beside a path.
    if not paths and (named or not errors or sandbox.backend != "bubblewrap"):
        return ""
    places = f" to {', '.join(paths[:MAX_PATHS])}" if paths else " outside the workspace"
    step = "If the project needs it, add that folder to `sandbox.write` in swarm.toml."
    return f"The sandbox refused a write{places}. {step}"


def _paths_near(error: re.Match[str]) -> Iterator[str]:
    before = error.string[max(error.start() - _NEAR, 0) : error.start()]
    found = _PATH_AFTER.match(error.string, error.end(), error.end() + _NEAR) or _PATH_BEFORE.search(before)
    if found and found[1].isprintable():
        yield found[1]


def _is_refused_by(sandbox: Sandbox, name: str) -> bool:
    """Whether the write is wanted, and would have worked without the sandbox."""
    path = Path(os.path.realpath(name))
    if path == Path(os.path.realpath(Path.home() / _CONDA_LIST)):
        return False
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    return not is_writable(sandbox.rules, path) and os.access(nearest, os.W_OK)
