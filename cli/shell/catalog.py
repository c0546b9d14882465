"""The commands as the shell knows them: the tree, with shortcuts, each branch built once."""

from typing import NamedTuple

import click

from cli.hubs.table import HUBS
from cli.tree import BRANCHES, root
from cli.typed_lines import Word

Path = tuple[str, ...]

SHORTCUTS = {
    "ulw": "Run a task with the widest parallelism.",
    "ralph": "Repeat a task until the gates pass.",
    "autopilot": "Take an idea to a verified branch.",
    "status": "Show a run.",
    "watch": "Follow a run live.",
    "approve": "Approve what a run waits for.",
    "answer": "Answer a worker's question.",
    "retry": "Give a subtask more attempts.",
    "skip": "Go on without a subtask.",
    "logs": "Follow one worker.",
    "diff": "Show a subtask's change.",
    "resume": "Continue a run that stopped.",
    "cancel": "Stop a run.",
    "land": "Bring a run's result onto your branch.",
}
BUILT_IN = {
    "help": "List the commands, or explain one.",
    "clear": "Clear the screen.",
    "exit": "Leave. Runs go on.",
}
OUTSIDE = ("shell", "mcp", "hook")  # these would take over the terminal's input

FIRST_WORDS = {
    **{f"/{name}": hub.help for name, hub in HUBS.items()},
    **SHORTCUTS,
    **{name: branch.help for name, branch in BRANCHES.items() if name not in (*HUBS, *OUTSIDE)},
    **BUILT_IN,
}

_built: dict[Path, click.Command | None] = {(): root}
_listed: dict[Path, dict[str, str]] = {}


def command_at(path: Path) -> click.Command | None:
    if path not in _built:
        group = command_at(path[:-1])
        context = click.Context(root, resilient_parsing=True)
        _built[path] = group.get_command(context, path[-1]) if isinstance(group, click.Group) else None
    return _built.get(path)


def children(path: Path) -> dict[str, str]:
    """A group's commands, with a line about each."""
    if (listed := _listed.get(path)) is None:
        group = command_at(path)
        names = group.list_commands(click.Context(root)) if isinstance(group, click.Group) else []
        found = {name: command_at((*path, name)) for name in names}
        listed = _listed[path] = {name: each.get_short_help_str(70) for name, each in found.items() if each}
    return listed


def warm_up() -> None:
    """Build everything ahead of the first key, and take in presets that were added since."""
    _listed.pop(("orchestrate",), None)
    for path in [path for path, command in list(_built.items()) if command is None]:
        _built.pop(path, None)
    for name in BRANCHES.keys() - set(OUTSIDE):
        children((name,))


class Located(NamedTuple):
    path: Path  # as far as it names a command
    command: click.Command
    rest: list[Word]


def locate(words: list[Word]) -> Located:
    """A pasted `swarm`, a leading slash and letter case make no difference."""
    if words and words[0].text in ("swarm", "hiveswarm"):
        words = words[1:]
    first = words[0].text.lower().removeprefix("/") if words else ""
    path: Path = ()
    if first in SHORTCUTS:
        path, words = ("orchestrate", "ultrawork" if first == "ulw" else first), words[1:]
    elif first in BRANCHES:
        path, words = (first,), words[1:]
        if words and command_at((first, words[0].text.lower())):
            path, words = (first, words[0].text.lower()), words[1:]
    command = command_at(path)
    assert command
    return Located(path, command, words)


def as_typed(step: str) -> str:
    """A command in the shell's own shortest spelling."""
    first, _, rest = step.partition(" ")
    if first == "orchestrate" and rest.partition(" ")[0] in SHORTCUTS:
        return rest
    return f"/{step}" if first in HUBS else step
