"""What an attempt's thread may use. It has no database handle."""

from collections.abc import Callable
from typing import NamedTuple

from swarm.executors.base import Assignment, AttemptResult
from swarm.judge.judge import Judge
from swarm.judge.running import GateRunner
from swarm.workspace.context import RunContext


class AttemptTools(NamedTuple):
    context: RunContext
    attempt: Callable[[Assignment], AttemptResult]
    judge: Judge
    run_gates: GateRunner
