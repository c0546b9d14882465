"""Reading an operation's data, which may come from a remote and be anything."""

from typing import Any

from learning.times import LATEST


def text(value: Any, limit: int = 300) -> str:
    return value[:limit].encode(errors="replace").decode() if isinstance(value, str) else ""


def texts(value: Any, count: int, limit: int = 300) -> list[str]:
    return [part for item in value[:count] if (part := text(item, limit))] if isinstance(value, list) else []


def number(value: Any, limit: float = LATEST) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < limit else None


def objects(value: Any, count: int) -> list[dict[str, Any]]:
    return [item for item in value[:count] if isinstance(item, dict)] if isinstance(value, list) else []
