"""A hub's menu on a terminal: its groups, narrowed as the person types."""

from collections.abc import Sequence

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, ScrollOffsets, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.styles import Style

from cli.hubs.menus import Item, search
from cli.output import one_line

_STYLE = Style.from_dict({"chosen": "bold ansiyellow", "hint": "ansibrightblack"})
_HINT = "  Type to search, or use the arrows or a number. Enter chooses, and Esc goes back."


class Picker:
    def __init__(self, title: str, items: Sequence[Item]) -> None:
        self.title, self.items = title, items
        self.shown, self.position = list(items), 0
        self.is_narrowed = False
        self.typed = Buffer(multiline=False, on_text_changed=self._narrow)

    def run(self) -> Item | None:
        """None if the person backed out."""
        heading = FormattedTextControl([("bold", self.title), ("class:hint", _HINT)])
        line = Window(BufferControl(self.typed, [BeforeInput("Search: ", "class:hint")]), height=1)
        entries = Window(
            FormattedTextControl(self._lines), dont_extend_height=True, scroll_offsets=ScrollOffsets(1, 1)
        )
        layout = Layout(HSplit([Window(heading, height=1), line, entries]), line)
        app: Application[Item | None] = Application(
            layout, key_bindings=self._keys(), style=_STYLE, erase_when_done=True
        )
        return app.run()

    def _narrow(self, buffer: Buffer) -> None:
        text = buffer.text.strip()
        is_number = text.isdecimal() and len(text) < 4 and 0 < int(text) <= len(self.items)
        self.is_narrowed = bool(text) and not is_number
        self.shown = search(self.items, text if self.is_narrowed else "")
        self.position = int(text) - 1 if is_number else 0

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("up")
        @keys.add("down")
        def _move(event: KeyPressEvent) -> None:
            step = 1 if event.key_sequence[0].key == "down" else -1
            self.position = (self.position + step) % max(len(self.shown), 1)

        @keys.add("enter")
        def _choose(event: KeyPressEvent) -> None:
            if self.shown:
                event.app.exit(result=self.shown[self.position])

        @keys.add("escape", eager=True)
        @keys.add("c-c")
        @keys.add("c-d")
        def _leave(event: KeyPressEvent) -> None:
            event.app.exit(result=None)

        return keys

    def _lines(self) -> StyleAndTextTuples:
        width = max(len(item.name) for item in self.items) + 2
        parts: StyleAndTextTuples = []
        for position, item in enumerate(self.shown):
            if not self.is_narrowed and (position == 0 or item.group != self.shown[position - 1].group):
                parts.append(("bold", f"{one_line(item.group)}\n"))
            is_chosen = position == self.position
            if is_chosen:  # a menu that is taller than the terminal scrolls to this
                parts.append(("[SetCursorPosition]", ""))
            label = f"{'>' if is_chosen else ' '} {self.items.index(item) + 1:>2}. {item.name:<{width}}"
            parts += [
                ("class:chosen" if is_chosen else "", label),
                ("class:hint", f"{one_line(item.help)}\n"),
            ]
        return parts or [("class:hint", "Nothing matches.")]
