"""Splitting prose and code into the words that searches compare."""

import re
import unicodedata
from collections.abc import Iterable

from hive.words import UNSPACED

STOP_WORDS = frozenset(
    """a about after all also an and any are as at be been before but by can could did do does for from had
    has have how i if in into is it its just me more my no not now of on or our should so some than that the
    their them then there these they this to too us was we were what when where which while who why will with
    would you your""".split()  # noqa: SIM905
)

# Scripts without spaces are matched by pairs of signs.
_NAME = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}]+")
_JOINT = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def words(text: str) -> list[str]:
    """Lower-case words. `parseToken` and `parse_token` both give `parse`, `token` and `parsetoken`."""
    found: list[str] = []
    for name in _NAME.findall(unicodedata.normalize("NFC", text)):
        if name.islower() and "_" not in name:
            found.append(name)
        elif not name.isascii() and re.match(f"[{UNSPACED}]", name):
            found += (name[at : at + 2] for at in range(max(len(name) - 1, 1)))
        else:
            parts = [part.lower() for part in _JOINT.split(name) if part]
            found += [*parts, "".join(parts)] if len(parts) > 1 else parts
    return found


def searchable(text: str) -> str:
    """What a full-text index should hold for this text."""
    return " ".join(words(text))


def keywords(text: str, limit: int = 32) -> list[str]:
    """The first distinct words that carry meaning."""
    return [word for word in dict.fromkeys(words(text[:4000])) if word not in STOP_WORDS][:limit]


def any_of(terms: Iterable[str]) -> str:
    """A full-text query. Terms are quoted, so none is read as an operator."""
    return " OR ".join(f'"{term}"' for term in terms)
