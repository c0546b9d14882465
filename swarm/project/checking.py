"""Running the project's checks as a run would: on a commit, in a workspace, inside the sandbox."""

import time
from functools import partial
from typing import TYPE_CHECKING

from hive.session import Session
from hive.tool import Result, tool
from swarm.model.gates import Gate
from swarm.project.history import has_uncommitted_edits, require_head
from swarm.workspace.commits import readable

if TYPE_CHECKING:
    from swarm.judge.judge import Judge
    from swarm.workspace.context import RunContext


def try_gates(session: Session, context: "RunContext", base: str, commit: str) -> tuple["Judge", list[Gate]]:
    from swarm.config import load_config
    from swarm.judge.gates import project_gates
    from swarm.judge.judge import Judge
    from swarm.judge.running import run_gates

    repo = session.store.repo
    judge = Judge(context, partial(run_gates, context, session.cancelled), base)
    return judge, judge.try_gates(commit, judge.prepare(commit, project_gates(repo, load_config(repo))))


def gate_row(gate: Gate) -> Result:
    trouble = {} if gate.green else {"output": gate.not_run or readable(gate.output[-1500:])}
    return {"command": gate.command, "green": gate.green} | trouble


def all_pass(gates: list[Gate]) -> bool:
    """A linter that is not installed holds nothing up."""
    return all(gate.green or (gate.not_run and gate.kind == "lint") for gate in gates)


@tool("init-project verify", "all", slow=True)
def project_verify(session: Session) -> Result:
    """Prove that the project's checks pass in a worker's workspace, before any model is paid.

    It checks out the last commit, installs its packages and runs each gate in the sandbox. The first run then
    finds that workspace ready. The command exits with 1 unless a test ran and every gate passed.

    Example:
        swarm init-project verify
    """
    from swarm.executors.checkout import open_checkout_context

    root, started = session.store.repo.root, time.monotonic()
    head = require_head(root)
    with open_checkout_context(session.store) as context:
        _, gates = try_gates(session, context, head, head)
    is_tested = any(gate.kind == "test" for gate in gates)
    warnings = [] if is_tested else ["No test was found. Name the command under `gates` in swarm.toml."]
    if has_uncommitted_edits(root):
        warnings.append("This is the last commit. Your uncommitted edits were not checked.")
    return {
        "ready": is_tested and all_pass(gates),
        "commit": head[:10],
        "gates": [gate_row(gate) | {"passed": gate.passed, "failed": gate.failed} for gate in gates],
        "seconds": round(time.monotonic() - started, 1),
        "warnings": warnings,
    }
