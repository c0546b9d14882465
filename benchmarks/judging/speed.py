"""What judging adds to a gate when no existing test is edited: `python -m benchmarks judging`.

Both sides check a new commit out in the gates' workspace and run the command in the sandbox. The judge also
records each test, looks for edited tests, and compares the results with the base's.
"""

import shlex
import shutil
import sys
import threading
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.harness import Table, medians, run, temporary_repository
from hive.repo import Repo
from swarm.config import Config
from swarm.judge.gates import Gate
from swarm.judge.judge import Judge
from swarm.judge.running import run_gates
from swarm.workspace.context import open_context
from swarm.workspace.workspace import GATE_WORKSPACE, Workspace

MAX_RATIO = 1.1
ROUNDS = 9
FILES, TESTS_PER_FILE = 10, 50
# For each runner: its command, a test file's name and start, and one test of a few milliseconds' work.
SUITES = {
    "pytest": (
        f"{shlex.quote(sys.executable)} -m pytest",
        "test_{}.py",
        "",
        "def test_{}():\n    assert sum(range(100_000))\n",
    ),
    "node --test": (
        "node --test",
        "{}.test.js",
        "const test = require('node:test')\n",
        "test('{}', () => {{ require('crypto').pbkdf2Sync('a', 'b', 10000, 32, 'sha256') }})\n",
    ),
    "go test": (
        "go test -count=1 ./...",
        "n{}_test.go",
        'package sums\nimport ("crypto/sha256"; "testing")\n',
        "func Test{}(t *testing.T) {{ sha256.Sum256(make([]byte, 4<<20)) }}\n",
    ),
}


def commit(root: Path) -> str:
    run(root, "git", "add", "-A")
    run(root, "git", "commit", "-qm", "Change")
    return run(root, "git", "rev-parse", "HEAD").strip()


def measure(root: Path, command: str) -> dict[str, float]:
    base, stop, changes = commit(root), threading.Event(), []
    for number in range(2 * (ROUNDS + 1)):
        (root / "code.txt").write_text(str(number))
        changes.append(commit(root))
    with open_context(Repo.find(root), "bench", Config()) as context:
        judge = Judge(context, partial(run_gates, context, stop), base)
        gates = judge.try_gates(base, [Gate(command)])

        def judged() -> None:
            judgement = judge.compare(base, changes.pop(), gates)
            if judgement.failure or judgement.gates[0].passed != FILES * TESTS_PER_FILE:
                raise RuntimeError(f"The judge did not see every test pass: {judgement}")

        def alone() -> None:
            workspace, log = Workspace(context, GATE_WORKSPACE), context.logs / "alone.log"
            workspace.reset(changes.pop(), log, stop)
            if (ended := workspace.shell(command, log, context.gate_seconds, stop)).code:
                raise RuntimeError(ended.tail)

        return medians({"judged": judged, "alone": alone}, ROUNDS, warm_up=1)


def main() -> None:
    table = Table()
    for runner, (command, name, start, test) in SUITES.items():
        if not shutil.which(shlex.split(command)[0]):
            print(f"{runner} is not installed.")
            continue
        with temporary_repository() as root:
            numbers = count()
            for file in range(FILES):
                tests = (test.format(next(numbers)) for _ in range(TESTS_PER_FILE))
                (root / name.format(file)).write_text(start + "".join(tests))
            if runner == "go test":
                (root / "go.mod").write_text("module example.test/sums\n\ngo 1.19\n")
            taken = measure(root, command)
            # The pool of workspaces is trimmed in the background, which must end before the folder goes.
            for thread in set(threading.enumerate()) - {threading.current_thread()}:
                thread.join(30)
        table.ratio(
            f"{runner}, {FILES * TESTS_PER_FILE} tests, judged", taken["judged"], taken["alone"], MAX_RATIO
        )
    table.finish()


if __name__ == "__main__":
    main()
