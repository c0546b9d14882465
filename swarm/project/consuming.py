"""Taking documents into the memory, a section at a time."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from hive.errors import Refusal
from hive.files import read_text
from hive.git import try_git
from hive.session import Session
from hive.tool import Result, tool

MAX_FILE_BYTES = 1_000_000
MAX_FILES = 500
MAX_MEMORIES = 2_000
MAX_SECTION = 1_500  # characters
MAX_LISTED = 50
SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".txt", ".adoc")
# These would crowd out what is true today.
_NO_KNOWLEDGE = re.compile(
    r"(?i)(changelog|changes|licen[cs]e|copying|notice|cmakelists)\.|requirements.*txt$"
)


def _documents(path: Path) -> list[Path]:
    """Memories are shared through git, so a folder's ignored, hidden and linked files are left out."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise Refusal("not_found", f"There is no file or folder {path}. Check the path.")
    listed = try_git(path, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = map(Path, listed.stdout.split("\0")) if listed.returncode == 0 else _walk(path)
    found = set()
    for name in names:
        is_left_out = any(part.startswith(".") for part in name.parts) or _NO_KNOWLEDGE.match(name.name)
        file = path / name
        if name.suffix.lower() in SUFFIXES and not is_left_out and file.is_file() and not file.is_symlink():
            found.add(file)
        if len(found) > MAX_FILES:
            raise Refusal("too_large", f"{path} holds over {MAX_FILES} documents. Name a smaller folder.")
    if not found:
        step = "Name a file to take it whatever its kind."
        raise Refusal("not_found", f"{path} holds no {', '.join(SUFFIXES)} file that is not ignored. {step}")
    return sorted(found)


def _walk(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        yield from (Path(folder, name).relative_to(top) for name in names)


def sections(text: str) -> Iterator[tuple[list[str], str]]:
    """Each section's headings, from the top down, and its text. A long one comes in pieces."""
    from markdown_it import MarkdownIt

    lines = re.sub(r"\r\n?", "\n", text).split("\n")
    # Front matter would read as a heading.
    whole = re.sub(r"\A\s*---[ \t]*\n(?s:.*?)\n---[ \t]*\n", "", "\n".join(line.rstrip() for line in lines))
    tokens, lines = MarkdownIt().parse(whole), whole.split("\n")
    headings: dict[str, str] = {}
    start = 0
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            yield from _pieces(list(headings.values()), lines[start : token.map[0]])
            headings = {tag: title for tag, title in headings.items() if tag < token.tag}
            headings[token.tag], start = " ".join(tokens[position + 1].content.split())[:120], token.map[1]
    yield from _pieces(list(headings.values()), lines[start:])


def _pieces(headings: list[str], lines: list[str]) -> Iterator[tuple[list[str], str]]:
    rest = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
    while rest:
        ends = (rest.rfind(gap, MAX_SECTION // 3, MAX_SECTION) for gap in ("\n\n", "\n", " "))
        end = len(rest) if len(rest) <= MAX_SECTION else next((at for at in ends if at > 0), MAX_SECTION)
        yield headings, rest[:end].strip()
        rest = rest[end:].strip()


def _read(session: Session, file: Path) -> str:
    from hive.credentials import refuse_credentials
    from hive.secrets import is_env_file

    text = read_text(file, MAX_FILE_BYTES)
    if "\0" in text:
        raise Refusal("invalid", f"{file} is not UTF-8 text. Save it as UTF-8.")
    if is_env_file(file.name):
        raise Refusal("invalid", f"{file} may hold secrets, and memories are shared. Name a document.")
    refuse_credentials(text)
    return session.store.secrets.mask(text)


def _source(root: Path, file: Path) -> tuple[str, str]:
    """Its name in a memory, which holds no folder of this machine, and the tag of all its memories."""
    real = file.resolve()
    is_inside = real.is_relative_to(root.resolve())
    identity = real.relative_to(root.resolve()) if is_inside else real
    tag = f"source:{hashlib.sha256(os.fsencode(identity)).hexdigest()[:10]}"
    return (identity.as_posix() if is_inside else real.name).encode(errors="replace").decode(), tag


@tool("harvest-context consume", "people", slow=True)
def harvest_consume(session: Session, file: Path, dry_run: bool = False) -> Result:
    """Store a document in memory, or each one in a folder, as a memory for each section.

    Workers then get the sections that bear on their task. Consuming a file again replaces the sections that
    have changed. Memories are shared by `swarm hive sync`, so a folder's ignored and hidden files are left
    out, and so is any file that holds a credential.

    Args:
        file: A text file, or a folder of Markdown, reStructuredText, AsciiDoc or plain text.
        dry_run: Count what would be stored, and store nothing.

    Example:
        swarm harvest-context consume README.md
    """
    from learning.memory.notes import ALIVE, id_of, memories
    from learning.tools import memory_remove, memory_store

    store, path = session.store, Path(file)
    wanted: dict[str, dict[str, str]] = {}  # by tag, then by id
    skipped = []
    for document in _documents(path):
        name, tag = _source(store.repo.root, document)
        try:
            found = sections(_read(session, document))
            texts = [f"{' > '.join([name, *headings])}: {text}" for headings, text in found]
            wanted[tag] = {id_of(text): text for text in texts}
        except Refusal as refusal:
            if document == path:
                raise
            skipped.append({"file": name, "why": refusal.message})
        if sum(map(len, wanted.values())) > MAX_MEMORIES:
            raise Refusal("too_large", f"{path} has over {MAX_MEMORIES:,} sections. Name a part of it.")
    query = f"SELECT m.id, value FROM learning_memories AS m, json_each(tags) WHERE {ALIVE}"
    known = {(id, tag) for id, tag in memories(store).execute(query) if tag in wanted}
    new = [(text, tag) for tag, own in wanted.items() for id, text in own.items() if (id, tag) not in known]
    outdated = {id for id, tag in known if id not in wanted[tag]}
    if not dry_run:
        with store.transaction():
            for id in outdated:
                memory_remove(session, id)
            for text, tag in new:
                memory_store(session, text, ["document", tag])
    return {
        "dry_run": dry_run,
        "files": len(wanted),
        "stored": len(new),
        "known": len(known) - len(outdated),
        "replaced": len(outdated),
        "skipped": skipped[:MAX_LISTED],
    }
