"""Working out every change before making any, so that a bad file leaves nothing half done."""

import codecs
import difflib
import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
from tomlkit.exceptions import TOMLKitError

from cli.setup.entries import Entry
from hive.errors import Refusal
from hive.files import read_text

MOST_BYTES = 20_000_000  # Claude Code keeps history in the file that lists its servers


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None  # None: there is no such file
    after: bytes | None
    mode: int = 0o644  # of a new file
    is_receipt: bool = False  # our own note, which is not shown

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "create" if self.before is None else "delete" if self.after is None else "update"

    def diff(self) -> str:
        """With no context, which might be the user's keys."""
        old, new = ((data or b"").decode(errors="replace").splitlines() for data in (self.before, self.after))
        return "\n".join(list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:])

    def undone(self) -> "Change":
        return replace(self, before=self.after, after=self.before)

    def make(self) -> None:
        if self.before == self.after:
            return
        if self.after is None:
            self.path.unlink()
            return
        target = self.path.resolve()  # a link into the user's dotfiles stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as file:
            file.write(self.after)
        os.chmod(file.name, self.mode if self.before is None else target.stat().st_mode)
        os.replace(file.name, target)


def to_add(entry: Entry) -> list[Change]:
    before = read(entry.path)
    after = _edited(entry, before, entry.add)
    changes = [Change(entry.path, before, after)]
    # Removal cannot tell an empty table that was there from one that we made, so we note such a case.
    is_first = before is not None and before != after and _removed(entry, before) == before
    stripped = _removed(entry, after)
    receipt = _receipt(entry.path, stripped)
    if is_first or before is None:
        kept = before if stripped != before else None
        changes.append(Change(receipt, read(receipt), kept, mode=0o600, is_receipt=True))
    return changes


def to_remove(entry: Entry) -> list[Change]:
    before = read(entry.path)
    after = _removed(entry, before)
    if after == before:
        return []
    receipt = _receipt(entry.path, after)
    if (original := read(receipt)) is None:
        return [Change(entry.path, before, after)]
    return [Change(entry.path, before, original), Change(receipt, original, None, is_receipt=True)]


def prune(folder: Path, top: Path) -> None:
    """Remove the folders below `top` that a deletion left empty."""
    with suppress(OSError):
        while top in folder.parents:
            folder.rmdir()
            folder = folder.parent


def read(path: Path) -> bytes | None:
    if not path.exists():
        return None
    read_text(path, MOST_BYTES)  # refuses what is too large or is not text
    return path.read_bytes()


def _removed(entry: Entry, data: bytes | None) -> bytes | None:
    return _edited(entry, data, lambda text: text and entry.remove(text))


def _edited(entry: Entry, data: bytes | None, edit: Callable[[str | None], str | None]) -> bytes | None:
    """Edit the text, keeping its byte order mark and line ends."""
    text = None if data is None else data.decode("utf-8-sig")
    is_crlf = bool(text and text.count("\r\n") == text.count("\n") > 0)
    try:
        edited = edit(text.replace("\r\n", "\n") if text and is_crlf else text)
    except (ValueError, RecursionError, TOMLKitError) as error:
        step = "Fix it and try again. Nothing was changed."
        raise Refusal("invalid", f"{entry.path} cannot be edited: {error}. {step}") from None
    if edited is None:
        return None
    mark = codecs.BOM_UTF8 if data and data.startswith(codecs.BOM_UTF8) else b""
    return mark + (edited.replace("\n", "\r\n") if is_crlf else edited).encode()


def _receipt(path: Path, stripped: bytes | None) -> Path:
    name = hashlib.sha256(os.fsencode(path.resolve()) + b"\0" + (stripped or b"")).hexdigest()
    return platformdirs.user_state_path("hiveswarm") / "setup" / name
