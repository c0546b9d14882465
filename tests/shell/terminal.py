"""A real pseudo-terminal, and an emulator that turns what is written to it into a screen."""

import os
import re
import time

import pexpect
import pyte

from tests.support.project import PATIENCE, SWARM

TAB, ENTER, ESCAPE, CTRL_C, CTRL_D, CTRL_U = "\t", "\r", "\x1b", "\x03", "\x04", "\x15"
UP, DOWN, RIGHT = "\x1b[A", "\x1b[B", "\x1b[C"

# Markup of each surface, and codes that would retitle the window, clear the screen and write the clipboard.
HOSTILE = "[red]<b>x</b> \x1b]0;owned\x07\x1b[2J\x1b]52;c;eA==\x07"


class Terminal:
    def __init__(self, folder, *args, program=SWARM, rows=60, columns=110, env=None):
        self.screen = pyte.Screen(columns, rows)
        self.raw = self.text = ""
        self.line = ""  # the one that the cursor is on, up to the cursor
        self._stream = pyte.Stream(self.screen)
        self.child = pexpect.spawn(
            program,
            list(map(str, args)),
            cwd=folder,
            env=os.environ | {"TERM": "xterm-256color"} | (env or {}),
            dimensions=(rows, columns),
            encoding="utf-8",
        )
        self.child.delaybeforesend = None
        self.screen.write_process_input = self.child.send  # it asks where the cursor is

    def read(self, seconds=0.05):
        """Returns whether the program is still there."""
        try:
            data = self.child.read_nonblocking(65_536, seconds)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        lines, cursor = self.screen.display, self.screen.cursor
        self.text, self.line = "\n".join(map(str.rstrip, lines)), lines[cursor.y][: cursor.x]
        return True

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.read() and time.monotonic() < deadline, f"It never happened:\n{self.text}"
        return value

    def sees(self, pattern):
        return self.until(lambda: re.search(pattern, self.text))

    def at(self, line="swarm> "):
        self.until(lambda: self.line == line and not self.child.getecho())
        return self

    def type(self, keys):
        self.child.send(keys)

    def enter(self, line):
        """Type a line at the shell's prompt, and wait until it has been taken."""
        self.at().type(line)
        self.until(lambda: self.line.endswith(line[-5:]))
        self.type(ENTER)
        self.until(lambda: not self.line.endswith(line[-5:]))

    def exit_code(self):
        deadline = time.monotonic() + PATIENCE
        while self.read():
            assert time.monotonic() < deadline, f"It never ended:\n{self.text}"
        return self.child.wait()

    def close(self):
        self.child.close(force=True)
