"""Full-text search in scripts that put no spaces between words.

SQLite's tokenizer takes a whole sentence of Chinese or Japanese for one word. So each character is indexed as
a word, and a query looks for its characters as a phrase.
"""

import re

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, ideographs and hangul


def spaced(text: str) -> str:
    """The text with spaces around each such character. Half-width and full-width forms become plain ones."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return re.sub(f"[{UNSPACED}\u3005\U00020000-\U0003ffff]", r" \g<0> ", normalize("NFKC", text))
