"""A detected gate may be a command taken out of a task. When a change edits the task, the gate follows."""

import difflib
import posixpath
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hive.git import try_git
from swarm.model.gates import Gate


class Replacement(NamedTuple):
    gate: Gate
    is_equivalent: bool  # it is the same linter, and differs only in paths that came or went


def replacement_of(root: Path, before: str, after: str, gate: Gate) -> Replacement | None:
    """The check that the same source gives after the change, if it no longer gives this one."""
    if gate.source != "detected":
        return None

    from swarm.judge.discovery import discover

    old, new = ({check.command: check for check in discover(root, each).checks} for each in (before, after))
    if gate.command in new or gate.command not in old:
        return None
    place = (gate.kind, gate.folder, old[gate.command].why)
    fresh = [
        each
        for each, check in new.items()
        if each not in old and (check.kind, check.folder, check.why) == place
    ]
    if not fresh:
        return None
    command = difflib.get_close_matches(gate.command, fresh, n=1, cutoff=0)[0]

    def exists(commit: str, word: str) -> bool:
        paths = {posixpath.normpath(posixpath.join(folder, word)) for folder in ("", gate.folder)}
        return any(try_git(root, "cat-file", "-e", f"{commit}:{path}").returncode == 0 for path in paths)

    words, new_words = set(gate.command.split()), set(command.split())
    is_equivalent = (
        gate.kind == "lint"
        and all(exists(before, word) and not exists(after, word) for word in words - new_words)
        and all(exists(after, word) and not exists(before, word) for word in new_words - words)
    )
    return Replacement(replace(gate, command=command, programs=[*new[command].programs]), is_equivalent)
