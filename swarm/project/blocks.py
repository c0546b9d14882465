"""One generated block in a file that is otherwise the person's. Once they edit it, it is theirs too."""

import hashlib
import re
from pathlib import Path

from hive.errors import Refusal

MAX_BYTES = 200_000
_END = "<!-- end of detected -->"
_BLOCK = re.compile(
    rf"<!-- detected (\w{{8}})([^\n>]{{0,80}})-->((?:(?!<!-- detected ).)*?){_END}", re.DOTALL
)


def _seal(body: str) -> str:
    """An editor that changes only line ends or spacing has not edited it."""
    return hashlib.sha256(" ".join(body.split()).encode()).hexdigest()[:8]


def standing(text: str, wanted: str) -> str:
    """Our block is missing, edited, outdated or current."""
    if (found := _BLOCK.search(text)) is None:
        return "missing"
    if _seal(found[3]) != found[1]:
        return "edited"
    return "current" if found[1] == _seal(wanted) else "outdated"


def source_of(text: str) -> str:
    """What the block was made from, as `write_block` was told."""
    source = re.match(r" from (\w+)", found[2]) if (found := _BLOCK.search(text)) else None
    return source[1] if source else ""


def without_block(text: str) -> str:
    """An edited block stays."""
    if standing(text, "") in ("missing", "edited"):
        return text
    before, _, _, _, after = _BLOCK.split(text, 1)
    return "".join(
        f"{part}\n" for part in ["\n\n".join(filter(None, [before.rstrip(), after.strip()]))] if part
    )


def write_block(path: Path, wanted: str, source: str = "", opening: str = "") -> None:
    """Add the block or replace it. The caller has made sure that it is not edited.

    `opening` comes before it in a new file.
    """
    from swarm.editing import files

    made_from = f" from {source}" if source else ""
    block = f"<!-- detected {_seal(wanted)}{made_from}: refreshed until you edit it -->\n{wanted}\n{_END}"

    def with_block(text: str | None) -> str:
        if text and _BLOCK.search(text):
            return _BLOCK.sub(lambda _: block, text, 1)
        return "\n\n".join(filter(None, [(text or opening).rstrip("\r\n"), block])) + "\n"

    data = files.edited(files.read(path, MAX_BYTES), with_block) or b""
    if len(data) > MAX_BYTES:
        raise Refusal("too_large", f"{path} would be over {MAX_BYTES:,} bytes. Shorten it first.")
    files.write(path, data)
