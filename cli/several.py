"""One command for several cells."""

from typing import Any

from cli import dispatch
from hive.cells import index
from hive.cells.lookup import find
from hive.errors import Refusal
from hive.store import Store
from hive.tool import Result, Tool

MIN_LATER_ID = 4  # a shorter word is more likely part of a text that lacks its quotes
_TEXTS = ("reason", "text")


def call_for_each(tool: Tool, arguments: dict[str, Any]) -> list[Result]:
    """Call the tool on each cell that `id` lists. If one is refused, none is changed."""
    with dispatch.session_here() as session, session.store.transaction():
        store = session.store
        for name in _TEXTS:
            if name in arguments and index.load(store.db, arguments[name]):
                said = f"The {name} is missing: {arguments[name]} is a cell's id."
                raise Refusal("invalid", f"{said} Add the {name} after the ids, in quotes.")
        return [dispatch.call(session, tool, arguments | {"id": id}) for id in _ids(store, arguments["id"])]


def _ids(store: Store, words: list[str]) -> list[str]:
    ids = []
    for place, word in enumerate(words):
        is_whole = index.load(store.db, word) is not None
        if place and not is_whole and len(word) < MIN_LATER_ID:
            step = "Give more of it, or put text of several words in quotes."
            raise Refusal("invalid", f"{word!r} is too short for an id. {step}")
        parts = [word] if is_whole else word.strip(",").split(",")
        ids += [find(store, part, deleted=True)["id"] for part in parts]
    return list(dict.fromkeys(ids))
