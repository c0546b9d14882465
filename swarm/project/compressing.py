"""Merging memories that say the same. It can be undone."""

import json
import re
from itertools import accumulate

from hive.errors import Refusal
from hive.files import replace_text
from hive.session import Session
from hive.tool import Result, tool

MAX_CHARACTERS = 80_000  # of the memories that one call reads
# What a paraphrase must not touch: code in backticks, numbers, paths and identifiers.
_LITERAL = re.compile(r"`([^`\n]+)`|(\d+(?:\.\d+)*|\w{1,100}(?:[./_]\w\w+)+)")


def _literals(text: str) -> set[str]:
    return {quoted or bare for quoted, bare in _LITERAL.findall(text)}


def _fault(merged: str, originals: list[str]) -> str:
    kept = _literals(merged.replace("`", " "))
    for literal in sorted(_literals("\n".join(originals))):
        if literal not in kept and (literal[0].isdigit() or literal not in merged):
            return f"it would lose {literal[:80]}"
    return "it is no shorter" if len(merged) >= sum(map(len, originals)) else ""


def _undo(session: Session, groups: list[Result]) -> None:
    from learning.memory.notes import ALIVE, id_of, memories
    from learning.tools import memory_remove, memory_store

    alive = {
        id for (id,) in memories(session.store).execute(f"SELECT id FROM learning_memories WHERE {ALIVE}")
    }
    with session.store.transaction():
        for group in groups:
            if group["is_new"] and id_of(group["content"]) in alive:
                memory_remove(session, id_of(group["content"]))
            for old in group["replaces"]:
                memory_store(session, old["content"], old["tags"])


@tool("harvest-context compress", "people", slow=True)
def harvest_compress(
    session: Session, tag: str | None = None, dry_run: bool = False, undo: bool = False
) -> Result:
    """Merge memories that say the same into one each, so that prompts have room for other facts.

    A merge is refused unless it is shorter and keeps every number, path and name from code. Sections of
    consumed documents are left alone.

    Args:
        tag: Only memories with this tag.
        dry_run: Show the merges, and change nothing.
        undo: Bring back the memories that the last compression replaced.

    Example:
        swarm harvest-context compress --dry-run
    """
    from learning.memory.notes import ALIVE, MAX_TAGS, id_of, memories
    from learning.memory.private import IS_SHARED
    from learning.tools import memory_remove, memory_store
    from swarm.project.side_runs import run_job
    from swarm.workspace.context import head_or_empty

    store, repo = session.store, session.store.repo
    saved = repo.state_dir / "compressions.json"
    earlier: list[list[Result]] = json.loads(saved.read_text()) if saved.exists() else []
    if undo:
        if not earlier or dry_run:
            raise Refusal("invalid", "--undo needs an earlier compression in this clone, and has no dry run.")
        _undo(session, earlier[-1])
        replace_text(saved, json.dumps(earlier[:-1]))
        return {"restored": sum(len(group["replaces"]) for group in earlier[-1])}

    # A merged memory is shared, so a private lesson is no part of one.
    query = f"SELECT id, content, tags FROM learning_memories WHERE {ALIVE} AND {IS_SHARED}"
    query += " ORDER BY validated DESC, id"
    rows = [
        {"id": id, "content": text, "tags": json.loads(tags)}
        for id, text, tags in memories(store).execute(query)
    ]
    known = {row["id"] for row in rows}
    rows = [
        row
        for row in rows
        if "document" not in row["tags"] and (not tag or tag.strip().lower() in row["tags"])
    ]
    if len(rows) < 2:
        raise Refusal("not_ready", "There are not two memories to merge. `swarm memory list` shows them.")
    sizes = accumulate(len(row["content"]) + 50 for row in rows)
    read = {row["id"]: row for row, size in zip(rows, sizes, strict=True) if size <= MAX_CHARACTERS}
    head = head_or_empty(repo)
    given = {"memories": [{"id": id, "text": row["content"]} for id, row in read.items()]}
    values, cost = run_job(session, "compress", "Merge the memories that repeat each other.", given, head)

    groups, refused = [], []
    for group in values["merged"]["groups"]:
        originals = [read[id.lower()] for id in group["ids"]]
        if fault := _fault(group["text"], [row["content"] for row in originals]):
            refused.append(f"{', '.join(group['ids'])} stay apart, since {fault}.")
        else:
            groups.append(
                {"content": group["text"], "replaces": originals, "is_new": id_of(group["text"]) not in known}
            )
    if groups and not dry_run:
        with store.transaction():
            for group in groups:
                for old in group["replaces"]:
                    memory_remove(session, old["id"])
                tags = dict.fromkeys(tag for old in group["replaces"] for tag in old["tags"])
                memory_store(session, group["content"], list(tags)[:MAX_TAGS])
            replace_text(saved, json.dumps([*earlier, groups]))
    return {
        "dry_run": dry_run,
        "read": len(read),
        "unread": len(rows) - len(read),
        "merged": [
            {"content": each["content"], "replaces": [old["id"] for old in each["replaces"]]}
            for each in groups
        ],
        "warnings": refused,
        **cost,
    }
