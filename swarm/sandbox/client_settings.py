"""A watch on those of a client's settings that the sandbox cannot keep read-only.

Landlock could protect them only by refusing new files beside them, such as a renewed login. No backend on
Linux can protect a file that does not exist yet. A change may be the person's own, so it is not undone.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from hive.words import some
from swarm.sandbox.clients import INSTALLED, folders_of
from swarm.sandbox.rules import is_writable
from swarm.sandbox.sandbox import Sandbox
from swarm.state_folder import user_state

MAX_BYTES = 1_000_000  # A larger file is known by its size and time, and no copy of it is kept.

Content = bytes | tuple[int, int]


class SettingsWatch:
    """`sandbox` is the client's own, and `variable` reads its environment."""

    def __init__(self, sandbox: Sandbox, names: Iterable[str], variable: Callable[[str], str]) -> None:
        self._sandbox, self._folders = sandbox, folders_of(names, variable)
        self._before = self._read()

    def warning(self) -> str:
        """Keep the earlier text of what has changed, and say where. It is "" if nothing has."""
        before, now = self._before, self._read()
        changed = sorted(path for path in before.keys() | now.keys() if before.get(path) != now.get(path))
        if not changed:
            return ""
        said = [f"{path} ({_earlier(path, before.get(path))})" for path in changed]
        step = "If you did not do that, undo it."
        return f"Your settings changed while an agent could write them: {some(said)}. {step}"

    def _read(self) -> dict[Path, Content]:
        found: dict[Path, Content] = {}
        for path in self._exposed():
            with suppress(OSError):
                if path.is_file():
                    size, time = (status := path.stat()).st_size, status.st_ctime_ns
                    found[path] = path.read_bytes() if size <= MAX_BYTES else (size, time)
        return found

    def _exposed(self) -> Iterable[Path]:
        for folder, place in self._folders:
            for name in set(folder.settings.split()) - INSTALLED:
                for path in place.glob(name):
                    if not self._sandbox.backend or is_writable(self._sandbox.rules, path.resolve()):
                        yield from (path, *path.glob("*"), *path.glob("*/*"))


def _earlier(path: Path, content: Content | None) -> str:
    if isinstance(content, bytes):
        return f"its earlier text is in {_keep(path, content)}"
    return "it was too large to keep a copy" if content else "new"


def _keep(path: Path, content: bytes) -> Path:
    """Not among the run's logs, since settings may hold a key."""
    copy = user_state() / "earlier-settings" / hashlib.sha256(content).hexdigest()[:10] / path.name
    copy.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(content)
    return copy
