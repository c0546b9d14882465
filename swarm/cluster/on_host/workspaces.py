"""Which of a host's workspaces an attempt gets, and whether it can use what was left there."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hive.files import replace_text
from swarm.executors.base import Assignment
from swarm.workspace.commits import resolve
from swarm.workspace.context import RunContext
from swarm.workspace.saving import put_away, save
from swarm.workspace.workspace import Workspace


@dataclass
class WorkspaceHistory:
    number: int
    requested_as: int = 0  # the coordinator's number, of which there may be far more than this host needs
    task: str = ""
    conversation: str | None = None
    commits: list[str | None] = field(default_factory=list)  # each state of the task's work in it


class HostWorkspaces:
    def __init__(self, context: RunContext, path: Path, limit: int) -> None:
        self.context = context
        self.path = path
        self.limit = limit
        self.all: list[WorkspaceHistory] = []  # the most recently used is last
        with suppress(FileNotFoundError, ValueError):  # a power cut may empty it; then nothing is trusted
            self.all = [WorkspaceHistory(**each) for each in json.loads(path.read_text())]
        self._busy: set[int] = set()
        self._lock = threading.Lock()
        self._store()

    @contextmanager
    def take(self, requested_as: int) -> Iterator[WorkspaceHistory]:
        """The workspace last given for this number, else a new one, else the one unused for longest."""
        with self._lock:
            idle = [each for each in self.all if each.number not in self._busy]
            choices = [each for each in idle if each.requested_as == requested_as]
            if len(self.all) >= self.limit:
                choices += idle
            history = choices[0] if choices else WorkspaceHistory(len(self.all) + 1)
            history.requested_as = requested_as
            self.all = [*(each for each in self.all if each is not history), history]
            self._busy.add(history.number)
        try:
            yield history
        finally:
            self._busy.discard(history.number)
            self._store()

    def adapt(self, assignment: Assignment, history: WorkspaceHistory) -> Assignment:
        """Go on from the workspace's files and conversation only if no later attempt ran elsewhere."""
        is_same_task = history.task == assignment.task
        if not (is_same_task and assignment.earlier in history.commits):
            self._save_work(history, f"{assignment.attempt}-stale")
            history.commits = [assignment.earlier]
        elif (
            (last := history.commits[-1]) and last != assignment.earlier and resolve(self.context.root, last)
        ):
            assignment = replace(assignment, earlier=last)  # the run stopped before it could take this in
        if not (is_same_task and assignment.conversation == history.conversation):
            assignment = replace(assignment, conversation=None)
        history.task, history.conversation = assignment.task, assignment.conversation
        self._store()
        return replace(assignment, workspace=history.number)

    def give_back(self, name: str) -> None:
        """Save under this name the work that is still in them."""
        for history in self.all:
            self._save_work(history, name)
        self._store()
        put_away(self.context, set())

    def _save_work(self, history: WorkspaceHistory, name: str) -> None:
        workspace = Workspace(self.context, history.number)
        if saved := save(workspace, name):
            history.commits.append(saved.commit)
        workspace.release()

    def _store(self) -> None:
        with self._lock:
            replace_text(self.path, json.dumps(self.all, default=vars))
