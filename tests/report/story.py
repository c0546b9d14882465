"""A finished run whose times and costs are known, so that the report's figures can be checked."""

from hive.times import iso_seconds
from hive.tools import hive_close
from learning.tools import swarm_record_outcome
from swarm.api.start import Request, create_run
from swarm.model.attempt import Attempt
from swarm.model.task import Task
from tests.swarm.bench import step

MARKUP = """"'></script><img src=x onerror=alert(1)><!-- {{ 7*7 }} [a](http://b) | `c`"""
CONFIG = """
[agents.bot]
command = ["true"]
[tiers]
fast = "bot:small"
mid = "bot:medium"
top = "bot:large"
[models]
small = {input = 1, output = 5}
medium = {input = 2, output = 10}
large = {input = 10, output = 50}
"""

# Title, what it needs, and its turns: start and end in seconds, model, dollars, ending.
WORK = [
    ("Token store", [], [(50, 190, "small", 0.10, "merged")]),
    ("Provider client", [], [(50, 150, "small", 0.10, "gate_failed"), (160, 330, "medium", 0.50, "merged")]),
    ("Login page", [0], [(200, 340, "small", 0.10, "merged")]),
    ("Callback route", [0, 1], [(345, 520, "small", 0.20, "merged")]),
    ("Document the set-up", [2, 3], [(535, 600, "small", 0.05, "merged")]),
]
PLANNING = (0, 45, "medium", 0.25, "answered")


def tell_story(session, goal="Add OAuth login", first_title="Token store"):
    titles = [first_title, *(title for title, _, _ in WORK[1:])]
    steps = [step(title, files=[f"part{n}"], needs=WORK[n][1]) for n, title in enumerate(titles)]
    record = create_run(session.store, Request(plan={"epic": goal, "subtasks": steps}, gates=["pytest -q"]))
    run = record.run
    with record.editing():
        run.created -= 620
        planning = record.add(Task(kind="plan", step="plan", title="the plan", status="done"))
        spans = [(*PLANNING, planning.id)]
        for task, (_, _, turns) in zip(record.subtasks.values(), WORK, strict=True):
            spans += [(*turn, task.id) for turn in turns]
            task.status = "merged"
            hive_close(record.session, task.id, "Merged")
        for number, (start, end, model, cost, ending, task) in enumerate(sorted(spans), 1):
            attempt = Attempt(
                number=number, task=task, worker=f"{run.id}.w{number % 2 + 1}", started=run.created + start
            )
            attempt.agent, attempt.tier = f"bot:{model}", "fast" if model == "small" else "mid"
            attempt.ended, attempt.ending, attempt.cost_usd, attempt.tokens = (
                run.created + end,
                ending,
                cost,
                90_000,
            )
            record.attempts.append(attempt)
            record.tasks[task].attempts.append(attempt)
        run.status, run.ended, run.gates[0].green = "completed", run.created + 620, True
    return record


def record_outcomes(session, pattern, successes):
    for age, success in enumerate(successes):
        at = iso_seconds(session.store.now() - age * 9 * 86_400)
        errors = 0 if success else 4
        swarm_record_outcome(session, success, 60_000, None, errors, errors, patterns=[pattern], at=at)
