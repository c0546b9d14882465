"""Running an entry of a hub's menu. It is the command itself, with no terminal, and it outlives the page."""

import secrets
import signal
import subprocess
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

from cli.hubs.menus import Item, menu
from cli.hubs.table import HUBS
from hive.errors import Refusal, require_text
from hive.repo import Repo
from swarm.processes import own_command

MAX_TEXT = 50_000
NEED_A_TERMINAL = ("project workspace", "ui")


class Started(NamedTuple):
    words: list[str]
    process: "subprocess.Popen[bytes]"
    output: IO[bytes]  # its file goes when this launch ends


_started: dict[str, Started] = {}


def offered() -> list[Item]:
    items = (item for hub in HUBS for item in menu(hub))
    return [item for item in items if {item.command, item.name}.isdisjoint(NEED_A_TERMINAL)]


def start(repo: Repo, command: str, text: str) -> str:
    """Returns the id under which `find` has it."""
    item = next((each for each in offered() if each.command == command), None)
    if item is None:
        raise Refusal("not_found", f"No menu has {command[:80]!r}. Reload the page.")
    words = [item.hub, item.name]
    if item.asks:
        require_text("The text", text, MAX_TEXT)
        words += ["--", text.replace("\0", "")]
    output = NamedTemporaryFile(prefix="hiveswarm-")  # noqa: SIM115
    process = subprocess.Popen(
        [*own_command(), *words],
        cwd=repo.root,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )
    id = secrets.token_hex(4)
    _started[id] = Started(words, process, output)
    return id


def stop(id: str) -> None:
    """As Ctrl-C would."""
    find(id).process.send_signal(signal.SIGINT)


def find(id: str) -> Started:
    if id not in _started:
        raise Refusal("not_found", "A command's output is kept only until `swarm ui` ends. Run it again.")
    return _started[id]
