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
        question = HookQuestion.model_validate(
            json.loads(body)
        )  # pydantic's parser refuses undecodable names
    except (ValueError, RecursionError):
        raise Refusal("invalid", "This is no question of a hook. Call `swarm hook` instead.") from None
    if len(question.files) > MAX_FILES:
        raise Refusal("too_large", f"A hook asks about over {MAX_FILES} files. Ask about fewer at once.")
    for file in question.files:
        require_text("A path", file, MAX_PATH_CHARACTERS)
    files = [file for file in question.files if "\0" not in file]
    name = check_in(Session(store, name, fixed=True))
    if question.about == "edit":
        return objection_to_edit(store, [name], [str(store.repo.root / file) for file in files])
    if question.about == "commit":
        return objection_to_staged(store, [name], files)
    return news(HookConversation(store, f"token:{name}"), name, again=question.about == "all news")
