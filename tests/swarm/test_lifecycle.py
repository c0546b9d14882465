"""The tables in `swarm/model/lifecycle.py` are the only moves, and the manual's diagrams show them."""

import ast
import re
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest

from swarm.model import lifecycle
from swarm.model.lifecycle import RUN_MOVES, TASK_MOVES, IllegalMove

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/architecture.md").read_text()
ENDINGS = [get_args(group) for group in get_args(lifecycle.Ending)]
GUARDED = ("status", "ending")


@pytest.mark.parametrize(
    ("statuses", "moves"), [(lifecycle.RunStatus, RUN_MOVES), (lifecycle.TaskStatus, TASK_MOVES)]
)
def test_any_move_that_is_not_in_the_table_is_refused(statuses, moves):
    assert set(moves) == set(get_args(statuses))
    for before, after in product(moves, repeat=2):
        item = SimpleNamespace(status=before)
        if after in moves[before]:
            lifecycle.move(item, after, moves)
            assert item.status == after
        else:
            with pytest.raises(IllegalMove):
                lifecycle.move(item, after, moves)
            assert item.status == before


def test_an_attempt_ends_once():
    lifecycle.end(attempt := SimpleNamespace(ending=None), "timeout")
    with pytest.raises(IllegalMove):
        lifecycle.end(attempt, "merged")
    assert attempt.ending == "timeout"


def writes(source):
    """The lines that set a guarded field: by assignment, by `setattr`, or in making or copying a record."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and node.attr in GUARDED:
            yield node.lineno
        elif isinstance(node, ast.Call):
            name, given = ast.unparse(node.func).rpartition(".")[2], {each.arg for each in node.keywords}
            is_of_a_reply = node.args and ast.unparse(node.args[0]).endswith(
                "reply"
            )  # which has an ending too
            makes = name in ("Run", "Task", "Attempt") or (name == "replace" and not is_of_a_reply)
            sets = name == "setattr" and getattr(node.args[1], "value", None) in GUARDED
            if sets or (makes and given.intersection(GUARDED)):
                yield node.lineno


def test_no_other_file_writes_a_status_or_an_ending():
    ways = "a, run.status = 1, 2\nsetattr(t, 'ending', 1)\nTask(status=1)\nreplace(t, status=1)\nb = t.status"
    assert sorted(writes(ways)) == [1, 2, 3, 4]
    sources = {path: path.read_text() for top in ("swarm", "cli") for path in ROOT.glob(f"{top}/**/*.py")}
    found = {
        str(path.relative_to(ROOT))
        for path, source in sources.items()
        # A turn, a process and a test's result have such fields too. Their code never sees a run.
        if path.parent.name != "agents"
        and path.name not in ("processes.py", "comparison.py")
        and any(writes(source))
    }
    assert found == {"swarm/model/lifecycle.py"}


def test_the_manual_shows_every_move_and_ending():
    diagrams = re.findall(r"```mermaid\nstateDiagram-v2\n(.*?)```", MANUAL, re.DOTALL)
    for diagram, moves in zip(diagrams, (RUN_MOVES, TASK_MOVES), strict=True):
        drawn = set(re.findall(r"^ *(\w+) --> (\w+)", diagram, re.MULTILINE))
        assert drawn == {(before, after) for before in moves for after in moves[before]}
    rows = re.findall(r"^\| (`\w+`(?:, `\w+`)+) \| (?:yes|no) \|", MANUAL, re.MULTILINE)
    assert [tuple(re.findall(r"\w+", row)) for row in rows] == ENDINGS


def test_the_manual_names_files_that_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", MANUAL):
        assert (ROOT / name).exists() or (ROOT / "swarm" / name).exists(), name
