"""One turn's settings for Codex, as a profile: a file in its home that lies over the user's config."""

import hashlib
import json
import os
import re
import secrets
from pathlib import Path
from typing import Any

import psutil
import tomlkit

from hive.config import merge, read_toml
from hive.errors import Refusal
from hive.private import open_private

_SUFFIX = ".config.toml"
_OURS = re.compile(r"hiveswarm-(\d+)-[0-9a-f]{8}" + re.escape(_SUFFIX))
_OPTIONS = ("-p", "--profile")


class Profile:
    def __init__(self, home: Path) -> None:
        self.name = f"hiveswarm-{os.getpid()}-{secrets.token_hex(4)}"
        self.path = Path(os.path.realpath(home), self.name + _SUFFIX)

    def write(self, command: tuple[str, ...], settings: dict[str, Any]) -> list[str]:
        """Returns the command without the user's profile. Codex takes only one, so ours includes it."""
        rest, theirs = _without_profile(command)
        under = read_toml(self.path.with_name(theirs + _SUFFIX)) if theirs else {}
        if "hooks" in settings:
            settings = settings | {"hooks": self._trusted(settings["hooks"])}
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._remove_abandoned()
            with open_private(self.path) as file:
                file.write(tomlkit.dumps(merge(under, settings)).encode())
        except OSError as error:
            raise Refusal(
                "unavailable", f"{error}. Make Codex's folder writable, or set CODEX_HOME."
            ) from None
        return rest

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _remove_abandoned(self) -> None:
        """A runner that was killed has left its profiles."""
        for path in self.path.parent.iterdir():
            if (ours := _OURS.fullmatch(path.name)) and not psutil.pid_exists(int(ours[1])):
                path.unlink(missing_ok=True)

    def _trusted(self, hooks: dict[str, Any]) -> dict[str, Any]:
        """Our hooks with Codex's record of trust in exactly these. Its bypass flag would run anyone's."""
        state = {}
        for event, groups in hooks.items():
            name = re.sub("(?<=[a-z])(?=[A-Z])", "_", event).lower()
            for index, group in enumerate(groups):
                for place, hook in enumerate(group["hooks"]):
                    identity = {
                        **group,
                        "event_name": name,
                        "hooks": [{"async": False, "timeout": 600, **hook}],
                    }
                    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
                    digest = hashlib.sha256(text.encode()).hexdigest()
                    state[f"{self.path}:{name}:{index}:{place}"] = {"trusted_hash": f"sha256:{digest}"}
        return {**hooks, "state": state}


def _without_profile(command: tuple[str, ...]) -> tuple[list[str], str]:
    """The command, and the profile that it named. A wrapper's options, as in `npx -p`, come first."""
    start = next((index for index, word in enumerate(command) if "codex" in os.path.basename(word)), 0)
    for index, word in enumerate(command[start:], start):
        if word in _OPTIONS and command[index + 1 :]:
            return [*command[:index], *command[index + 2 :]], command[index + 1]
        if word.startswith("--profile="):
            return [*command[:index], *command[index + 1 :]], word.partition("=")[2]
    return list(command), ""
