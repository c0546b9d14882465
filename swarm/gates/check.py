"""Running checks on a commit."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from swarm.environments import SetupFailed
from swarm.workspace.site import Site
from swarm.workspace.workspace import GATE_WORKSPACE, Workspace


class Check(NamedTuple):
    command: str
    passed: bool
    output: str


class Stopped(Exception):
    """The run is stopping, so the check gave no answer."""


# (commit, commands, those whose failure does not end the list) -> the checks that ran
Checker = Callable[[str, Sequence[str], Collection[str]], list[Check]]


def run_checks(
    site: Site, stop: threading.Event, commit: str, commands: Sequence[str], may_fail: Collection[str] = ()
) -> list[Check]:
    """Run the commands in order, up to the first failure that counts."""
    if not commands:
        return []
    workspace = Workspace(site, GATE_WORKSPACE)
    log = site.logs / "gates.log"
    try:
        workspace.reset(commit, log, stop)
    except SetupFailed as failure:  # the change under test may have broken it
        if stop.is_set():
            raise Stopped from None
        return [Check(command, False, failure.message) for command in commands]
    checks = []
    for command in commands:
        # With CI set, test runners neither watch for changes nor write new snapshots.
        ended = workspace.shell(command, log, site.gate_seconds, stop, {"CI": "true"})
        if stop.is_set():
            raise Stopped
        passed = ended.ending == "exited" and ended.code == 0
        how = f"exit code {ended.code}" if ended.ending == "exited" else f"over {site.gate_seconds:g} s"
        checks.append(Check(command, passed, f"{ended.tail.strip()}\n({how})".strip()))
        if not passed and command not in may_fail:
            break
    return checks
