"""Finding the steps of a gate that a failure earlier in it keeps from running."""

from pathlib import Path

from swarm.judge.discovery.checks import describe
from swarm.judge.discovery.follow import Follower
from swarm.judge.discovery.steps import Script
from swarm.judge.discovery.tree import Tree

_TIDYING = ("rm", "rmdir", "mv", "cp", "kill", "popd")


def step_after_failure(root: Path, commit: str, command: str, *, is_named: bool) -> str:
    """The first check that a red gate may never get to, or "" if only its last one can be what fails.

    Any of its tests may be the failing ones. If the command `is_named` by a person, a program in it that we
    do not know counts as a check.
    """
    with Tree(root, commit) as tree:
        steps = Follower(tree).steps(Script(command, ""))
    leaves = [
        leaf
        for step in steps
        for leaf in step.leaves()
        if leaf.role in ("test", "lint")
        or (
            is_named
            and leaf is step
            and leaf.role == "setup"
            and leaf.command.partition(" ")[0] not in _TIDYING
        )
    ]
    first = next((at for at, leaf in enumerate(leaves) if leaf.role == "test"), 0)
    return next(map(describe, leaves[first + 1 :]), "")
