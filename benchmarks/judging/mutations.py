"""Small faults to seed in a project's code."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import run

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
# For a project that has too few places for the others.
COARSE_SWAPS = {
    "if (": "if (!",
    "return;": ";",
    "throw new": "new",
    "Error(": "Error('x' + ",
    "';": "x';",
    "}`": "}x`",
    "}: $": "} $",
}
# Comments and docstrings hold no code, and a changed loop may never end.
_PASSED_OVER = re.compile(r'(?s:""".*?"""|/\*.*?\*/)|(#|//).*|^\s*(for|while|assert)\b.*', re.MULTILINE)
_NUMBER_OR_SEPARATOR = r"""(?<![\w.])\d+(?![\w.])|(?<=['"])[ :_-]+(?=['"])"""
_TARGETS = ("|".join([*map(re.escape, SWAPS), _NUMBER_OR_SEPARATOR]), "|".join(map(re.escape, COARSE_SWAPS)))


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


def mutations(root: Path, sources: list[str], chance: random.Random) -> Iterator[Mutation]:
    """Every swap of an operator, truth value, number or separator in random order, then the coarse ones."""
    swaps = SWAPS | COARSE_SWAPS
    for target in _TARGETS:
        found = []
        for path in sources:
            code = run(root, "git", "show", f"HEAD:{path}").partition("#[cfg(test)]")[0]
            blanked = _PASSED_OVER.sub(lambda match: "\0" * len(match[0]), code)
            for match in re.finditer(target, blanked):
                old = match[0]
                new = swaps.get(old) or (str(int(old) + 1) if old.isdigit() else f"{old}x")
                found.append(Mutation(path, match.start(), old, new, code.count("\n", 0, match.start()) + 1))
        chance.shuffle(found)
        yield from found
