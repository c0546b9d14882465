"""What was typed before, and what to suggest from it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from prompt_toolkit.auto_suggest import AutoSuggestFromHistory, Suggestion
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

MAX_REMEMBERED = 2_000


class ProjectHistory(FileHistory):
    """Kept with the project's local state. Secrets are not written, and a file that fails is no error."""

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            return list(islice(super().load_history_strings(), MAX_REMEMBERED))
        return []

    def store_string(self, string: str) -> None:
        from hive.credentials import scrub

        if scrub(string) == string and not re.search(r"\bredact\b|^ ", string, re.IGNORECASE):
            with suppress(OSError, UnicodeError):
                os.close(os.open(self.filename, os.O_CREAT, 0o600))
                super().store_string(string)


class Suggestions(AutoSuggestFromHistory):
    """The next step if what is typed leads to it, and else history."""

    step = ""

    def get_suggestion(self, buffer: Buffer, document: Document) -> Suggestion | None:
        if self.step and self.step.startswith(document.text):
            return Suggestion(self.step[len(document.text) :])
        return super().get_suggestion(buffer, document)
