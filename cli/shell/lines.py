"""From a typed line to a command's arguments. People type tasks as prose, so the rules are not sh's."""

import re
from itertools import pairwise
from typing import NamedTuple

import click

# A quote counts only at the start of a word or of an option's value, so "the user's page" needs none.
_WORD = re.compile(r"""(--[\w-]+=)?(?:"((?:\\.|[^"\\])*)"|'((?:[^']|(?<=\w)'(?=\w))*)')(?=\s|$)|\S+""")
_PROSE = ("task", "idea", "text", "title", "reason", "query", "information", "body", "summary")


class Word(NamedTuple):
    text: str
    raw: str
    start: int

    @property
    def is_option(self) -> bool:
        return bool(re.match(r"--\w|-[a-zA-Z]$", self.raw))


def words_of(line: str) -> list[Word]:
    words = []
    for found in _WORD.finditer(line):
        option, double, single = found.groups()
        inside = single if double is None else re.sub(r'\\(["\\])', r"\1", double)
        words.append(Word(found[0] if inside is None else (option or "") + inside, found[0], found.start()))
    return words


def quoted(text: str) -> str:
    """As one word."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' if re.search(r"""\s|^["']""", text) else text


def option_named(command: click.Command, name: str) -> click.Option | None:
    options = (param for param in command.params if isinstance(param, click.Option))
    return next((option for option in options if name in (*option.opts, *option.secondary_opts)), None)


def positionals(command: click.Command) -> list[click.Argument]:
    return [param for param in command.params if isinstance(param, click.Argument)]


class Sorted(NamedTuple):
    options: list[Word]  # with their values
    plain: list[Word]
    waiting: click.Option | None  # the last word, if it is an option that lacks its value


def sort_words(command: click.Command, words: list[Word]) -> Sorted:
    options: list[Word] = []
    plain: list[Word] = []
    waiting = None
    for place, word in enumerate(words):
        if word.raw == "--" and not waiting:
            return Sorted(options, plain + words[place + 1 :], None)
        (options if waiting or word.is_option else plain).append(word)
        option = option_named(command, word.raw) if not waiting else None
        waiting = option if option and not option.is_flag else None
    return Sorted(options, plain, waiting)


def _prose(line: str, words: list[Word]) -> str:
    """As it was typed, line breaks too, but for any options in between."""
    gaps = (line[before.start + len(before.raw) : after.start] for before, after in pairwise(words))
    return words[0].raw + "".join(
        (gap if gap.isspace() else " ") + word.raw for gap, word in zip(gaps, words[1:], strict=True)
    )


def arguments_for(command: click.Command, line: str) -> list[str]:
    """Spare words join the last argument if that is prose, and keep their own quotes."""
    words = words_of(line)
    options, plain, waiting = sort_words(command, words)
    if waiting or isinstance(command, click.Group):
        return [word.text for word in words]
    slots = positionals(command)
    values = [word.text for word in plain]
    if slots and slots[-1].name in _PROSE and len(plain) > len(slots):
        values[len(slots) - 1 :] = [_prose(line, plain[len(slots) - 1 :])]
    return [*(word.text for word in options), *(["--", *values] if values else [])]
