"""Reading a person's file and writing it back: whole or not at all, and saved the way it was."""

import codecs
import os
import re
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hive.errors import Refusal
from hive.files import read_text
from swarm import system


def read(path: Path, max_bytes: int) -> bytes | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    if not path.is_file():
        raise Refusal("invalid", f"{path} is not a file. Move it away and try again.")
    read_text(path, max_bytes)  # refuses what is too large or is not text
    return path.read_bytes()


def edited(data: bytes | None, edit: Callable[[str | None], str | None]) -> bytes | None:
    """Edit the text, keeping its byte order mark, line ends and stray bytes. None stands for no file."""
    text = None if data is None else data.decode("utf-8-sig", "surrogateescape")
    ends = set(re.findall(r"\r\n?|\n", text or ""))
    end = ends.pop() if len(ends) == 1 else "\n"
    if (text := edit(text and text.replace(end, "\n"))) is None:
        return None
    mark = codecs.BOM_UTF8 if data and data.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", end).encode(errors="surrogateescape")


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    """`mode` is that of a new file, before the umask."""
    target = Path(os.path.realpath(path))  # a link into the user's dotfiles stays a link
    old = target.stat() if target.exists() else None
    if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise Refusal("storage", f"{target} is read-only. Make it writable and try again.")
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if old else mode, exist_ok=False)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            system.flush_to_disk(file.fileno())
        if old:
            with suppress(PermissionError):
                os.chown(draft, old.st_uid, old.st_gid)
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        step = "Check its folder's permissions and free disk space."
        raise Refusal("storage", f"{target} cannot be written: {error.strerror}. {step}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
