"""Making what a test runner prints fit to be read by a person or a model."""

import re

MAX_MESSAGE_CHARS = 2_000

_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # colours and cursor movements
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
)


def plain(text: str) -> str:
    """The text without colour codes, cursor codes and other control characters."""
    return _CODES.sub("", text)


def shortened(text: str, limit: int = MAX_MESSAGE_CHARS) -> str:
    """Cut the middle out, since the assertion is at one end and its location at the other."""
    if len(text) <= limit:
        return text
    gap = "\n[...]\n"
    tail = limit // 3
    return text[: limit - tail - len(gap)] + gap + text[-tail:]
