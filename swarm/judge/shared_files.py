"""Seeing whether a change only adds to the files that it shares with others."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hive.git import MAX_TEXT_BYTES
from swarm.environments.manifests import is_lock_file
from swarm.workspace.objects import changes_between, git_in, read_objects

_WORD = re.compile(rb"[\w\x80-\xff]+")


class SharedEdits(NamedTuple):
    wiped: list[str]  # deleted, or overwritten
    edited: list[str]  # some of what was there is gone


def beyond_adding(root: Path, commit: str, paths: Collection[str]) -> SharedEdits:
    """Only words count, since adding an item may move a comma, or wrap or sort its list."""
    found, git = SharedEdits([], []), git_in(root)
    for change in changes_between(root, f"{commit}^", commit, renames=False) if paths else ():
        if change.path not in paths or not change.old_blob or is_lock_file(change.path):
            continue
        if not change.blob:
            found.wiped.append(change.path)
        elif max(change.old_size, change.size) <= MAX_TEXT_BYTES:
            old, new = (b"".join(blob.chunks) for blob in read_objects(git, [change.old_blob, change.blob]))
            words = Counter(_WORD.findall(old))
            if lost := (words - Counter(_WORD.findall(new))).total():
                keeps_a_line = any(map(_WORD.search, set(old.splitlines()) & set(new.splitlines())))
                (found.edited if keeps_a_line or 2 * lost <= words.total() else found.wiped).append(
                    change.path
                )
    return found
