"""Attempts that need no agent: a workflow's command, and one candidate under the others' tests."""

import math
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from swarm.agents import Reply
from swarm.engine.jobs.tools import AttemptTools
from swarm.executors.base import AttemptResult
from swarm.judge.results.test_files import is_test_file
from swarm.judge.running import GateRequest
from swarm.model.attempt import Report, Work
from swarm.model.gates import Gate
from swarm.model.job import Job
from swarm.records.record import Record
from swarm.workspace import commits

MAX_NAMED = 10
# Not the digits of a word such as `utf8`. A unit may follow.
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?")


def checking(record: Record, job: Job, tools: AttemptTools) -> Callable[[], AttemptResult]:
    commit, head = str(job.at), record.run.head
    gates = deepcopy([gate for gate in record.run.gates if gate.kind == "test" and not gate.not_run])
    rivals = {id: deepcopy(record.tasks[id].work) for id in job.rivals}

    def check() -> AttemptResult:
        if job.command:
            data = _run(tools, commit, job.command)
        else:
            before = tools.judge.try_gates(head, gates)
            failures = {id: _failures(tools, commit, work, before) for id, work in rivals.items()}
            failing = dict.fromkeys(test for tests in failures.values() for test in tests)
            data = {"passes": [id for id in rivals if not failures[id]], "fails": list(failing)[:MAX_NAMED]}
        return AttemptResult(reply=Reply("finished"), report=Report(data=data))

    return check


def last_number(output: str) -> float | None:
    if not (found := _NUMBER.findall(output)):
        return None
    number = float(found[-1].replace(",", ""))
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number


def _run(tools: AttemptTools, commit: str, command: str) -> dict[str, Any]:
    run = tools.run_gates(GateRequest(commit, [Gate(command, "plan")]))[0]
    # The last line is our note of the exit code, whose 0 would be read as the command's number.
    output = commits.readable(run.output.rpartition("\n")[0] if run.passed else run.output)
    return {"passed": run.passed, "output": output, "number": last_number(output) if run.passed else None}


def _failures(tools: AttemptTools, code: str, author: Work, before: list[Gate]) -> list[str]:
    """What fails when the author's tests run on this code, and did not at the head."""
    context = tools.context
    tree = commits.graft(context.root, code, str(author.commit), filter(is_test_file, author.changed))
    mixed = commits.commit_tree(context.root, tree, [code], "With another's tests\n", context.identity)
    after = tools.judge.try_gates(mixed, [replace(gate, green=None, is_reused=False) for gate in before])
    found = []
    for old, new in zip(before, after, strict=True):
        is_worse = not new.green and bool(old.green or new.unusable or new.failed > old.failed)
        if newly_failing := [test for test in new.failing if test not in old.failing]:
            found += newly_failing
        elif is_worse:
            found.append(new.command)
    return found
