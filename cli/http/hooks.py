"""A client's hooks on a cluster's host, where the holds and the mail are the coordinator's."""

import json
import os
from pathlib import Path

from hive.errors import Refusal, require_text
from mail.hooks.answer import Answer
from mail.hooks.events import Event
from mail.hooks.news import PREFIX
from swarm.cluster.line import VARIABLE, Line

# The server answers nobody else while it looks these up.
MOST_FILES = 100
MOST_CHARACTERS = 1_000


def answer(event: Event, client: str) -> Answer:
    fields = {}
    if event.kind == "PreToolUse" and event.edited():
        line = Line.here()
        inside = [path for path in map(line.relative, event.edited()) if not os.path.isabs(path)]
        batches = (inside[start : start + MOST_FILES] for start in range(0, len(inside), MOST_FILES))
        if objection := next(filter(None, (_ask(line, batch)["objection"] for batch in batches)), ""):
            fields = {"permissionDecision": "deny", "permissionDecisionReason": objection}
    elif event.kind == "PostToolUse" and not event.our_tool:
        notice, told = _ask(Line.here(), [])["notice"], Path(os.environ[VARIABLE]).with_suffix(".told")
        if notice and not (told.exists() and told.read_text("utf-8") == notice):
            told.write_text(notice, "utf-8")
            fields = {"additionalContext": PREFIX + notice}
    return {"hookSpecificOutput": {"hookEventName": event.kind, **fields}} if fields else {}


def _ask(line: Line, files: list[str]) -> dict[str, str]:
    said: dict[str, str] = json.loads(line.post("/hook", os.fsencode("\0".join(files))))
    return said


def files_in(question: bytes) -> list[str]:
    """On the coordinator: what `_ask` sent."""
    files = os.fsdecode(question).split("\0", MOST_FILES)
    if len(files) > MOST_FILES:
        raise Refusal("too_large", f"A hook asks about over {MOST_FILES} files. Ask about fewer at once.")
    for file in files:
        require_text("A path", file, MOST_CHARACTERS, blank=True)
    return list(filter(None, files))
