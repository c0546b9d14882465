"""Finished installs, kept by their lock files, from which further workspaces are copied."""

import json
import os
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from swarm.environments import files
from swarm.environments.project import Project


class Template:
    """One entry of the templates folder, which may be deleted at any time.

    Its lock is held from `restore` until it is saved, so workspaces that start together install only once.
    """

    def __init__(self, templates: Path, project: Project, key: str) -> None:
        self._lock = ExitStack()
        self._project = project
        self._is_used = project.uses_template and bool(project.lock or project.changed_inputs())
        self._entry = templates / key
        self._index = self._entry / "index.json"

    def close(self) -> None:
        self._lock.close()

    def restore(self) -> bool:
        """Copy it into the workspace, if it is there."""
        if not self._is_used:
            return False
        context, places = self._project.context, self._project.places()
        try:
            self._entry.mkdir(parents=True, exist_ok=True)
            # The thread that saves the template releases it.
            self._lock.enter_context(FileLock(self._entry / "lock", thread_local=False))
            index = json.loads(self._index.read_text())
            self.close()
            os.utime(self._entry)
            move = files.Move({Path(index["tree"]): context.tree, Path(index["outside"]): context.outside})
            for number, origin in enumerate(index["places"]):
                place = Path(os.fsdecode(move.apply(os.fsencode(origin))))
                files.copy(self._entry / str(number), place)
                self._project.settle(place, Path(origin), move)
            if files.fingerprint(self._copies(len(index["places"]))) == index["fingerprint"]:
                return True
            self._index.unlink()  # a purge took a part of it
        except (OSError, ValueError):
            pass  # it was never saved, or has just been deleted
        for place in places:
            files.remove(place)
        return False

    def save(self, places: list[Path], fingerprint: str) -> None:
        """Copy the install in the background, so that the workspace does not wait for it."""
        if self._is_used:
            threading.Thread(target=self._save, args=(self._lock.pop_all(), places, fingerprint)).start()

    def _save(self, lock: ExitStack, places: list[Path], fingerprint: str) -> None:
        context, copies = self._project.context, self._copies(len(places))
        with lock, suppress(OSError):
            try:
                for place, copy in zip(places, copies, strict=True):
                    files.copy(place, copy)
                if files.fingerprint(places) == fingerprint:  # or else a worker has been at it meanwhile
                    index = {"tree": context.tree, "outside": context.outside, "places": places}
                    text = json.dumps(index | {"fingerprint": files.fingerprint(copies)}, default=str)
                    self._index.write_text(text)
            finally:
                if not self._index.exists():
                    for copy in copies:
                        files.remove(copy)

    def _copies(self, count: int) -> list[Path]:
        return [self._entry / str(number) for number in range(count)]
