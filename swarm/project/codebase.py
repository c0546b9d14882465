"""A guide for agents in each main folder, as a block of its AGENTS.md."""

import hashlib
import os
import posixpath
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from hive.errors import Refusal
from hive.files import read_text
from hive.session import Session
from hive.tool import Result, tool
from swarm.project import blocks
from swarm.project.facts import facts_of, language_of
from swarm.project.history import require_head
from swarm.project.places import inside

if TYPE_CHECKING:
    from swarm.judge.discovery import Tree

GUIDE = "AGENTS.md"
MAX_FOLDERS = 12
MIN_FILES = 3  # of code, for a folder to have a guide of its own
MAX_DEPTH = 3  # of the paths that a guide may name
_NOT_OURS = {"node_modules", "vendor", "third_party", "dist", "build", "docs", "doc", "examples"}


def main_folders(tree: "Tree") -> list[str]:
    """The root, then the largest. One with no code of its own, such as `packages`, stands for those in it."""
    code = [path for path in tree.files if language_of(path)]
    holding = {posixpath.dirname(path) for path in code}
    counts: Counter[str] = Counter()
    for path in code:
        parts = path.split("/")[:-1]
        if parts and _NOT_OURS.isdisjoint(parts) and not any(part.startswith(".") for part in parts):
            counts[parts[0] if parts[0] in holding else "/".join(parts[:2])] += 1
    return ["", *(name for name, count in counts.most_common(MAX_FOLDERS - 1) if count >= MIN_FILES)]


def opening_of(guide: Path) -> str:
    """OpenCode reads CLAUDE.md only where there is no AGENTS.md, so a new one must lead there."""
    return (
        "Read CLAUDE.md in this folder too, and follow it." if guide.with_name("CLAUDE.md").exists() else ""
    )


def _text(path: Path) -> str:
    return read_text(path, blocks.MAX_BYTES) if path.exists() else ""


def _files(tree: "Tree", folder: str) -> list[str]:
    return [path for path in tree.files_in(folder) if posixpath.basename(path) != GUIDE]


def _fingerprint(tree: "Tree", folder: str) -> str:
    listed = "\0".join(path + tree.files[path] for path in _files(tree, folder))
    return hashlib.sha256(os.fsencode(listed)).hexdigest()[:12]


def _paths(tree: "Tree", folder: str) -> list[str]:
    most = folder.count("/") + bool(folder) + MAX_DEPTH
    parts = (path.split("/") for path in _files(tree, folder))
    found = {"/".join(each[:depth]) for each in parts for depth in range(1, most + 1)}
    return sorted(path for path in found if path.isprintable())


def _as_markdown(guide: Result) -> str:
    lists = {
        "Where to look": [f"`{each['path']}`: {each['to']}" for each in guide["where_to_look"]],
        "Conventions": guide["conventions"],
        "Pitfalls": guide["pitfalls"],
    }
    sections = ("\n- ".join([f"## {title}\n", *items]) for title, items in lists.items() if items)
    return "\n\n".join([guide["purpose"], *sections])


def _named(root: Path, tree: "Tree", folder: str) -> str:
    name = Path(os.path.relpath(Path(folder).resolve(), root.resolve())).as_posix()
    if (name := "" if name == "." else name) not in tree.folders:
        raise Refusal("not_found", f"{folder[:80]} is no folder of the last commit. Check the path.")
    return name


@tool("harvest-context codebase", "people", slow=True, positional=("paths",))
def harvest_codebase(session: Session, paths: list[str] | None = None, dry_run: bool = False) -> Result:
    """Write a guide for agents into the AGENTS.md of the root and of each main folder. Nothing is committed.

    Each guide is one marked block, and every path in its list exists. Your own text stays, and so does a
    block that you have edited. A folder that has not changed since its guide was written costs nothing.

    Args:
        paths: The folders. By default, the root and up to 11 with the most code.
        dry_run: Show which guides would be written, and ask no model.

    Example:
        swarm harvest-context codebase --dry-run
    """
    from swarm.api.costs import cost_of
    from swarm.judge.discovery import Tree
    from swarm.project.side_runs import run_job

    repo = session.store.repo
    head = require_head(repo.root)
    if len(paths or ()) > MAX_FOLDERS:
        raise Refusal("too_large", f"Name {MAX_FOLDERS} folders or fewer at a time.")
    with Tree(repo.root, head) as tree:
        folders = [_named(repo.root, tree, each) for each in paths] if paths else main_folders(tree)
    files = {folder or ".": inside(repo, Path(folder, GUIDE)) for folder in folders}
    sources = {folder or ".": _fingerprint(tree, folder) for folder in folders}

    def action(name: str) -> str:
        text = _text(files[name])
        if (state := blocks.standing(text, "")) in ("missing", "edited"):
            return "written" if state == "missing" else "kept"
        return "unchanged" if blocks.source_of(text) == sources[name] else "updated"

    actions = {name: action(name) for name in files}
    due = [name for name in files if actions[name] in ("written", "updated")]
    cost = cost_of([])
    if due and not dry_run:
        asked = [{"name": name, "paths": _paths(tree, "" if name == "." else name)} for name in due]
        given = {"folders": asked, "gates": facts_of(repo)["gates"]}
        values, cost = run_job(session, "codebase", "Write guides to the code.", given, head)
        actions |= dict.fromkeys(due, "failed")
        for guide in values["guides"]:
            name = guide["item"]["name"]
            actions[name] = action(name)  # the person may have edited it meanwhile
            if actions[name] != "kept":
                blocks.write_block(files[name], _as_markdown(guide), sources[name], opening_of(files[name]))
    rows = [{"path": posixpath.normpath(f"{name}/{GUIDE}"), "action": actions[name]} for name in files]
    return {"dry_run": dry_run, "files": rows, **cost}
