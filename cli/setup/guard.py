"""The pre-commit guard, beside whatever hook is there."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cli.setup.changes import FileChange
from cli.setup.entries import MARK
from cli.setup.lefthook import has_guard, lefthook_changes
from hive.doctor import Diagnosis
from hive.errors import Refusal
from hive.git import git
from hive.repo import Repo
from mail.hooks.install import PRE_COMMIT, pre_commit_line

_TAG = "  # added by `swarm setup git`"
_CREATED = f"# This file holds the commit guard.{_TAG}\n".encode()
_OUR_LINE = re.compile(rb"^.*" + re.escape(_TAG.encode()) + rb"\r?\n", re.MULTILINE)
_SHELL = re.compile(rb"#!(?=.*\b(?:ba|da|k|z)?sh\b).*\n")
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
class HookMove:
    path: Path
    to: Path
    action = "move"
    is_receipt = False

    @property
    def ours(self) -> str:
        return f"to {self.to}"

    def undone(self) -> "HookMove":
        return HookMove(self.to, self.path)

    def make(self) -> None:
        self.path.rename(self.to)


def guard_changes(root: Path, command: list[str], *, remove: bool) -> list[FileChange | HookMove]:
    call, hook = pre_commit_line(command), _git_hook(root)
    script = _husky_script(root, hook)
    changes: list[FileChange | HookMove] = []
    changes += lefthook_changes(root, call, remove=remove)
    if remove or not (_is_huskys(hook) or (changes and _is_lefthooks(hook))):
        changes += _hook_changes(hook, call, remove=remove)
    if script and script != hook:
        changes += _husky_changes(script, call, remove=remove)
    if remove and (default := Repo.find(root).common_dir / "hooks" / PRE_COMMIT) != hook:
        changes += _hook_changes(default, call, remove=True)  # it was set up before the hooks moved
    receipt = _receipt(root)
    return [*changes, FileChange(receipt, _read(receipt), None if remove else b"", is_receipt=True)]


def examine_guard(root: Path) -> Iterator[Diagnosis]:
    """Other hook managers write git's hook anew when they are installed."""
    if not _receipt(root).exists():
        return
    hook = _git_hook(root)
    script = _husky_script(root, hook) if _is_huskys(hook) else hook
    has_line = script and _OUR_LINE.search(_read(script) or b"")
    if os.access(hook, os.X_OK) and (has_line or (_is_lefthooks(hook) and has_guard(root))):
        yield Diagnosis("guard", "ok", "A commit of a file that another agent holds is refused.")
    else:
        yield Diagnosis(
            "guard", "warning", f"{script} no longer runs the commit guard. Run `swarm setup git`."
        )


def _git_hook(root: Path) -> Path:
    return Path(git(root, "rev-parse", "--path-format=absolute", "--git-path", "hooks")) / PRE_COMMIT


def _receipt(root: Path) -> Path:
    """It exists while the person wants the guard."""
    return Repo.find(root).state_dir / "guard"


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _is_huskys(hook: Path) -> bool:
    """Husky 9 writes this folder again at each install. Its hooks call the scripts in the folder above."""
    return hook.parent.name == "_" and (hook.with_name("h").is_file() or hook.parent.parent.name == ".husky")


def _is_lefthooks(hook: Path) -> bool:
    return b"call_lefthook" in (_read(hook) or b"")


def _husky_script(root: Path, hook: Path) -> Path | None:
    """In a fresh clone, husky has yet to take git's hooks over."""
    folder = hook.parent.parent if _is_huskys(hook) else root / ".husky"
    return folder / PRE_COMMIT if folder.is_dir() or _is_huskys(hook) else None


def _husky_changes(script: Path, call: str, *, remove: bool) -> list[FileChange]:
    """Husky runs the script with sh, whatever its mode and first line."""
    before = _read(script)
    is_ours = before is None or _CREATED in before
    theirs = _OUR_LINE.sub(b"", before or b"")
    if remove:
        after = None if is_ours and not theirs else theirs
        return [FileChange(script, before, after, ours=call)] if after != before else []
    shebang = _SHELL.match(theirs)
    start = shebang.end() if shebang else 0
    ours = (_CREATED if is_ours else b"") + f"{call}{_TAG}\n".encode()
    return [FileChange(script, before, theirs[:start] + ours + theirs[start:], mode=0o777, ours=call)]


def _hook_changes(hook: Path, call: str, *, remove: bool) -> list[FileChange | HookMove]:
    aside = hook.with_name(_ASIDE)
    before = _read(hook)
    is_ours = before is not None and MARK.encode() in before
    theirs = _OUR_LINE.sub(b"", before or b"")
    if remove and is_ours:
        return [
            FileChange(hook, before, None, mode=0o777),
            *([HookMove(aside, hook)] if os.path.lexists(aside) else []),
        ]
    if remove:
        return [FileChange(hook, before, theirs, ours=call)] if before and theirs != before else []

    line = f"{call}{_TAG}\n".encode()
    shebang = _SHELL.match(theirs)
    if shebang and not is_ours and not hook.is_symlink() and os.access(hook, os.X_OK):
        # At the top, since a hook may end in `exec`. In place, since it may look at its own name.
        return [FileChange(hook, before, theirs[: shebang.end()] + line + theirs[shebang.end() :], ours=call)]
    script = f"#!/bin/sh\n# {MARK}\n".encode() + line + _CHAIN.encode()
    if is_ours or not os.path.lexists(hook):
        return [FileChange(hook, before, script, mode=0o777)]
    if os.path.lexists(aside):
        raise Refusal("conflict", f"Both {hook} and {aside} exist. Delete the one that you no longer use.")
    return [HookMove(hook, aside), FileChange(hook, None, script, mode=0o777)]
