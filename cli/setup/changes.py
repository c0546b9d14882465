"""Working out every change before making any, so that a bad file leaves nothing half done."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from cli.setup.entries import ClientConfig, JsonFile, OwnFile
from hive.errors import Refusal
from swarm.editing import files
from swarm.state_folder import user_state


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None
    mode: int = 0o666  # of a new file
    ours: str = ""  # what a dry run shows. A diff would show the user's lines too, and their keys.
    is_receipt: bool = False  # our own note, which is not shown

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "create" if self.before is None else "delete" if self.after is None else "update"

    def undone(self) -> "FileChange":
        return replace(self, before=self.after, after=self.before)

    def make(self) -> None:
        if self.before == self.after:
            return
        if (self.path.read_bytes() if self.path.exists() else None) != self.before:
            raise Refusal("conflict", f"{self.path} has just changed. Close its client and try again.")
        if self.after is None:
            self.path.unlink()
        else:
            files.write(self.path, self.after, self.mode)


def to_add(entry: ClientConfig, mode: int = 0o666) -> list[FileChange]:
    before = files.read(entry.path, entry.max_bytes)
    after = _edited(entry, before, entry.add)
    changes = [FileChange(entry.path, before, after, mode, _shown(entry))]
    # Removal cannot tell an empty table that was there from one that we made, so we note such a case.
    if before != after and _removed(entry, before) == before:
        stripped = _removed(entry, after)
        receipt, kept = _receipt(entry.path, stripped), before if stripped != before else None
        changes.append(
            FileChange(receipt, files.read(receipt, entry.max_bytes), kept, 0o600, is_receipt=True)
        )
    return changes


def to_remove(entry: ClientConfig) -> list[FileChange]:
    before = files.read(entry.path, entry.max_bytes)
    after = _removed(entry, before)
    if after == before:
        return []
    receipt, used = _receipt(entry.path, after), []
    if (original := files.read(receipt, entry.max_bytes)) is not None:
        after, used = original, [FileChange(receipt, original, None, 0o600, is_receipt=True)]
    elif after is None and entry.blank is not None and entry.path.is_symlink():
        after = entry.blank.encode()  # the link is the user's, and our entries are in the file behind it
    return [FileChange(entry.path, before, after, entry.path.stat().st_mode, _shown(entry)), *used]


def prune(folder: Path, top: Path) -> None:
    """Remove the folders below `top` that a deletion left empty."""
    with suppress(OSError):
        while top in folder.parents:
            folder.rmdir()
            folder = folder.parent


def _shown(entry: ClientConfig) -> str:
    if isinstance(entry, OwnFile):
        return ""
    return entry.add("{}" if isinstance(entry, JsonFile) else None).strip()


def _removed(entry: ClientConfig, data: bytes | None) -> bytes | None:
    return _edited(entry, data, lambda text: text and entry.remove(text))


def _edited(
    entry: ClientConfig, data: bytes | None, edit: Callable[[str | None], str | None]
) -> bytes | None:
    try:
        return files.edited(data, edit)
    except (ValueError, RecursionError, TOMLKitError) as error:
        step = "Fix it and try again. Nothing was changed."
        raise Refusal("invalid", f"{entry.path} cannot be edited: {error}. {step}") from None


def _receipt(path: Path, stripped: bytes | None) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(path)) + b"\0" + (stripped or b"")).hexdigest()
    older = Path.home() / "Library/Application Support/hiveswarm/setup" / name  # release 0.1.0's, on macOS
    return older if older.exists() else user_state() / "setup" / name
