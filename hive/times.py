"""Times as the tracker stores them (microseconds since 1970) and as people write them."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from hive.errors import Refusal

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def micros(seconds: float) -> int:
    return round(seconds * 1e6)


@lru_cache(4_096)  # a list has two times for each cell, and agents ask for the same cells again
def _whole_seconds(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def iso(microseconds: int, *, exact: bool = False) -> str:
    seconds, fraction = divmod(microseconds, 1_000_000)
    whole = _whole_seconds(seconds)
    return f"{whole}.{fraction:06}Z" if exact else f"{whole}Z"


def iso_seconds(seconds: float) -> str:
    return iso(int(seconds) * 1_000_000)


def from_datetime(moment: datetime) -> int:
    """A time with no zone counts as UTC, so that every clone reads a file the same way."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def parse_when(text: str, now: float) -> int:
    """A date or time as typed, in the local zone unless it names one, or a span from now such as `3d`."""
    text = text.strip().lower()
    span = re.fullmatch(r"\+?(\d{1,4}) ?(m|min|minute|h|hour|d|day|w|week)s?", text)
    if span:
        return micros(now + int(span[1]) * _UNITS[span[2][0]])
    if text == "tomorrow":
        text = (datetime.fromtimestamp(now) + timedelta(days=1)).date().isoformat()
    try:
        return from_datetime(datetime.fromisoformat(text.upper()).astimezone())
    except (ValueError, OverflowError):
        forms = "2030-01-31, 2030-01-31T09:00, tomorrow, or a span such as 90m, 12h, 3d or 2w"
        raise Refusal("invalid", f"{text[:40]!r} is not a date before 9999. Write {forms}.") from None
