"""Completing the line as it is typed."""

from collections.abc import Callable, Iterator

import click
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from cli.shell import catalog
from cli.typed_lines import Word, option_named, positionals, quoted, sort_words, words_of
from cli.value_choices import Choices, matching, values_for
from hive.store import Store

MAX_CHARACTERS = 2_000  # a longer line is pasted prose


class ShellCompleter(Completer):
    def __init__(self, store: Callable[[], Store]) -> None:
        self.store = store

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        if len(line) > MAX_CHARACTERS or line.lstrip().startswith(("!", "#")):
            return
        words = words_of(line)
        last = words.pop() if words and not line[-1].isspace() else Word("", "", len(line))
        option, equals, value = last.text.partition("=") if last.is_option else ("", "", "")
        if equals:
            words.append(Word(option, option, last.start))
        typed = value if equals else last.text.lstrip("\"'")
        start = len(last.raw) - len(option + equals) if equals else len(last.raw)
        for found, about in self._choices(words, typed, complete_event.completion_requested).items():
            yield Completion(quoted(found), -start, display=found, display_meta=about)

    def _choices(self, words: list[Word], typed: str, was_asked: bool) -> Choices:
        path, command, rest = catalog.locate(words[1:] if words and words[0].text == "help" else words)
        if isinstance(command, click.Group):
            return {} if rest else matching(typed, catalog.children(path) if path else catalog.FIRST_WORDS)
        _, plain, waiting = sort_words(command, rest)
        if waiting:
            return values_for(self.store, path[0], waiting, typed)
        slots = positionals(command)
        slot = slots[min(len(plain), len(slots) - 1)] if slots else None
        if slot and (len(plain) < len(slots) or slot.nargs < 0) and not typed.startswith("-"):
            values = values_for(self.store, path[0], slot, typed)
            if values or typed:
                return values
        # Options would get in the way of prose, so after a space they wait for Tab.
        return (
            matching(typed, _options(command, rest))
            if typed.startswith("-") or (was_asked and not typed)
            else {}
        )


def _options(command: click.Command, given: list[Word]) -> Choices:
    used = [option_named(command, word.raw) for word in given]
    options = (param for param in command.params if isinstance(param, click.Option) and not param.hidden)
    return {
        name: (option.help or "")[:70]
        for option in options
        if option.multiple or option not in used
        for name in (option.opts[0], *option.secondary_opts)
    } | {"--help": "Explain this command."}
