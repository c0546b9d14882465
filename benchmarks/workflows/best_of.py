"""`best-of` 4 with simulated agents, against the best pick that their candidates allowed.

Thousands of trials go through the workflow's own file and steps, in this process. The first few are also made
as whole runs of the command, and must pick the same candidate.
"""

import json
import sys
from pathlib import Path

from benchmarks.harness import SWARM, Table, make_repository, run
from benchmarks.workflows import simulated
from benchmarks.workflows.simulated import RIGHT, candidate, project_tests
from swarm.engine.outcomes import Outcomes, Screening
from swarm.model.attempt import Work
from swarm.model.run import Run
from swarm.model.state import RunState
from swarm.model.task import Task
from swarm.workflows import steps
from swarm.workflows.files import find_workflow
from swarm.workflows.inputs import with_inputs

TRIALS = 2000
WHOLE_RUNS = 10
CHECKS = (4, 12, 18)  # how many of the 24 cases the project's own tests have
ACCURACY = 0.75
JUDGES = (0.5, ACCURACY)  # the first is a coin
IDS = [f"candidate-{number}" for number in range(1, 5)]
WORKFLOW = with_inputs(find_workflow(None, "best-of"), {})


class Trial(RunState):
    def __init__(self, number: int, checks: int, accuracy: float) -> None:
        self.number, self.checks, self.accuracy = number, checks, accuracy
        self.tasks, self.attempts, self.now = {}, [], float
        self.run = Run(
            id=f"r-{number}", created=0, workflow=WORKFLOW, goal="Order", root="", base="0", head="0"
        )

    def emit(self, event: object) -> None:
        pass

    def winner(self) -> str | None:
        while isinstance(tasks := steps.decide(self), list):
            for task in tasks:
                if task.kind == "change":
                    return task.job.start
                self._do(self.add(task))
        return None

    def _do(self, task: Task) -> None:
        task.max_attempts = 1
        attempt, job, outcomes = self.start(task, task.id, "agent"), task.job, Outcomes(self)
        if task.kind == "draft":
            attempt.work = Work(task.id, changed=["versions.py", f"tests/{task.id}.json"])
            passes = candidate(self.number, task.id).passes(project_tests(self.number, self.checks))
            outcomes.delivered(attempt, Screening([], [], [], "" if passes else "It fails."))
            return
        if task.kind == "check":
            own = candidate(self.number, job.at)
            attempt.report.data["passes"] = [
                id for id in job.rivals if own.passes(candidate(self.number, id).tests)
            ]
        else:
            shown = [each.at for each in job.shown]
            attempt.report.data = {
                "ranking": simulated.ranking(self.number, shown, self.accuracy),
                "reason": "",
            }
        outcomes.answered(attempt)


def whole_run(root: Path, trial: int) -> str | None:
    make_repository(root)
    agent = [sys.executable, "-S", simulated.__file__, str(trial), str(ACCURACY)]
    files = {
        "check.py": simulated.CHECK,
        "tests/given.json": json.dumps(project_tests(trial, CHECKS[0])),
        "swarm.toml": f"[agents.simulated]\ncommand = {json.dumps(agent)}\n",
    }
    commit_files(root, files)
    options = "--attempts=1", f"--gate={sys.executable} -BS check.py"
    try:
        run(root, SWARM, "orchestrate", "best-of", "Write is_before(a, b) in versions.py", *options)
    except RuntimeError as failure:
        if "Only 0 of 4" not in str(failure):
            raise
    listed = json.loads(run(root, SWARM, "orchestrate", "candidates", "--json"))["candidates"]
    return next((each["id"] for each in listed if each["chosen"]), None)


def commit_files(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    run(root, "git", "add", "-A")
    run(root, "git", "commit", "-qm", "Files")


def _is_right(trial: int, id: str | None) -> bool:
    return bool(id) and candidate(trial, id).code == RIGHT


def measure(folder: Path, table: Table) -> None:
    trials = range(TRIALS)
    right = sum(_is_right(trial, id) for trial in trials for id in IDS)
    possible = sum(any(_is_right(trial, id) for id in IDS) for trial in trials)
    table.value("one agent is right", 100 * right / (4 * TRIALS), "%")
    table.value("the best possible pick of 4 is right", 100 * possible / TRIALS, "%")
    for size in CHECKS:
        passing = [[id for id in IDS if candidate(at, id).passes(project_tests(at, size))] for at in trials]
        missed = (sum(map(len, passing)) - right) / (4 * TRIALS - right)
        print(f"With checks that pass {missed:.0%} of the wrong candidates, as shares of the best possible:")
        first = sum(_is_right(at, next(iter(passing[at]), None)) for at in trials)
        table.value("  the first to pass the checks", 100 * first / possible, "%")
        for accuracy in JUDGES:
            picked = 100 * sum(_is_right(at, Trial(at, size, accuracy).winner()) for at in trials) / possible
            target = 95 if accuracy == ACCURACY else None
            table.value(f"  best-of, judge right {accuracy:.0%} of the time", picked, "%", least=target)
    expected = [Trial(at, CHECKS[0], ACCURACY).winner() for at in range(WHOLE_RUNS)]
    same = sum(whole_run(folder / f"trial-{at}", at) == winner for at, winner in enumerate(expected))
    table.value("whole runs that pick the same candidate", same, "runs", least=WHOLE_RUNS)
