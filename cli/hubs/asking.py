"""Asking the person: with a menu or an editable line on a terminal, and else from standard input."""

import sys

from cli.output import one_line
from hive.errors import Refusal

MAX_CHARACTERS = 200_000


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def ask_line(label: str) -> str:
    """Raises EOFError when there is no more input."""
    if on_terminal():
        from prompt_toolkit import prompt

        return prompt([("bold", label)]).strip()
    if not (line := sys.stdin.readline(MAX_CHARACTERS + 1)):
        raise EOFError
    if "\0" in line:
        raise Refusal("invalid", "The input is not UTF-8 text. Save it as UTF-8.")
    require_short(line)
    return line.strip("\ufeff \t\r\n")


def require_short(line: str) -> None:
    if len(line) > MAX_CHARACTERS:
        raise Refusal("too_large", f"A line is over {MAX_CHARACTERS:,} characters. Put the text in a file.")


def choose(title: str, options: dict[str, str]) -> str | None:
    """The name of the chosen option, or None if the person backed out."""
    from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
    from prompt_toolkit.shortcuts import choice
    from prompt_toolkit.styles import Style

    keys = KeyBindings()

    @keys.add("escape", eager=True)
    @keys.add("c-c")
    @keys.add("c-d")
    def _leave(event: KeyPressEvent) -> None:
        event.app.exit(result=None)

    width = max(map(len, options)) + 2
    chosen: str | None = choice(
        [("bold", title), ("class:hint", "  Arrows or a number, then Enter. Esc goes back.")],
        options=[
            (name, [("", one_line(name).ljust(width)), ("class:hint", one_line(help))])
            for name, help in options.items()
        ],
        key_bindings=keys,
        enable_interrupt=False,
        style=Style.from_dict({"selected-option": "bold ansiyellow", "hint": "nobold ansibrightblack"}),
    )
    return chosen
