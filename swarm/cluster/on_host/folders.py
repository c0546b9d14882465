"""Which of a host's workspaces an attempt gets, and what can be trusted of what is there."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from hive.files import replace_text


@dataclass
class Folder:
    number: int
    asked_as: int = 0  # the coordinator's number, of which there may be far more than this host needs
    cell: str = ""
    conversation: str | None = None
    commits: list[str | None] = field(default_factory=list)  # each state of the cell's work in it


class Folders:
    def __init__(self, path: Path, most: int) -> None:
        self.path = path
        self.most = most
        self.all: list[Folder] = []
        with suppress(FileNotFoundError, ValueError):  # a power cut may empty it; then nothing is trusted
            self.all = [Folder(**each) for each in json.loads(path.read_text())]
        self._busy: set[int] = set()
        self._lock = threading.Lock()
        self.save()

    @contextmanager
    def one_for(self, asked_as: int) -> Iterator[Folder]:
        """The folder that it had, else a new one, else the one unused for longest."""
        with self._lock:
            idle = [folder for folder in self.all if folder.number not in self._busy]
            choices = [folder for folder in idle if folder.asked_as == asked_as]
            choices += idle if len(self.all) >= self.most else []
            taken = {folder.number for folder in self.all}
            folder = choices[0] if choices else Folder(next(n for n in count(1) if n not in taken))
            folder.asked_as = asked_as
            self.all = [*(each for each in self.all if each is not folder), folder]
            self._busy.add(folder.number)
        try:
            yield folder
        finally:
            self._busy.discard(folder.number)
            self.save()

    def save(self) -> None:
        with self._lock:
            replace_text(self.path, json.dumps(self.all, default=vars))
