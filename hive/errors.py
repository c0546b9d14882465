"""The one error that users see."""

import sqlite3
from collections.abc import Iterable


class Refusal(Exception):
    """A request that was not carried out. The message names the cause and a next step.

    Codes: invalid, not_found, ambiguous, conflict, not_ready, too_large, forbidden, unavailable, storage.
    """

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return self.message

    def as_json(self) -> dict[str, object]:
        return {"error": {"code": self.code, "message": self.message, **self.details}}


# Failures that the user can act on, as opposed to bugs.
EXPECTED = (Refusal, OSError, sqlite3.DatabaseError, UnicodeError)


def as_refusal(error: Exception) -> Refusal:
    """Word one of the EXPECTED failures for the user."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, UnicodeError):
        return Refusal("invalid", f"The text is not valid UTF-8 ({error}). Save or send it as UTF-8.")
    if isinstance(error, sqlite3.DatabaseError):
        step = "Check free disk space and write access to the repository, then run `swarm doctor`."
        return Refusal("storage", f"The local database failed: {error}. {step}")
    return Refusal("storage", f"{error}. Check the path, its permissions and free disk space.")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest choices; empty if none is close."""
    from rapidfuzz import fuzz, process

    close = process.extract(
        word, list(choices), scorer=fuzz.ratio, processor=str.lower, limit=3, score_cutoff=60
    )
    return f" Did you mean {' or '.join(match[0] for match in close)}?" if close else ""


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise Refusal("invalid", f"{name} is {value}. Give a number from {low} to {high}.")


def require_text(name: str, value: str, limit: int, *, blank: bool = False) -> None:
    if len(value) > limit:
        raise Refusal("too_large", f"{name} has {len(value):,} characters. Shorten it to {limit:,} or fewer.")
    if not blank and not value.strip():
        raise Refusal("invalid", f"{name} is empty. Give it some text.")
