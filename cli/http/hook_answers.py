"""The server's answers to a worker's hooks: may it edit or commit these files, and has it mail?"""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cli.http.hooks import MAX_FILES
from hive.errors import Refusal, require_text
from hive.session import Session
from hive.store import Store
from mail.agents import check_in
from mail.hooks.conversations import HookConversation
from mail.hooks.guard import objection_to_edit, objection_to_staged
from mail.hooks.news import news

MAX_PATH_CHARACTERS = 4_096


class HookQuestion(BaseModel):
    about: Literal["edit", "commit", "news", "all news"]  # "news" leaves out what it has heard lately
    files: Annotated[list[str], Field(fail_fast=True)]


def answer_hook(store: Store, name: str, body: bytes) -> str:
    """What to tell the worker, or "" to let it carry on."""
    try:
        # Not pydantic's own parser, which refuses a file name that is not UTF-8.
        question = HookQuestion.model_validate(json.loads(body))
    except (ValueError, RecursionError):
        raise Refusal("invalid", "This is no question of a hook. Call `swarm hook` instead.") from None
    if len(question.files) > MAX_FILES:
        raise Refusal("too_large", f"A hook asks about over {MAX_FILES} files. Ask about fewer at once.")
    for file in question.files:
        require_text("A path", file, MAX_PATH_CHARACTERS)
    files = [file for file in question.files if "\0" not in file]
    name = check_in(Session(store, name, fixed=True))
    if question.about in ("edit", "commit"):
        return _objection(store, name, files, is_edit=question.about == "edit")
    return news(HookConversation(store, f"token:{name}"), name, again=question.about == "all news")


def _objection(store: Store, name: str, files: list[str], *, is_edit: bool) -> str:
    """Its own run's holds do not keep a worker out of the files that it shares."""

    def against(mine: list[str], paths: list[str]) -> str:
        if is_edit:
            return objection_to_edit(store, mine, [str(store.repo.root / path) for path in paths])
        return objection_to_staged(store, mine, paths)

    if not against([name], files):
        return ""
    from mail.paths import Paths
    from swarm.judge.screening import among
    from swarm.records.shared_files import sharing

    patterns, fellows = sharing(store, name)
    shared = among(Paths(store.repo), patterns, files)
    return against([name], [file for file in files if file not in shared]) or against(fellows, shared)
