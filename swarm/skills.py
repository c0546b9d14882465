"""`SKILL.md` folders, found where agent clients keep them. A subtask can name some for its packet."""

import re
from pathlib import Path
from typing import NamedTuple

from hive.errors import Refusal, did_you_mean, require_range
from hive.files import read_text
from hive.repo import Repo
from hive.session import Session
from hive.tool import Result, tool

MOST_BYTES = 200_000
PAGE = 50
_IN_PROJECT = (".agents", ".opencode", ".claude", ".codex")
_AT_HOME = (".agents", ".config/opencode", ".claude", ".codex")
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_DESCRIPTION = re.compile(r"^description:[ \t]*[>|]?[+-]?(.*(?:\n[ \t]+.*)*)", re.MULTILINE | re.IGNORECASE)


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: Path


def skill_files(repo: Repo) -> dict[str, Path]:
    """By the name of their folder, which clients require to be the skill's. The project's come first."""
    found: dict[str, Path] = {}
    for home in [repo.root / name for name in _IN_PROJECT] + [Path.home() / name for name in _AT_HOME]:
        for path in sorted([*home.glob("skills/*/*.[mM][dD]"), *home.glob("skill/*/*.[mM][dD]")]):
            if path.stem.lower() == "skill" and not _is_hub(path):
                found.setdefault(path.parent.name.lower(), path)
    return found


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
    text = read_text(path, MOST_BYTES).replace("\r\n", "\n")
    header = _HEADER.match(text)
    said = _DESCRIPTION.search(header[1]) if header else None
    description = " ".join(said[1].split()).strip("'\"") if said else ""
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
