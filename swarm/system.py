"""What differs between Linux and macOS. No other module of this package asks which one it runs on."""

import fcntl
import os
import shutil
import sys
from contextlib import suppress
from typing import Literal

SANDBOXES: tuple[Literal["bubblewrap", "landlock", "seatbelt"], ...]  # the best first
COPY_COMMAND: tuple[str, ...]  # keeps links, and shares blocks where the file system can

HAS_PRLIMIT = sys.platform == "linux"

if sys.platform == "darwin":
    SANDBOXES = ("seatbelt",)
    COPY_COMMAND = ("cp", "-cRPp")
    BUN_BACKEND = "clonefile"
    UV_LINK_MODE = "clone"
    CACHE_FOLDER = "Library/Caches"
    DATA_FOLDER = "Library"
    # _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR, which Apple's tools use whatever TMPDIR says.
    _TEMPORARY_SETTINGS = [65537, 65538]
else:
    SANDBOXES = ("bubblewrap", "landlock")
    COPY_COMMAND = ("cp", "-RP", "--reflink=auto", "--preserve=mode,timestamps")
    BUN_BACKEND = "copyfile"
    UV_LINK_MODE = "copy"
    CACHE_FOLDER = ".cache"
    DATA_FOLDER = ".local/share"
    _TEMPORARY_SETTINGS: list[int] = []


def own_temporary_folders() -> list[str]:
    """Those that the system gives each user, beside /tmp."""
    return list(filter(None, map(os.confstr, _TEMPORARY_SETTINGS)))


def desktop_notifier(heading: str, body: str) -> list[str]:
    """The command that shows these words on the person's desktop, or [] if there is none."""
    if sys.platform == "darwin":
        show = "display notification (item 2 of argv) with title (item 1 of argv)"
        argv = ["osascript", "-e", "on run argv", "-e", show, "-e", "end run", heading, body]
        has_desktop = "SSH_CONNECTION" not in os.environ
    else:
        from html import escape

        # The body may hold markup, and notify-send expands backslashes in it.
        text = escape(body, quote=False).replace("\\", "\\\\")
        argv = ["notify-send", "--app-name=Hiveswarm", "--", heading, text]
        has_desktop = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return argv if has_desktop and shutil.which(argv[0]) else []


def flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync stops at the drive's cache
        with suppress(OSError):  # network drives refuse it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
