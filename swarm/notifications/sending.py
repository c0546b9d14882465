"""Sending a notification. A process of its own runs the notifiers, so none can hold or fail a run."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from hive.config import read_config
from hive.errors import EXPECTED
from hive.private import open_private
from hive.repo import Repo
from hive.secrets import Secrets
from hive.times import iso_seconds
from swarm import system
from swarm.notifications.messages import Notification
from swarm.workspace.places import log_folder

# A command that is about to exit waits this long for its last notification, which a container would lose.
LINGER_SECONDS = 2


def send(repo: Repo, secrets: Secrets, notification: Notification, now: float) -> None:
    event: dict[str, Any] = asdict(notification) | {"project": str(repo.root), "at": iso_seconds(now)}
    event |= {key: secrets.mask(event[key]) for key in ("title", "text")}
    event["until"] = notification.until and iso_seconds(notification.until)
    is_loud = not event.pop("is_quiet")
    with suppress(*EXPECTED):
        config = read_config(repo)
        heading, body = f"Hiveswarm: {_plain(event['title'], 80)}", _plain(event["text"], 300)
        wants_desktop = is_loud and config.get("notify_desktop", True)
        desktop = system.desktop_notifier(heading, body) if wants_desktop else []
        if desktop or config.get("notify"):
            _start_delivery(repo, notification.run, {"event": event, "desktop": desktop})
        if is_loud and os.isatty(2):
            # Many terminals show OSC 9 as a desktop notification, which is the only way to one over SSH.
            shown = f"\x1b]9;{heading}: {body}\x1b\\" if wants_desktop and not desktop else ""
            os.write(2, f"{shown}\a".encode())


def _plain(text: str, most: int) -> str:
    return " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())[:most]


def _start_delivery(repo: Repo, run: str, job: dict[str, Any]) -> None:
    with tempfile.TemporaryFile() as file, open_private(log_folder(repo, run) / "notify.log") as log:
        file.write(json.dumps(job).encode())
        file.seek(0)
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "swarm.notifications.delivery"],
            cwd=repo.root,
            stdin=file,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    threading.Thread(target=waiter.join, args=[LINGER_SECONDS], daemon=False).start()
