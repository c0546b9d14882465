"""`SKILL.md` folders, found where agent clients keep them. A subtask can name some for its prompt."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal, as_refusal, did_you_mean, require_range
from hive.files import read_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

MAX_BYTES = 200_000
PAGE = 50
MAX_DEPTH = 3  # of folders within skills/
_HEADER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_DESCRIPTION = re.compile(r"^description[ \t]*:[ \t]*(?:[>|][+-]?)?(.*(?:\n(?:[ \t].*)?$)*)", re.M | re.I)


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: Path


def skill_files(repo: Repo) -> dict[str, Path]:
    """By the name of their folder. The project's come first."""
    from swarm.agents.places import HOOK_FILES, project_folder, user_folder

    homes = [repo.root / ".agents", *(project_folder(client, repo.root) for client in HOOK_FILES)]
    homes += [Path.home() / ".agents", *map(user_folder, HOOK_FILES)]
    found: dict[str, Path] = {}
    for folder in (home / name for home in homes for name in ("skills", "skill")):
        for path in _below(folder, MAX_DEPTH):
            if not _is_hub(path):
                found.setdefault(path.parent.name.lower(), path)
    return found


def _below(folder: Path, depth: int) -> Iterator[Path]:
    """Skills may be grouped in folders. Hidden ones hold a client's own."""
    for child in _listed(folder):
        if child.name.startswith("."):
            continue
        if own := [
            path for path in _listed(child) if path.name.lower() == "skill.md" and os.path.isfile(path)
        ]:
            yield own[0]
        elif depth > 1:
            yield from _below(child, depth - 1)


def _listed(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _is_hub(path: Path) -> bool:
    """Codex gets our hubs as skills. They are for a person's agent, and would mislead a worker."""
    try:
        with path.open("rb") as file:
            return b"Written by `swarm setup`" in file.read(100)
    except OSError:
        return False


def read_skill(files: dict[str, Path], name: str) -> Skill:
    if (path := files.get(name.lower())) is None:
        hint = did_you_mean(name, files)
        raise Refusal("not_found", f"There is no skill {name[:80]!r}.{hint} `swarm skills` lists them.")
    try:
        text = re.sub(r"\r\n?", "\n", read_text(path, MAX_BYTES))
    except OSError as error:
        raise as_refusal(error) from None
    header = _HEADER.match(text)
    said = _DESCRIPTION.search(header[1]) if header else None
    description = re.sub(r"""^(["'])(.*)\1$""", r"\2", " ".join(said[1].split())) if said else ""
    return Skill(name.lower(), description, text[header.end() if header else 0 :].strip(), path.parent)


@tool("skills", "all")
def skills_list(session: Session, offset: int = 0) -> Result:
    """The skills that a subtask can name in `skills`.

    Args:
        offset: Skip this many. A reply lists 50.

    Example:
        swarm skills
    """
    require_range("offset", offset, 0, 1_000_000)
    files = skill_files(session.store.repo)
    skills = []
    for name in sorted(files)[offset : offset + PAGE]:
        try:
            description = read_skill(files, name).description[:200]
        except Refusal as refusal:  # one bad file does not hide the rest
            description = refusal.message
        skills.append({"name": name, "description": description, "path": str(files[name])})
    return {"skills": skills, "total": len(files)}
