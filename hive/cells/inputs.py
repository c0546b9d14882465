"""Checking and tidying what a caller gives for a cell's fields."""

import os
from collections.abc import Iterable

from hive.errors import Refusal, did_you_mean, require_text
from hive.store import Store

MAX_TITLE = 500
MAX_TEXT = 100_000
MAX_ITEMS = 1_000


def clean_title(title: str, name: str = "title") -> str:
    require_text(name, title, MAX_TITLE)
    return " ".join(title.split())


def clean_list(name: str, items: Iterable[str] | None, max_length: int = MAX_TITLE) -> list[str]:
    """Trimmed, without blanks and repeats."""
    if isinstance(items, str):
        raise Refusal("invalid", f"{name} is one text. Give a list.")
    cleaned = list(dict.fromkeys(filter(None, (item.strip() for item in items or ()))))
    require_count(name, len(cleaned))
    for item in cleaned:
        require_text(f"An item of {name}", item, max_length)
    return cleaned


def clean_files(store: Store, name: str, files: Iterable[str] | None) -> list[str]:
    """From the repository's top: a local path would reach the branch, and mean nothing elsewhere."""
    cleaned = []
    for file in clean_list(name, files, 4_096):
        if file.startswith(("/", "~/")) and "\0" not in file:
            relative = os.path.relpath(os.path.realpath(os.path.expanduser(file)), store.repo.root)
            if relative.split("/")[0] == "..":
                step = "Give a path relative to its top folder."
                raise Refusal("invalid", f"{file[:200]!r} in {name} is outside this checkout. {step}")
            file = f"{relative}/" if file.endswith("/") else relative
        cleaned.append(file)
    return list(dict.fromkeys(cleaned))


def require_count(name: str, count: int) -> None:
    if count > MAX_ITEMS:
        raise Refusal("too_large", f"{name} has {count:,} items. Give {MAX_ITEMS:,} or fewer.")


def require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        hint = did_you_mean(value[:80], choices)
        raise Refusal("invalid", f"{name} is {value[:80]!r}.{hint} Give one of: {', '.join(choices)}.")
