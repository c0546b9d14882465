"""`swarm hook` without click: a client runs it around every tool call."""

import json
import os
import sys
from typing import Any

from hive.errors import EXPECTED, Refusal, as_refusal

CALLERS = ("opencode", "claude", "codex", "pre-commit")
MAX_EVENT_BYTES = 20_000_000  # an event holds the whole file that a tool writes or has read


def run(caller: str) -> int:
    """Answer one hook and return the exit code. Clients take 1 as a warning and carry on."""
    try:
        return _guard_commit() if caller == "pre-commit" else _answer(caller)
    except EXPECTED as error:
        _warn(f"Error: {as_refusal(error)}")
        return 1


def _answer(client: str) -> int:
    from mail.hooks import TRIAL
    from mail.hooks.events import HookEvent

    if os.environ.get("SWARM_COORDINATOR"):  # a worker, whose runner has the hive
        from cli.http.hooks import answer
    else:
        from mail.hooks.answer import answer

    data = b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        raise Refusal("too_large", f"The hook event is over {MAX_EVENT_BYTES:,} bytes. Write less at once.")
    event = HookEvent(data)
    if event.kind == "UserPromptSubmit" and (started := os.environ.get(TRIAL)):
        open(started, "w").close()
        said = {"decision": "block", "reason": "This is only a trial, by `swarm doctor`."}
    else:
        said = answer(event, client)
        if event.kind == "UserPromptSubmit" and not os.environ.get("SWARM_WORKER"):
            _add_keyword(said, event.text("prompt"))
    if client == "claude" and "reason" in said:  # how a background hook starts a new turn
        _warn(said["reason"])
        return 2
    if said:
        print(json.dumps(said))
    return 0


def _add_keyword(said: dict[str, Any], prompt: str) -> None:
    from cli.hubs.keywords import instructions_for

    if steps := instructions_for(prompt):
        output = said.setdefault("hookSpecificOutput", {"hookEventName": "UserPromptSubmit"})
        output["additionalContext"] = f"{steps}\n{output.get('additionalContext', '')}".strip()


def _guard_commit() -> int:
    if objection := _objection_to_commit():
        _warn(objection)
    return 1 if objection else 0


def _objection_to_commit() -> str:
    if os.environ.get("SWARM_COORDINATOR"):
        from cli.http import hooks

        return hooks.objection_to_commit()

    from contextlib import closing

    from mail.hooks.answer import open_store
    from mail.hooks.guard import objection_to_commit

    if not (store := open_store(".")):
        return ""
    with closing(store.db):
        return objection_to_commit(store)


def _warn(text: str) -> None:
    from cli.output import say

    say(text, err=True)
