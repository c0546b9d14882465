"""Finding memories."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import islice

from hive.errors import require_range, require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from hive.words import clip
from learning.memory.lessons import origin_of, source_of, weight_of
from learning.memory.notes import ALIVE, find_row, memories
from learning.settings import Settings, read_settings
from learning.times import day
from learning.words import any_of, keywords, searchable, words

CANDIDATES = 200
COMMON = 500
FADED = 0.1  # below this weight a memory is still found, but no longer offered unasked
PREVIEW = 240
MAX_REPLY = 24_000


def _by_words(db: sqlite3.Connection, terms: list[str]) -> dict[int, float]:
    """BM25 scores, as shares of the best."""
    if not terms:
        return {}
    # Scoring costs time for each match, so words that very many memories have only rank what the others find.
    count = f"SELECT count(*) FROM (SELECT 1 FROM learning_memory_words(?) LIMIT {COMMON})"
    counts = {term: db.execute(count, (any_of([term]),)).fetchone()[0] for term in terms}
    telling = [term for term in terms if 0 < counts[term] < COMMON]
    match = any_of(terms)
    if telling and COMMON in counts.values():
        match = f"({any_of(telling)}) AND ({match})"
    query = "SELECT rowid, rank FROM learning_memory_words(?) ORDER BY rank LIMIT ?"
    rows = db.execute(query, (match, CANDIDATES)).fetchall()
    return {number: rank / rows[0][1] for number, rank in rows}


def _matched(db: sqlite3.Connection, terms: list[str], numbers: list[int]) -> Counter[int]:
    """How many of the terms each memory has. A tag counts twice."""
    query = "SELECT rowid FROM learning_memory_words(?) WHERE +rowid IN (SELECT value FROM json_each(?))"
    matches = (f"{column} {any_of([term])}" for term in terms for column in ("", "tags:"))
    among = json.dumps(numbers)
    return Counter(number for match in matches for (number,) in db.execute(query, (match, among)))


def _ranked(store: Store, settings: Settings, relevance: dict[int, float]) -> list[sqlite3.Row]:
    """Age can halve a memory's score: it settles close calls, and never hides the only answer."""
    query = f"SELECT * FROM learning_memories WHERE number IN (SELECT value FROM json_each(?)) AND {ALIVE}"
    rows, now = store.db.execute(query, (json.dumps(list(relevance)),)).fetchall(), store.now()
    return sorted(
        rows,
        key=lambda row: (-relevance[row["number"]] * (1 + settings.decay(now - row["validated"])), row["id"]),
    )


def _with_meaning(store: Store, settings: Settings, text: str, found: dict[int, float]) -> dict[int, float]:
    from learning.memory.meaning import by_meaning

    close = by_meaning(store, settings, text, CANDIDATES)
    return {
        number: 0.3 * found.get(number, 0) + close.get(number, 0) for number in found.keys() | close.keys()
    }


def memories_for(store: Store, text: str, limit: int, files: Sequence[str] = (), run: str = "") -> list[str]:
    """Memories worth a place in a prompt about `text` and `files`, each with its source.

    One shared word is not enough. This never goes by meaning, so that a run waits for no model or download.
    The lessons of `run` are left out, since its own prompts tell of them.
    """
    db, terms = memories(store), keywords(text)
    found, on_files = _by_words(db, terms), _by_files(db, files)
    if not (found or on_files):
        return []
    settings, matched = read_settings(store.repo), _matched(db, terms, list(found))
    enough = 2 if len(terms) > 3 else 1
    relevance = {number: score for number, score in found.items() if matched[number] >= enough}
    for number, share in on_files.items():
        relevance[number] = found.get(number, 0) + share

    def is_worth_it(row: sqlite3.Row) -> bool:
        if origin := origin_of(row):  # it also holds a title and paths, which match by chance more often
            is_near = row["number"] in on_files or matched[row["number"]] > enough
            if origin.run == run or not is_near:
                return False
        return weight_of(store, settings, row) >= FADED

    rows = islice(filter(is_worth_it, _ranked(store, settings, relevance)), limit)
    return [f"{row['id']} ({source_of(store, row)}): {clip(row['content'], 500)}" for row in rows]


def _by_files(db: sqlite3.Connection, patterns: Sequence[str]) -> dict[int, float]:
    """For each of the latest lessons on these paths or globs, the share of its files that they cover."""
    patterns = patterns[:20]
    plain = [phrase for each in patterns if (phrase := searchable(re.split(r"[*?{]", each)[0]))]
    if not plain:
        return {}
    rows = db.execute(
        "SELECT * FROM learning_memories WHERE number IN"
        " (SELECT rowid FROM learning_memory_words(?) ORDER BY rowid DESC LIMIT ?)",
        (any_of(plain), CANDIDATES),
    )

    def is_covered(path: str) -> bool:
        return any(
            f"{path}/".startswith(f"{each.rstrip('/')}/") or fnmatchcase(path, each) for each in patterns
        )

    return {
        row["number"]: count / len(origin.files)
        for row in rows
        if (origin := origin_of(row)) and (count := sum(map(is_covered, origin.files)))
    }


def _shown(store: Store, settings: Settings, row: sqlite3.Row, whole: bool) -> Result:
    return {
        "id": row["id"],
        "content": row["content"] if whole else clip(row["content"], PREVIEW),
        "tags": json.loads(row["tags"]),
        "weight": round(weight_of(store, settings, row), 2),
    }


@tool("memory find", "worker")
def memory_find(session: Session, query: str, limit: int = 5, expand: bool = False) -> Result:
    """Search project memory.

    Args:
        query: Words to look for, or a memory's id.
        limit: The most results, up to 50.
        expand: Give each memory whole.

    Example:
        swarm memory find "token refresh"
    """
    require_text("query", query, 20_000)
    require_range("limit", limit, 1, 50)
    store, settings = session.store, read_settings(session.store.repo)
    db = memories(store)
    rows = db.execute(
        f"SELECT * FROM learning_memories WHERE id = ? AND {ALIVE}", (query.strip(),)
    ).fetchall()
    if not rows:
        found = _by_words(db, keywords(query) or words(query)[:32])
        if settings.search_by_meaning:
            found = _with_meaning(store, settings, query, found)
        rows = _ranked(store, settings, found)
    results, size = [], 0
    for row in rows[:limit]:
        size += len(row["content"])
        results.append(
            _shown(store, settings, row, len(row["content"]) <= PREVIEW or (expand and size <= MAX_REPLY))
        )
    more = []
    if any(shown["content"] != row["content"] for shown, row in zip(results, rows, strict=False)):
        more.append("Some are cut short: search for an id with expand to read it whole.")
    if len(rows) > limit:
        more.append("More match: raise limit or add words.")
    return {"results": results} | ({"more": " ".join(more)} if more else {})


@tool("memory show", "all")
def memory_get(session: Session, id: str) -> Result:
    """Read one memory whole.

    Args:
        id: The memory.

    Example:
        swarm memory show mem-3f2a91c07b1e
    """
    store = session.store
    row = find_row(memories(store), id)
    dates = {"created": day(row["created"]), "validated": day(row["validated"])}
    return _shown(store, read_settings(store.repo), row, True) | dates


@tool("memory list", "all")
def memory_list(session: Session, tag: str | None = None, limit: int = 20, cursor: int = 0) -> Result:
    """List memories, the freshest first.

    Args:
        tag: Only those with this tag.
        limit: The most to list, up to 100.
        cursor: The `next` of the page before.

    Example:
        swarm memory list --tag gotcha
    """
    require_range("limit", limit, 1, 100)
    require_range("cursor", cursor, 0, 2**31)
    store, settings = session.store, read_settings(session.store.repo)
    db, label = memories(store), (tag or "").strip().lower()
    where = f"FROM learning_memories WHERE {ALIVE} AND (?1 = '' OR ?1 IN (SELECT value FROM json_each(tags)))"
    total = db.execute(f"SELECT count(*) {where}", (label,)).fetchone()[0]
    rows = db.execute(f"SELECT * {where} ORDER BY validated DESC, id LIMIT {limit} OFFSET {cursor}", (label,))
    results = [_shown(store, settings, row, False) for row in rows]
    return {"results": results, "total": total, "next": cursor + limit if cursor + limit < total else None}
