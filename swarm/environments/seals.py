"""Checking a workspace's packages after its run has ended, so that the next run need not wait for that.

No command of ours writes to an idle workspace. What else may reach it is a clean-up of the disk, and that
shows in the change times of folders, which are far fewer than files.
"""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from hive.files import replace_text
from swarm.environments import files

_SEAL = "seal.json"


def mark_idle(mark: Path, places: Mapping[str, list[str]]) -> None:
    """`places` are the folders of packages, by the fingerprint that they should have."""
    replace_text(mark, json.dumps({"spell": os.urandom(8).hex(), "places": places}))


def seal(mark: Path) -> None:
    """Note which packages are intact. A run may take the workspace meanwhile, which makes the note void."""
    with suppress(OSError, ValueError):
        idle = json.loads(mark.read_text())
        if idle["spell"] == _read_seal(mark).get("spell"):
            return
        intact = {}
        for fingerprint, places in idle["places"].items():
            entries = (entry for place in places for entry in files.walk(Path(place)))
            folders = [*places, *(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))]
            times = _change_times(folders)  # first, so that no deletion falls between the two checks
            if files.fingerprint(map(Path, places)) == fingerprint:
                intact[fingerprint] = folders, times
        replace_text(mark.with_name(_SEAL), json.dumps({"spell": idle["spell"], "intact": intact}))


def break_seal(mark: Path) -> set[str]:
    """End the workspace's idle spell. Returns the fingerprints that its packages are known to have."""
    try:
        idle = mark.read_text()
    except FileNotFoundError:
        return set()
    mark.unlink()
    with suppress(OSError, ValueError):
        if (found := _read_seal(mark)).get("spell") == json.loads(idle)["spell"]:
            return {
                key for key, (folders, times) in found["intact"].items() if _change_times(folders) == times
            }
    return set()


def _read_seal(mark: Path) -> dict[str, Any]:
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(mark.with_name(_SEAL).read_text()))
    return {}


def _change_times(paths: Iterable[str]) -> list[int]:
    return [os.lstat(path).st_ctime_ns for path in paths]
