"""Whole runs in which a change edits the task that a gate was taken from."""

import pytest

from tests.swarm.bench import states, step


@pytest.fixture
def tasks(project):
    makefile = "test:\n\ttrue\nlint:\n\tsh lint.sh a.txt old.txt\n\tsh lint.sh a.txt\n"
    lint = 'for f; do grep -q good "$f" || exit 1; done\n'
    project.commit({"Makefile": makefile, "a.txt": "good\n", "old.txt": "good\n", "lint.sh": lint})


def test_a_linter_follows_a_renamed_file(bench, tasks):
    done = bench.run(step("Rename", "mv old.txt new.txt && sed -i s/old.txt/new.txt/ Makefile"), attempts=1)
    assert done["verification"] == "verified"
    assert "sh lint.sh a.txt new.txt" in [gate["command"] for gate in done["gates"]]


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("echo bad > old.txt && sed -i 's/ old.txt//' Makefile", "awaiting_approval"),
        ("rm old.txt && echo bad > new.txt && sed -i s/old.txt/new.txt/ Makefile", "failed"),
    ],
)
def test_editing_the_task_lets_no_fault_through(bench, tasks, command, state):
    assert states(bench.run(step("Tidy", command), attempts=1)) == [(state, 1)]
