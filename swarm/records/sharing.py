"""What a run writes into the hive, which is shared."""

import re
from pathlib import Path

from hive.credentials import scrub
from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from hive.tools import children_of, get_cell, hive_close
from swarm.workspace.commits import readable
from swarm.workspace.places import pools_folder


def for_hive(text: str, most: int = 4000) -> str:
    """Output of workers and gates, made fit for the shared journal: no credential, no local folder."""
    text = re.sub(rf"{re.escape(str(pools_folder()))}/\w+/\d+/tree/[^/\s]+/?", "./", readable(text))
    text = re.sub(rf"(?<![\w.]){re.escape(str(Path.home()))}(?=/)", "~", text)
    return scrub(text)[:most]


def is_closed(store: Store, cell: str) -> bool:
    return _status(store, cell) == "closed"


def is_delivered(store: Store, cell: str) -> bool:
    """Its work is done, though its code may not have landed."""
    return _status(store, cell) in ("closed", "in_review")


def _status(store: Store, cell: str) -> str:
    try:
        return str(get_cell(store, cell)["status"])
    except Refusal:  # deleted, so it holds nothing up
        return "closed"


def close_finished(session: Session, parent: str, reason: str) -> bool:
    """Close the epic, and those inside it, if all their work is closed."""
    children = children_of(session.store, parent)
    done = [cell["status"] == "closed" or close_finished(session, cell["id"], reason) for cell in children]
    if children and all(done) and not is_closed(session.store, parent):
        hive_close(session, parent, reason)
    return bool(children) and all(done)
