"""The pre-commit guard, beside whatever hook is there."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from cli.setup.changes import Change
from cli.setup.entries import MARK
from hive.errors import Refusal
from hive.git import git
from mail.hooks.install import PRE_COMMIT, pre_commit_line

_TAG = "  # added by `swarm setup git`"
_OUR_LINE = re.compile(rb"^.*" + re.escape(_TAG.encode()) + rb"\n", re.MULTILINE)
_SHELL = re.compile(rb"#!.*\b(?:ba|da|k|z)?sh\b.*\n")
_ASIDE = f"{PRE_COMMIT}.before-hiveswarm"
# A hook may look at its own name and at its neighbours, so it runs from a folder of links that has both.
_CHAIN = f"""\
hooks=$(CDPATH= cd "$(dirname "$0")" && pwd) || exit 1
[ -x "$hooks/{_ASIDE}" ] || exit 0
links=$(mktemp -d "$hooks.XXXXXX") || exit 1
trap 'rm -rf "$links"' EXIT
trap 'exit 1' HUP INT TERM
echo '*' > "$links/.gitignore"
ln -s "$hooks"/* "$links" && mv "$links/{_ASIDE}" "$links/{PRE_COMMIT}" && "$links/{PRE_COMMIT}" "$@"
"""


@dataclass(frozen=True)
class Move:
    path: Path
    to: Path
    action = "move"
    is_receipt = False

    @property
    def ours(self) -> str:
        return f"to {self.to}"

    def undone(self) -> "Move":
        return Move(self.to, self.path)

    def make(self) -> None:
        self.path.rename(self.to)


def guard_changes(root: Path, command: list[str], *, remove: bool) -> list[Change | Move]:
    hook = Path(git(root, "rev-parse", "--path-format=absolute", "--git-path", "hooks")) / PRE_COMMIT
    aside = hook.with_name(_ASIDE)
    before = hook.read_bytes() if hook.is_file() else None
    is_ours = before is not None and MARK.encode() in before
    theirs = _OUR_LINE.sub(b"", before or b"")
    call = pre_commit_line(command)
    if remove and is_ours:
        return [
            Change(hook, before, None, mode=0o777),
            *([Move(aside, hook)] if os.path.lexists(aside) else []),
        ]
    if remove:
        return [Change(hook, before, theirs, ours=call)] if before and theirs != before else []

    line = f"{call}{_TAG}\n".encode()
    shebang = _SHELL.match(theirs)
    if shebang and not is_ours and not hook.is_symlink() and os.access(hook, os.X_OK):
        # At the top, since a hook may end in `exec`. In place, since it may look at its own name.
        return [Change(hook, before, theirs[: shebang.end()] + line + theirs[shebang.end() :], ours=call)]
    script = f"#!/bin/sh\n# {MARK}\n".encode() + line + _CHAIN.encode()
    if is_ours or not os.path.lexists(hook):
        return [Change(hook, before, script, mode=0o777)]
    if os.path.lexists(aside):
        raise Refusal("conflict", f"Both {hook} and {aside} exist. Delete the one that you no longer use.")
    return [Move(hook, aside), Change(hook, None, script, mode=0o777)]
