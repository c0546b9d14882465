"""From a client's event to the hook's answer."""

import os
from contextlib import closing
from typing import Any

from hive.errors import Refusal
from hive.repo import Repo
from hive.session import Session
from hive.store import Store
from mail import agents
from mail.hooks.conversations import HookConversation
from mail.hooks.events import HookEvent

Answer = dict[str, Any]


def answer(event: HookEvent, client: str) -> Answer:
    """What to print for the client. Empty lets it carry on."""
    is_worker = bool(os.environ.get("SWARM_WORKER"))
    if event.kind == "PreToolUse":
        # Codex changes a tool's input only if the hook also approves the call, which is the user's to do.
        unnamed = event.our_tool and not event.argument("agent_name")
        needed = bool(event.edited() or (unnamed and client in ("opencode", "claude") and not is_worker))
    else:  # a worker's end of turn is the runner's cue, so nothing may delay it
        needed = event.kind in _HANDLERS and not (event.kind == "Stop" and is_worker)
    store = open_store(event.cwd, create=bool(event.our_tool)) if needed else None
    if store is None:
        return {}
    with closing(store.db):  # not `store.close()`, which may commit what others have journalled
        return _HANDLERS[event.kind](event, HookConversation(store, event.conversation), client)


def open_store(folder: str, *, create: bool = False) -> Store | None:
    """None outside a repository, and in one where Hiveswarm has not been used."""
    try:
        repo = Repo.find(folder)
    except Refusal:
        return None
    return Store(repo) if create or repo.state_dir.is_dir() else None


def _before_tool(event: HookEvent, conversation: HookConversation, client: str) -> Answer:
    if event.our_tool:  # the subagents on one connection stay apart even if none of them gives its name
        if "/" in conversation.id and conversation.get("id") is None:
            conversation.set(turn=0)  # so that the commit guard finds it under its parent
        return _specific(event, updatedInput=event.input | {"agent_name": conversation.name})

    from mail.hooks.guard import objection_to_edit

    objection = objection_to_edit(conversation.store, conversation.names, event.edited())
    return (
        _specific(event, permissionDecision="deny", permissionDecisionReason=objection) if objection else {}
    )


def _after_tool(event: HookEvent, conversation: HookConversation, client: str) -> Answer:
    conversation.learn_name(event)
    if event.our_tool and '"notice' in event.text("tool_response"):
        return {}
    return _tell(event, conversation, again=False)


def _on_prompt(event: HookEvent, conversation: HookConversation, client: str) -> Answer:
    from mail.hooks.news import PREFIX

    if PREFIX in event.text("prompt"):  # our own wake-up
        return {}
    if turn := conversation.number("turn"):
        conversation.set(turn=turn + 1, wakes=0)
    return _tell(event, conversation, again=True)


def _on_stop(event: HookEvent, conversation: HookConversation, client: str) -> Answer:
    from mail.hooks.news import wake_up

    mailbox = agents.find(conversation.store, conversation.name)
    # Only these run the hook in the background. Elsewhere a wait would freeze the user's terminal.
    interactive = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli") == "cli"
    wait = client == "opencode" or (client == "claude" and interactive)
    reason = wake_up(conversation, mailbox["name"], wait=wait) if mailbox else ""
    return {"decision": "block", "reason": reason} if reason else {}


def _tell(event: HookEvent, conversation: HookConversation, *, again: bool) -> Answer:
    if not agents.find(conversation.store, conversation.name):
        return {}  # it has never used Hiveswarm

    from mail.hooks.news import news

    name = agents.check_in(Session(conversation.store, conversation.name))
    text = news(conversation, name, again=again)
    return _specific(event, additionalContext=text) if text else {}


def _specific(event: HookEvent, **fields: object) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": event.kind, **fields}}


_HANDLERS = {
    "PreToolUse": _before_tool,
    "PostToolUse": _after_tool,
    "UserPromptSubmit": _on_prompt,
    "SessionStart": _on_prompt,  # also after compaction, when the reminder matters most
    "Stop": _on_stop,
}
