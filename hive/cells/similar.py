"""Noticing that a new cell repeats an unclosed one."""

import sqlite3

from hive.cells.index import title_words

NEIGHBOURS = 4
MIN_SCORE = 88
MAX_SHOWN = 3

# Titles that differ in one place share their start or their end, so they sit close in one of two indexes.
_CANDIDATES = " UNION ".join(
    f"SELECT * FROM (SELECT id, words FROM cells WHERE {column} {side} :{column} "
    f"ORDER BY {column} {direction} LIMIT {NEIGHBOURS})"
    for column in ("words", "words_reversed")
    for side, direction in ((">=", "ASC"), ("<", "DESC"))
)


def similar_to(db: sqlite3.Connection, title: str) -> list[str]:
    """Ids, the closest first."""
    words = title_words(title)
    mine = set(words.split())
    candidates = {
        id: theirs
        for id, theirs in db.execute(_CANDIDATES, {"words": words, "words_reversed": words[::-1]})
        if _could_match(mine, set(theirs.split()))
    }
    if not candidates:
        return []
    from rapidfuzz import fuzz

    scores = {
        id: max(fuzz.ratio(words, theirs), fuzz.token_set_ratio(words, theirs) - 10)
        for id, theirs in candidates.items()
    }
    return sorted((id for id in scores if scores[id] >= MIN_SCORE), key=lambda id: -scores[id])[:MAX_SHOWN]


def _could_match(mine: set[str], theirs: set[str]) -> bool:
    """Half the words are shared, and the numbers are the same: "step 1" does not repeat "step 2"."""
    shared = len(mine & theirs)
    shares_half = shared > 0 and 2 * shared >= max(len(mine), len(theirs))
    return shares_half and not any(map(str.isdigit, mine ^ theirs))
