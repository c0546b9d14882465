"""Turning the `to` of a message into mailboxes."""

from hive.errors import Refusal, did_you_mean
from hive.store import Store
from mail import agents
from mail.schema import tables

MAX_ADDRESSES = 200
BROADCAST_SECONDS = 24 * 3600  # `all` leaves out whoever has been silent for longer


def resolve(store: Store, sender: str, to: list[str]) -> list[str]:
    if not to:
        raise Refusal("invalid", "`to` is empty. Name an agent, `user`, `all` or `epic:ID`.")
    if len(to) > MAX_ADDRESSES:
        raise Refusal("too_large", f"`to` has over {MAX_ADDRESSES} names. Send to `all` or `epic:ID`.")
    names = [name for address in to for name in _mailboxes(store, sender, address.strip())]
    if not names:
        raise Refusal(
            "not_found", f"Nobody else is in {' or '.join(to)}. Write to `user`, or try again later."
        )
    return list(dict.fromkeys(names))


def _mailboxes(store: Store, sender: str, address: str) -> list[str]:
    if known := agents.find(store, address):
        return [known["name"]]
    word = address.lower()
    if word in agents.EVERYONE:
        query = (
            "SELECT name FROM mail_agents WHERE NOT retired AND max(last_seen, idle_until) > ? AND name != ?"
        )
        return [row[0] for row in tables(store).execute(query, (store.now() - BROADCAST_SECONDS, sender))]
    if word.startswith(agents.EPIC):
        from hive.cells.lookup import workers_of

        workers = workers_of(store, address[len(agents.EPIC) :])
        return [name for worker in workers if (name := agents.register(store, worker, False)) != sender]
    if word in (agents.USER, store.repo.user.lower()):
        return [agents.register(store, store.repo.user, True)]
    query = "SELECT name FROM mail_agents ORDER BY retired, last_seen DESC LIMIT 1000"
    names = [row[0] for row in tables(store).execute(query)]
    hint = did_you_mean(address, [*names, store.repo.user]) or f" Recently here: {', '.join(names[:8])}."
    raise Refusal(
        "not_found",
        f"Nobody is called {address[:80]!r}, so nothing was sent.{hint} You can also write to `user`.",
    )
