"""A client's hooks on a cluster's host, where the holds and the mail are the coordinator's."""

import json
import os
from pathlib import Path

from mail.hooks.answer import Answer
from mail.hooks.events import Event
from mail.hooks.news import PREFIX
from swarm.cluster.line import VARIABLE, Line


def answer(event: Event, client: str) -> Answer:
    fields = {}
    if event.kind == "PreToolUse" and event.edited():
        line = Line.here()
        inside = [path for path in map(line.relative, event.edited()) if not os.path.isabs(path)]
        if objection := _ask(line, inside)["objection"]:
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
