"""Text files: reading those that people hand us, and replacing our own."""

from pathlib import Path

from hive.errors import Refusal


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        raise Refusal("not_found", f"There is no file {path}. Check the path.") from None
    if len(data) > max_bytes:
        raise Refusal("too_large", f"{path} is over {max_bytes:,} bytes. Check that it is the right file.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal("invalid", f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None


def replace_text(path: Path, text: str) -> None:
    """A process that is killed meanwhile leaves the old text or the new, never a part."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
