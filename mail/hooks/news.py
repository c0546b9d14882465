"""What a hook tells an agent: that it has mail, and which cell it is working on."""

import select

from hive.errors import Refusal
from hive.session import Session
from hive.store import Store
from mail import agents, waiting
from mail.hooks.conversations import HookConversation
from mail.messages import records
from mail.messages.delivery import notice_for
from mail.wording import quoted

PREFIX = "[Hiveswarm] "
REMIND_SECONDS = 5 * 60
LISTEN_SECONDS = 8 * 3600
IDLE_MARK_SECONDS = 120  # how long a killed listener still shows its agent as reachable
MAX_WAKES = 20  # without a prompt from the user: agents that answer each other for ever cost money


def news(conversation: HookConversation, name: str, *, again: bool) -> str:
    """The notice and the reminder. Unless `again`, only what the conversation has not heard lately."""
    store, now = conversation.store, conversation.store.now()
    newest = records.newest_unread(store, name, records.LOW)
    has_mail = newest > (0 if again else conversation.number("told"))
    due = again or has_mail or now - conversation.number("reminded_at") > REMIND_SECONDS
    lines = [notice_for(store, name) if has_mail else "", _reminder(store, name) if due else ""]
    if not any(lines):
        return ""
    conversation.set(told=max(newest, conversation.number("told")), reminded_at=now)
    return PREFIX + " ".join(filter(None, lines))


def wake_up(conversation: HookConversation, name: str, *, wait: bool) -> str:
    """For an agent that has ended its turn: what to start it again with, or "" to let it be."""
    store = conversation.store
    agents.mark_idle(store, name, IDLE_MARK_SECONDS)
    if conversation.number("wakes") >= MAX_WAKES or not _wakes(store):
        return ""
    turn, marked_at = conversation.number("turn") + 1, store.now()
    conversation.set(turn=turn)
    for _ in waiting.changes(Session(store), LISTEN_SECONDS if wait else 0):
        if conversation.number("turn") != turn or _client_is_gone():
            break  # the user wrote, or closed the client
        newest = records.newest_unread(store, name, records.NORMAL)
        if newest > conversation.number("woken"):
            conversation.set(woken=newest, told=newest, wakes=conversation.number("wakes") + 1)
            return f"{PREFIX}This is automatic, not from the user. {notice_for(store, name)}"
        if store.now() - marked_at > IDLE_MARK_SECONDS / 2:
            agents.mark_idle(store, name, IDLE_MARK_SECONDS)
            marked_at = store.now()
    return ""


def _client_is_gone() -> bool:
    """Whether nobody reads our output any more. Our parent may be a shell that outlives the client."""
    output = select.poll()
    output.register(1, select.POLLOUT)
    return any(state & (select.POLLERR | select.POLLHUP) for _, state in output.poll(0))


def _reminder(store: Store, name: str) -> str:
    from hive.cells.leases import claims_of

    cells = [f"{cell['id']} {quoted(cell['title'], 80)}" for cell in claims_of(store, name)[:3]]
    return f"You are {name}, working on {' and '.join(cells)}." if cells else ""


def _wakes(store: Store) -> bool:
    """The one key is checked by hand, since pydantic would add 90 ms to the hook that ends every turn."""
    from hive.config import read_config

    table = read_config(store.repo).get("mail", {})
    wake = table.get("wake", True) if isinstance(table, dict) and set(table) <= {"wake"} else None
    if not isinstance(wake, bool):
        raise Refusal("invalid", "[mail] in swarm.toml takes one key. Write `wake = true` or `wake = false`.")
    return wake
