"""What each product is given: a repository and a home of its own, and the same tasks."""

import json
import shutil
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Client, make_repository, run


class Task(NamedTuple):
    number: int  # from 1
    title: str
    description: str
    closed: bool

    @property
    def word(self) -> str:
        """One that only this task has."""
        return self.title.split()[-1]


# By surface and then by row: a call that does that work for a task, and gives what the product said.
Calls = dict[str, dict[str, Callable[[Task], str]]]


class Unavailable(Exception):
    pass


def program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise Unavailable(f"`{name}` is not on PATH")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Place(ExitStack):
    """Leaving it ends the servers that were started in it."""

    def __init__(self, home: Path, tasks: list[Task]) -> None:
        super().__init__()
        self.root, self.tasks, self.version = make_repository(home / "project"), tasks, ""
        self.env = {"HOME": str(home), "TMPDIR": str(home), "DO_NOT_TRACK": "1"}
        self.env |= {"BERNSTEIN_TELEMETRY": "0", "BERNSTEIN_UPDATE_CHECK": "0", "BERNSTEIN_OFFLINE": "1"}
        shutil.copy(Path.home() / ".gitconfig", home)

    def run(self, *command: str) -> str:
        return run(self.root, *command, env=self.env)

    def write_issues(self, path: str) -> str:
        """The tasks as an issues.jsonl, with the ids that `issue_id` gives."""
        at = "2026-01-01T00:00:00Z"
        rows = (
            {"id": issue_id(task), "title": task.title, "description": task.description, "priority": 2}
            | {"issue_type": "task", "created_at": at, "updated_at": at, "dependencies": [], "labels": []}
            | ({"status": "closed", "closed_at": at} if task.closed else {"status": "open"})
            | {"comments": []}
            for task in self.tasks
        )
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return path

    def connect(self, *command: str) -> Callable[..., str]:
        """Start an MCP server, and give a function that calls its tools."""
        client = Client(self.root, command, self.env, quiet=True)
        self.callback(_end, client)
        return lambda tool, /, **arguments: checked(client.text(tool, **arguments))

    def start(self, *command: str) -> str:
        """What a client waits for at the start of a conversation."""
        client = Client(self.root, command, self.env, quiet=True)
        try:
            return json.dumps(client.request("tools/list", {})["tools"])
        finally:
            _end(client)


def issue_id(task: Task) -> str:
    return f"b-{task.number:06}"


def _end(client: Client) -> None:
    client.server.kill()  # not every server ends with its input
    client.server.communicate()


def checked(text: str) -> str:
    """Some peers report a failure as an ordinary result."""
    if '"error":' in text:
        raise RuntimeError(text)
    return text
