"""A client's hooks on a cluster's host, where the holds and the mail are the coordinator's."""

import json
import os
from pathlib import Path

from mail.hooks.answer import Answer
from mail.hooks.events import Event
from mail.hooks.news import PREFIX
from swarm.cluster.line import VARIABLE, Line


def answer(event: Event, client: str) -> Answer:
    line = Line.here()
    if event.kind == "PreToolUse":
        files = [path for file in event.edited() if not os.path.isabs(path := line.relative(file))]
        objection = files and _ask(line, files)["objection"]
        fields = objection and {"permissionDecision": "deny", "permissionDecisionReason": objection}
    elif event.kind == "PostToolUse" and not event.our_tool:
        notice, told = _ask(line, [])["notice"], Path(os.environ[VARIABLE]).with_suffix(".told")
        is_news = notice and not (told.exists() and told.read_text("utf-8") == notice)
        told.write_text(notice, "utf-8")
        fields = is_news and {"additionalContext": PREFIX + notice}
    else:
        return {}
    return {"hookSpecificOutput": {"hookEventName": event.kind, **fields}} if fields else {}


def _ask(line: Line, files: list[str]) -> dict[str, str]:
    said: dict[str, str] = json.loads(line.post("/hook", os.fsencode("\0".join(files))))
    return said
