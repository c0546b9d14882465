"""The hubs' menus, and the output of an entry that was run."""

import shlex
from pathlib import Path

from cli.hubs.menus import search
from cli.hubs.table import HUBS
from cli.ui import commands
from cli.ui.reader import Page, Query, Reader
from cli.ui.transcript import OUTPUT_SECONDS, transcript
from swarm.workflows.catalog import workflow_files


def listing(reader: Reader, query: Query) -> Page:
    items, workflows = search(commands.offered(), query.get("text", "")), workflow_files(reader.store.repo)
    hubs = [
        {
            "name": name,
            "help": hub.help,
            "entries": [
                item._asdict() | {"is_workflow": name == "orchestrate" and item.name in workflows}
                for item in items
                if item.hub == name
            ],
        }
        for name, hub in HUBS.items()
    ]
    return Page("commands.html", {"hubs": [hub for hub in hubs if hub["entries"]]})


def output(reader: Reader, query: Query, id: str) -> Page:
    started = commands.find(id)
    code = started.process.poll()
    data = {
        "name": " ".join(started.words[:2]),
        "command": shlex.join(["swarm", *started.words]),
        "id": id,
        "code": code,
        "output": transcript(Path(started.output.name), raw=True),
    }
    return Page("command.html", data, stale_after=OUTPUT_SECONDS if code is None else None)
