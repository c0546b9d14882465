"""Small faults to seed in a project's code."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

SWAPS = {
    " == ": " != ",
    " != ": " == ",
    " === ": " !== ",
    " !== ": " === ",
    " < ": " >= ",
    " > ": " <= ",
    " <= ": " > ",
    " >= ": " < ",
    " + ": " - ",
    " - ": " + ",
    " * ": " + ",
    " += ": " = ",
    " && ": " || ",
    " || ": " && ",
    " and ": " or ",
    " or ": " and ",
    " is not ": " is ",
    " is None": " is not None",
    "if not ": "if ",
    "if !": "if ",
    "if (!": "if (",
    "True": "False",
    "False": "True",
    "true": "false",
    "false": "true",
}
# Comments and docstrings hold no code, and a changed loop may never end.
_PASSED_OVER = re.compile(r'(?s:""".*?"""|/\*.*?\*/)|(#|//).*|^\s*(for|while|assert)\b.*', re.MULTILINE)
_TARGET = re.compile(
    "|".join(map(re.escape, SWAPS)) + r"""|(?<![\w.])\d+(?![\w.])|(?<=['"])[ :_-]+(?=['"])"""
)


@dataclass(frozen=True)
class Mutation:
    path: str
    start: int
    old: str
    new: str
    line: int

    def apply(self, root: Path) -> None:
        text = (root / self.path).read_text()
        (root / self.path).write_text(text[: self.start] + self.new + text[self.start + len(self.old) :])

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.old!r} to {self.new!r}"


def mutations(root: Path, sources: list[str], chance: random.Random) -> list[Mutation]:
    """Every swap of an operator, a truth value, a number or a separator, in random order."""
    found = []
    for path in sources:
        code = (root / path).read_text().partition("#[cfg(test)]")[0]
        blanked = _PASSED_OVER.sub(lambda match: "\0" * len(match[0]), code)
        for match in _TARGET.finditer(blanked):
            old = match[0]
            new = SWAPS.get(old) or (str(int(old) + 1) if old.isdigit() else f"{old}x")
            found.append(Mutation(path, match.start(), old, new, code.count("\n", 0, match.start()) + 1))
    chance.shuffle(found)
    return found
