"""Times as people write them, and as we store them: seconds since 1970."""

from datetime import UTC, datetime, timedelta

from hive.errors import Refusal
from hive.times import iso_seconds

LATEST = 32_503_680_000  # the year 3000


def parse_time(name: str, text: str, *, end_of_day: bool = False) -> float:
    """Read an ISO date or time. Without an offset it is UTC."""
    text = text.strip().upper()
    try:
        moment = datetime.fromisoformat(text)
        if end_of_day and ":" not in text and "T" not in text:
            moment += timedelta(days=1, microseconds=-1)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < LATEST:
        form = "Write it as 2026-03-31 or 2026-03-31T14:00:00Z."
        raise Refusal("invalid", f"{name} is {text[:40]!r}, which is not an ISO time from 1970 on. {form}")
    return seconds


def day(seconds: float) -> str:
    return iso_seconds(seconds)[:10]


def duration(seconds: float) -> str:
    minutes, whole = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {whole} s" if minutes else f"{seconds:.{int(seconds < 10)}f} s"
