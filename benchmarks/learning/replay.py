"""Stepping through a repository's latest commits, each seen from its parent."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hive.git import git
from hive.session import open_session

MAX_FILES = 10  # ten suggestions cannot cover a larger commit


class Case(NamedTuple):
    subject: str
    changed: set  # files that were there before the commit
    added: int


@contextmanager
def scratch_clone(source):
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "--quiet", "--shared", str(Path(source).resolve()), ".")
        with open_session(folder) as session:
            yield session


def cases(root, count):
    """Check out the parent of each of the latest commits in turn, so that nothing later can be known."""
    found = []
    options = ("--min-parents=1", "--no-merges", "--no-renames", "--name-status", f"-{3 * count}")
    for entry in git(root, "log", *options, "--format=%x01%H %s").split("\x01")[1:]:
        heading, *lines = filter(None, entry.split("\n"))
        sha, _, subject = heading.partition(" ")
        changed = {line[2:] for line in lines if not line.startswith("A")}
        if changed and len(lines) <= MAX_FILES:
            found.append((sha, Case(subject, changed, len(lines) - len(changed))))
    for sha, case in reversed(found[:count]):
        git(root, "checkout", "--quiet", "--force", "--detach", f"{sha}^")
        yield case
