"""A worker's hooks, which ask its runner about holds and mail. `cli.http.hook_answers` is the other end."""

import json
import os
from typing import Any

from mail.hooks.events import HookEvent
from swarm.gateway.client import CoordinatorClient, from_workspace_top

MAX_FILES = 100  # in one question, since the server answers nobody else while it looks them up
_NEWS = {"PostToolUse": "news", "UserPromptSubmit": "all news", "SessionStart": "all news"}


def answer(event: HookEvent, client: str) -> dict[str, Any]:
    """What to print for the client. A worker's end of turn is the runner's cue, so `Stop` gets nothing."""
    fields = {}
    if event.kind == "PreToolUse":
        spellings = (spelling for path in event.edited() for spelling in (path, os.path.realpath(path)))
        if objection := _objection("edit", list(dict.fromkeys(map(from_workspace_top, spellings)))):
            fields = {"permissionDecision": "deny", "permissionDecisionReason": objection}
    elif event.kind in _NEWS and not event.our_tool:  # the replies of our own tools mention mail themselves
        news = _ask(_NEWS[event.kind], [])
        fields = {"additionalContext": news} if news else {}
    return {"hookSpecificOutput": {"hookEventName": event.kind, **fields}} if fields else {}


def objection_to_commit() -> str:
    from hive.repo import Repo
    from mail.hooks.guard import staged_files

    top = Repo.find().root  # not the workspace's top, if the commit is in a submodule
    paths = {file: from_workspace_top(str(top / file)) for file in staged_files(top)}
    return _objection("commit", [file if os.path.isabs(path) else path for file, path in paths.items()])


def _objection(about: str, files: list[str]) -> str:
    for start in range(0, len(files), MAX_FILES):
        if objection := _ask(about, files[start : start + MAX_FILES]):
            return objection
    return ""


def _ask(about: str, files: list[str]) -> str:
    question = json.dumps({"about": about, "files": files}).encode()
    return str(json.loads(CoordinatorClient.from_environment().post("/hook", question)))
