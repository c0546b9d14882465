"""From a typed line to a command's arguments. People type tasks as prose, so the rules are not sh's."""

import os
import re
from typing import NamedTuple

import click

from hive.errors import Refusal

# A quote counts only at the start of a word or of an option's value, so "the user's page" needs none.
_WORD = re.compile(r"""(--[\w-]+=)?(?:"((?:\\.|[^"\\])*)"|'((?:[^']|(?<=\w)'(?=\w))*)')(?=\s|$)|\S+""")

# Parameters by name.
PATHS = ("file", "files", "files_touched", "paths", "plan_file", "html", "markdown")
_PROSE = (
    *("task", "idea", "text", "title", "reason", "query", "information", "body", "summary", "items"),
    *("description", "epic_description", "task_description", "comment", "message", "context", "issues"),
    *("decided", "rejected", "risks", "remaining"),
)
_LISTS = ("to", "items")  # where these are, a quoted last word stands by itself


class Word(NamedTuple):
    text: str
    raw: str
    start: int

    @property
    def is_quoted(self) -> bool:
        return self.text != self.raw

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


class SortedWords(NamedTuple):
    options: list[tuple[click.Option | None, list[Word]]]  # each with its own word, then those of its value
    plain: list[Word]
    waiting: click.Option | None  # the last word, if it is an option that lacks its value


def sort_words(command: click.Command, words: list[Word]) -> SortedWords:
    options: list[tuple[click.Option | None, list[Word]]] = []
    plain: list[Word] = []
    slots = len(positionals(command))
    waiting, into, has_options = None, plain, True
    for word in words:
        if waiting:
            options[-1][1].append(word)
            # Once the arguments are there, the words after `--description It` can only be more of it.
            runs_on = waiting.name in _PROSE and not word.is_quoted and len(plain) >= slots
            waiting, into = None, options[-1][1] if runs_on else plain
        elif has_options and word.is_option:
            option = option_named(command, word.raw.partition("=")[0])
            options.append((option, [word]))
            waiting, into = option if option and not option.is_flag and "=" not in word.raw else None, plain
        elif has_options and word.raw == "--" and into is plain and not _in_prose(command, plain):
            has_options = False
        else:
            into.append(word)
    return SortedWords(options, plain, waiting)


def _in_prose(command: click.Command, plain: list[Word]) -> bool:
    slots = positionals(command)
    return bool(slots) and slots[-1].name in _PROSE and len(plain) >= len(slots)


def arguments_for(command: click.Command, line: str) -> list[str]:
    """Spare words join the last argument if that is prose, and keep their own quotes."""
    words = words_of(line)
    options, plain, waiting = sort_words(command, words)
    if waiting or isinstance(command, click.Group):
        return [word.text for word in words]
    given = []
    for option, (name, *value) in options:
        flag, equals, joined = name.text.partition("=")
        given.append(flag + equals + _value(option, joined))
        given += [_value(option, _as_typed(line, value))] if value else []
    slots, values = positionals(command), [word.text for word in plain]
    is_list = any(slot.name in _LISTS for slot in slots) and bool(plain) and plain[-1].is_quoted
    if _in_prose(command, plain) and not is_list:
        prose = plain[len(slots) - 1 :]
        for option, (name, *_) in options:
            if option and prose[0].start < name.start < prose[-1].start:
                step = "If it is part of the text, put the text in quotes. Otherwise move it to the end."
                raise Refusal("ambiguous", f"{name.raw[:80]} is in the middle of your text. {step}")
        values[len(slots) - 1 :] = [_as_typed(line, prose)]
    values = [_value(slots[0], value) for value in values] if len(slots) == 1 else values
    return [*given, *(["--", *values] if values else [])]


def _as_typed(line: str, words: list[Word]) -> str:
    """One word without its quotes, or several as they stand, line breaks too."""
    return words[0].text if len(words) == 1 else line[words[0].start : words[-1].start + len(words[-1].raw)]


def _value(param: click.Parameter | None, text: str) -> str:
    return os.path.expanduser(text) if param and param.name in PATHS and text.startswith("~/") else text
