"""Finding the checks that a project really runs, from its committed files alone.

Each source (make, just, package scripts, tox, nox, pre-commit, CI) says what a name runs. `follow` expands
that into a tree of steps, `programs` and `hazards` say what each step is, `pieces` cuts the tree into checks,
and `choose` takes each check once.
"""

from swarm.judge.discovery.checks import Check, Discovery, missing_programs
from swarm.judge.discovery.choose import discover, discover_in
from swarm.judge.discovery.tree import Tree

__all__ = ["Check", "Discovery", "Tree", "discover", "discover_in", "missing_programs"]
