"""Retries and errors that some ACP agents send as if the model had said them."""

import re
from typing import NamedTuple


class Retry(NamedTuple):
    attempt: int  # 1 for the first retry
    seconds: float
    message: str


_GEMINI_RETRY = re.compile(r"\[Retry (\d{1,4})/\d+\] (.*)\. Retrying in (\d{1,9})s\.\.\.", re.DOTALL)
_KIMI_RETRY = re.compile(
    r"Model request failed; retrying \(attempt (\d{1,4})\) · in (\d{1,9})s · (.*)", re.DOTALL
)
_COPILOT_RETRY = "Info: Request failed due to a transient API error. Retrying..."

# These agents end a failed turn like any other, with a last message that starts so.
_ERRORS = {"copilot": "Error: ", "goose": "Ran into this error: "}


def retry_in(client: str, chunk: str) -> Retry | None:
    if client == "gemini" and (found := _GEMINI_RETRY.fullmatch(chunk)):
        return Retry(int(found[1]), int(found[3]), found[2])
    if client == "kimi" and (found := _KIMI_RETRY.fullmatch(chunk.strip())):
        return Retry(int(found[1]) - 1, int(found[2]), found[3])
    if client == "copilot" and chunk == _COPILOT_RETRY:  # It gives up by itself, and then says why.
        return Retry(1, 0, chunk)
    return None


def error_in(client: str, chunk: str) -> str:
    return (
        chunk.removeprefix(_ERRORS[client]) if client in _ERRORS and chunk.startswith(_ERRORS[client]) else ""
    )
