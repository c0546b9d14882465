"""The tools that list holds and end them."""

from hive.errors import Refusal, require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from mail import agents
from mail.messages import records
from mail.reservations import holds
from mail.reservations.holds import Hold
from mail.reservations.queue import WaitQueue
from mail.reservations.reserving import MAX_REASON, normalised

PAGE = 50


@tool("mail release", "worker", acts=True, positional=("paths",))
def swarmmail_release(session: Session, paths: list[str] | None = None) -> Result:
    """Release my holds.

    A folder or glob ends the holds inside it. A wider hold is never split: `still_held` names it.

    Args:
        paths: What to release. Leave it out for everything.
    Example:
        swarm mail release
    """
    store, name = session.store, agents.check_in(session)
    patterns = normalised(store, paths) if paths else []
    with store.transaction():
        mine = holds.held_by(store, name) if paths is None else _touching(store, patterns, name)
        ended = mine if paths is None else _inside(store, patterns, mine)
        holds.drop(store, ended)
    kept = [hold.pattern for hold in set(mine) - set(ended)]
    return {"released": [hold.pattern for hold in ended]} | (
        {"still_held": sorted(kept)[:PAGE]} if kept else {}
    )


def release_exactly(session: Session, patterns: list[str]) -> None:
    """Undo `reserve_exactly`."""
    store, wanted = session.store, set(patterns)
    with store.transaction():
        holds.drop(store, [hold for hold in holds.held_by(store, session.name) if hold.pattern in wanted])


@tool("mail force-release", "people")
def swarmmail_force_release(session: Session, paths: list[str], holder: str = "", reason: str = "") -> Result:
    """End every hold that touches these paths, whoever has it. Each holder is told by urgent mail.

    Args:
        paths: Files, folders or globs.
        holder: Only this agent's holds.
        reason: What the holders are told.
    Example:
        swarm mail force-release src/auth --reason "That agent is stuck"
    """
    if session.agent:
        raise Refusal("forbidden", "Only a person can force a release. Write to the holder, or ask the user.")
    require_text("reason", reason, MAX_REASON, blank=True)
    store, person = session.store, agents.check_in(session)
    patterns = normalised(store, paths)
    with store.transaction():
        ended = _touching(store, patterns, holder)
        if not ended:
            raise Refusal("not_found", "No hold matches. `swarm mail holds` lists them.")
        holds.drop(store, ended)
        for agent in {hold.agent for hold in ended} - {person}:
            lost = ", ".join([hold.pattern for hold in ended if hold.agent == agent][:PAGE])
            body = f"You no longer hold {lost}. Reserve again before you edit there. {reason}".strip()
            subject = f"Your hold was released by force: {lost}"[:200]
            records.post(store, [agent], sender=person, subject=subject, body=body, importance=records.URGENT)
    return {"released": [hold.as_json() for hold in ended[:PAGE]], "total": len(ended)}


@tool("mail holds", "all", positional=("paths",))
def swarmmail_holds(
    session: Session, paths: list[str] | None = None, holder: str = "", offset: int = 0
) -> Result:
    """Who holds what, and who is waiting.

    Args:
        paths: Only holds that touch these.
        holder: Only this agent's holds.
        offset: The `next` of the page before.
    Example:
        swarm mail holds src
    """
    store, start = session.store, max(offset, 0)
    found = sorted(_touching(store, normalised(store, paths) if paths else None, holder))
    return {
        "holds": [hold.as_json() for hold in found[start : start + PAGE]],
        "waiting": [
            {"agent": one.agent, "paths": one.patterns[:5]} for one in WaitQueue(store).waiters[:PAGE]
        ],
        "total": len(found),
        "next": start + PAGE if start + PAGE < len(found) else None,
    }


def _touching(store: Store, patterns: list[str] | None, holder: str) -> list[Hold]:
    """The live holds that share a path with these patterns, or all of them."""
    met = (hold for pattern in patterns or () for hold, _ in holds.overlapping(store, pattern))
    found = holds.near(store, "") if patterns is None else dict.fromkeys(met)
    return [hold for hold in found if not holder or hold.agent.lower() == holder.lower()]


def _inside(store: Store, patterns: list[str], held: list[Hold]) -> list[Hold]:
    paths = holds.paths_of(store)
    named = {paths.key(pattern) for pattern in patterns}
    return [
        hold
        for hold in held
        if paths.key(hold.pattern) in named or any(paths.contains(outer, hold.pattern) for outer in patterns)
    ]
