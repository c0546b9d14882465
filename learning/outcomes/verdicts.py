"""A person's word on a pattern, which overrides its evidence."""

from hive.errors import Refusal, did_you_mean, require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from learning.kinds import STRATEGIES
from learning.outcomes.ledger import MAX_NAME, VERDICT, find_pattern, ledger
from learning.outcomes.patterns import read_patterns
from learning.outcomes.record import strategy_name
from learning.settings import read_settings


def known_pattern(store: Store, name: str, more: str = "") -> tuple[str, str]:
    """The id and the name of the pattern that a person means."""
    require_text("pattern", name, MAX_NAME)
    db, name = ledger(store), strategy_name(name)
    names = dict(db.execute("SELECT pattern, name FROM learning_patterns").fetchall())
    found = find_pattern(db, name)
    if found is None and name not in STRATEGIES:
        hint = f"{did_you_mean(name, names.values())} `swarm learn report` lists them.{more}"
        raise Refusal("not_found", f"There is no pattern {name!r}.{hint}")
    return found or "", names.get(found, name)


def _rule(session: Session, verdict: str, pattern: str, reason: str, new: bool = False) -> Result:
    store, settings = session.store, read_settings(session.store.repo)
    require_text("reason", reason, 1000)
    if new:
        require_text("pattern", pattern, MAX_NAME)
        name = strategy_name(pattern)
    else:
        step = " --new adds one." if verdict in ("promote", "deprecate") else ""
        _, name = known_pattern(store, pattern, step)
    data = {"pattern": name, "verdict": verdict, "reason": reason.strip(), "at": store.now()}
    store.record(VERDICT, "pattern", data, session.name)
    found, name = known_pattern(store, name)
    after = read_patterns(store, settings, store.now()).get(found)
    return {"pattern": name, "maturity": after.maturity if after else "candidate"}


@tool("learn promote", "people", positional=("pattern",))
def learning_promote(session: Session, pattern: str, reason: str, new: bool = False) -> Result:
    """Treat a pattern as proven, whatever its evidence.

    Args:
        pattern: A pattern or a strategy.
        reason: Why. Planners are told.
        new: Add the pattern if it has never been recorded.

    Example:
        swarm learn promote risk-based --reason "Most of our changes touch billing"
    """
    return _rule(session, "promote", pattern, reason, new)


@tool("learn deprecate", "people", positional=("pattern",))
def learning_deprecate(session: Session, pattern: str, reason: str, new: bool = False) -> Result:
    """Warn planners against a pattern, whatever its evidence.

    A deprecated strategy is used only when it is asked for.

    Args:
        pattern: A pattern or a strategy.
        reason: Why. Planners are told.
        new: Add the pattern if it has never been recorded.

    Example:
        swarm learn deprecate "split by file type" --new --reason "Styles and markup change together"
    """
    return _rule(session, "deprecate", pattern, reason, new)


@tool("learn reset", "people", positional=("pattern",))
def learning_reset(session: Session, pattern: str, reason: str) -> Result:
    """Undo a promotion or a deprecation, so that the evidence decides again.

    Args:
        pattern: A pattern or a strategy.
        reason: Why.

    Example:
        swarm learn reset risk-based --reason "Billing has moved to its own repository"
    """
    return _rule(session, "reset", pattern, reason)


@tool("learn forget", "people", positional=("pattern",))
def learning_forget(session: Session, pattern: str, reason: str) -> Result:
    """Drop the evidence on a pattern so far. Later outcomes count as usual.

    Args:
        pattern: A pattern or a strategy.
        reason: Why.

    Example:
        swarm learn forget file-based --reason "Those failures came from a broken test database"
    """
    return _rule(session, "forget", pattern, reason)
