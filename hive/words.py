"""Preparing text: cutting it short, and spacing it for full-text search.

SQLite's tokenizer takes a whole sentence of Chinese or Japanese for one word. So each character is indexed as
a word, and a query looks for its characters as a phrase.
"""

import re
from collections.abc import Sequence

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, ideographs and hangul


def spaced(text: str) -> str:
    """The text with spaces around each such character. Half-width and full-width forms become plain ones."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return re.sub(f"[{UNSPACED}\u3005\U00020000-\U0003ffff]", r" \g<0> ", normalize("NFKC", text))


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def some(names: Sequence[str], most: int = 10) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
