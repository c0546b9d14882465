"""Committing a subtask's work the usual way, so that the user's hooks may refuse, reformat or reword it."""

import threading
from collections.abc import Mapping
from pathlib import Path

from swarm.workspace.saving import Saved, keep
from swarm.workspace.workspace import Workspace


class HooksRefused(Exception):
    """Holds what the hooks printed."""


def commit_through_hooks(
    workspace: Workspace, saved: Saved, message: str, log: Path, stop: threading.Event, env: Mapping[str, str]
) -> tuple[Saved, str]:
    """The work and its message, as the hooks leave them."""
    site, repository = workspace.site, workspace.repository
    repository.lay_out_workers(workspace.base)  # whatever the worker did to its config, the hooks are on
    hooks = ["-c", f"core.hooksPath={site.git.hooks}"] if site.git.hooks else []
    commit = ["git", *hooks, "commit", "-q", "--cleanup=whitespace", "-m", message]
    ended = workspace.run(commit, log, site.gate_seconds, stop, env)
    if ended.code and repository.in_workers(
        "diff", "--name-only"
    ):  # a formatter fixed the files, then refused
        repository.in_workers("add", "-u")
        ended = workspace.run(commit, log, site.gate_seconds, stop, env)
    if ended.code:
        raise HooksRefused(ended.tail)
    said = repository.in_workers("log", "-1", "--no-show-signature", "--format=%T %B")
    tree, _, message = site.secrets.mask(said).partition(" ")
    return keep(workspace, f"{saved.ref}-hooked", tree, message), message
