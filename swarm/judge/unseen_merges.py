"""Finding the merged files about which passing gates say nothing, because no gate reads them."""

from collections.abc import Sequence

from swarm.judge.comparison import with_status
from swarm.judge.running import GateRequest, GateRunner
from swarm.model.gates import Gate
from swarm.workspace import commits
from swarm.workspace.context import RunContext

_BROKEN = b"<<<<<<< This file is broken on purpose, to see whether a gate notices. ([{\n"


def unseen_merges(
    context: RunContext, run: GateRunner, commit: str, paths: Sequence[str], gates: Sequence[Gate]
) -> list[str]:
    """Those of the paths that can be broken in the commit with no test gate doing worse than `gates` says."""
    tests = [gate for gate in gates if gate.kind == "test" and (gate.green or gate.passed)]
    may_fail = frozenset(gate.command for gate in tests if not gate.green)

    def is_noticed(path: str) -> bool:
        tree = commits.with_files(context.root, commit, {path: _BROKEN})
        broken = commits.commit_tree(context.root, tree, [commit], "For the gates\n", context.identity)
        return any(
            not each.passed if gate.green else len(with_status(each, "passed")) < gate.passed
            for gate, each in zip(tests, run(GateRequest(broken, tests, may_fail)), strict=False)
        )

    return [path for path in paths if not (tests and is_noticed(path))]
