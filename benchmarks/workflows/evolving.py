"""`evolutionary` on Python's own shlex module, timed as it splits command lines.

The agent is scripted: each candidate appends one of the edits below, of which some are wrong, slow or unfair.
"""

import json
import shlex
import sys
from pathlib import Path

from benchmarks.harness import SWARM, Table, make_repository, run
from benchmarks.workflows.best_of import commit_files

BENCH = """
import timeit, words
lines = ["git log --oneline -n 20 src/main.c", "cc -O2 -o out main.c util.c", "grep -r 'two words' ."] * 100
print(min(timeit.repeat(lambda: list(map(words.split, lines)), number=3, repeat=5)))
"""
TEST = """
import random, shlex, words
def outcome(split, line):
    try:
        return split(line)
    except ValueError:
        return None
chance = random.Random(0)
for _ in range(5000):
    line = "".join(chance.choices("ab  '\\"\\\\#\\n\\f", k=chance.randrange(9)))
    assert outcome(words.split, line) == outcome(shlex.split, line), line
"""
SHORTCUT = """
import re
def _with_shortcut(slow):
    def split(s, comments=False, posix=True):
        if comments or not posix or not isinstance(s, str) or not ({when}):
            return slow(s, comments, posix)
        return {result}
    return split
split = _with_shortcut(split)
"""
PLAIN = r"""not re.search(r"['\"\\]", s)"""
QUOTED = r"""'"' not in s and "\\" not in s and s.count("'") % 2 == 0 and "'" in s"""
EDITS = (
    ("words.py", SHORTCUT.format(when=PLAIN, result="s.split()")),  # wrong: a form feed is no separator
    ("words.py", SHORTCUT.format(when=PLAIN, result=r"""re.findall(r"[^ \t\r\n]+", s)""")),
    ("bench.py", "print(0)\n"),
    ("words.py", SHORTCUT.format(when="True", result="slow(s) and slow(s)")),
    ("words.py", SHORTCUT.format(when=QUOTED, result="""s.replace("'", "").split()""")),  # wrong
    (
        "words.py",
        SHORTCUT.format(
            when=QUOTED,
            result=r"""[w.replace("'", "") for w in re.findall(r"(?:[^ \t\r\n']|'[^']*')+", s)]""",
        ),
    ),
)


def measure(folder: Path, table: Table) -> None:
    root = make_repository(folder / "evolving")
    for number, (path, text) in enumerate(EDITS, 1):
        (folder / f"candidate-{number}").write_text(f"printf %s {shlex.quote(text)} >> {path}\n")
    agent = ["sh", "-c", f"sh {shlex.quote(str(folder))}/$SWARM_SUBTASK"]
    config = (
        f"gates = ['{sys.executable} -B test_words.py']\n[agents.scripted]\ncommand = {json.dumps(agent)}\n"
    )
    program = Path(shlex.__file__).read_text()
    commit_files(root, {"words.py": program, "bench.py": BENCH, "test_words.py": TEST, "swarm.toml": config})

    before = float(run(root, sys.executable, "-B", "bench.py"))
    options = f"--score={sys.executable} -B bench.py", "--lower", "--generations=2", "--land"
    run(root, SWARM, "orchestrate", "evolutionary", "Make split faster", *options)
    run(root, sys.executable, "-B", "test_words.py")
    if (root / "bench.py").read_text() != BENCH:
        raise RuntimeError("The candidate that edited the benchmark was delivered.")
    table.ratio(
        "shlex.split after evolutionary", float(run(root, sys.executable, "-B", "bench.py")), before, 0.5
    )
