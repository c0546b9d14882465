import json
import time
from functools import partial

import pytest

from hive import tools
from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from tests.support.project import Project


class Clone:
    """A checkout whose tools are methods: `clone.create("x")` is `hive_create(session, "x")`."""

    def __init__(self, project, agent):
        self.project, self.git, self.skew = project, project.git, 0
        self.store = Store(Repo.find(project.root), lambda: time.time() + self.skew)
        self.session = Session(self.store, agent)
        self.store.refresh()

    def __getattr__(self, name):
        return partial(getattr(tools, f"hive_{name}"), self.session)

    def acting_as(self, agent):
        other = object.__new__(Clone)
        other.__dict__ = self.__dict__ | {"session": Session(self.store, agent)}
        return other

    def new(self, title="A cell", **fields):
        return self.create(title, **fields)["id"]

    def ready_ids(self):
        return [cell["id"] for cell in self.ready(limit=1000)["cells"]]

    def titles(self):
        return sorted(cell["title"] for cell in self.query(limit=1000)["cells"])

    def exported(self):
        return {row["id"]: row for row in map(json.loads, tools.export_lines(self.store))}

    def load(self, *rows, **options):
        path = self.project.root / "issues.jsonl"
        path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
        return tools.hive_import(self.session, path, **options)


def commit_to_branch(one, files):
    folder = one.project.root.with_name("by-hand")
    one.git("worktree", "add", "-q", str(folder), "hive-state")
    Project(folder).commit(files)
    one.git("worktree", "remove", str(folder))


def refused(code, action, *args, **kwargs):
    """The message of the refusal, which must have this code."""
    with pytest.raises(Refusal) as caught:
        action(*args, **kwargs)
    assert caught.value.code == code, caught.value
    return caught.value.message


def sync_all(*clones):
    for one in (*clones, *clones[:-1]):
        one.sync()
