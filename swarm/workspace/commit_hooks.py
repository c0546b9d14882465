"""Committing a subtask's work the usual way, so that the user's hooks may refuse, reformat or reword it."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from swarm.processes import Exit
from swarm.workspace.saving import Saved, keep
from swarm.workspace.workspace import Workspace


class HooksRefused(Exception):
    """Holds what the hooks printed."""


class MessageRefused(HooksRefused):
    """They have nothing against the files, but took none of the messages."""


def commit_through_hooks(
    workspace: Workspace,
    saved: Saved,
    messages: Sequence[str],
    log: Path,
    stop: threading.Event,
    env: Mapping[str, str],
) -> tuple[Saved, str]:
    """The work, and the first message that the hooks take, as the hooks leave them."""
    context, repository = workspace.context, workspace.repository
    repository.lay_out_workers(workspace.base)  # whatever the worker did to its config, the hooks are on
    hooks = ["-c", f"core.hooksPath={context.git.hooks}"] if context.git.hooks else []

    def git(*args: str) -> Exit:
        return workspace.run(["git", *hooks, *args], log, context.gate_seconds, stop, env)

    def commit(message: str) -> Exit:
        return git("commit", "-q", "--cleanup=whitespace", "-m", message)

    ended = commit(messages[0])
    if ended.code and repository.in_workers(
        "diff", "--name-only"
    ):  # a formatter fixed the files, then refused
        repository.in_workers("add", "-u")
        ended = commit(messages[0])
    if ended.code and git("hook", "run", "--ignore-missing", "pre-commit").code:
        raise HooksRefused(ended.tail)
    if ended.code and all(commit(message).code for message in messages[1:]):
        raise MessageRefused(ended.tail)
    said = repository.in_workers("log", "-1", "--no-show-signature", "--format=%T %B")
    tree, _, message = context.secrets.mask(said).partition(" ")
    return keep(workspace, f"{saved.ref}-hooked", tree, message), message
