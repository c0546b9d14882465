"""The eight built-in workflows."""

from copy import deepcopy

from swarm.model.workflow import Approve, Build, NextBatch, Plan, Prove, Review, Verify, Workflow

_IF_CRITERIA = Verify(always=False)
_ALL = (
    Workflow(
        "swarm",
        "An architect splits the task, workers build in parallel, and reviewers read the result.",
        [Plan(), Build(), Prove(), Review(), NextBatch(), Verify()],
    ),
    Workflow(
        "team",
        "Named workers pull from a shared list, which can grow during the run, and leave handoffs.",
        [Plan(), Build(open_list=True, shares_handoffs=True), Prove(), NextBatch(), Verify(rounds=3)],
    ),
    Workflow(
        "hive",
        "Plan, wait for a person's approval, then run batch by batch.",
        [Plan(), Approve(), Build(by_level=True, shares_handoffs=True), Prove(), NextBatch(), _IF_CRITERIA],
    ),
    Workflow(
        "ralph",
        "One worker takes the whole task, and repeats until the gates pass.",
        [Build(), Prove(rounds=10, all_gates=True), NextBatch(), _IF_CRITERIA],
        workers=1,
        attempts=10,
    ),
    Workflow(
        "ultrawork",
        "The widest parallelism: many small subtasks, with no code review.",
        [
            Plan(
                instructions="Up to 16 workers are free. Split into as many independent subtasks as the work "
                "allows."
            ),
            Build(),
            Prove(),
            NextBatch(),
            _IF_CRITERIA,
        ],
        workers=16,
    ),
    Workflow(
        "autopilot",
        "From a rough idea to a reviewed branch on which every gate is green.",
        [
            Plan(
                instructions="The task is a rough idea and nobody will answer questions. Decide what users "
                "would expect, write those decisions in the epic's description, and state them as testable "
                "acceptance criteria."
            ),
            Build(shares_handoffs=True),
            Prove(all_gates=True),
            Review(),
            NextBatch(),
            Verify(rounds=3),
        ],
    ),
    Workflow(
        "tdd",
        "Each change brings a test that is seen to fail without it.",
        [
            Plan(instructions="Every subtask brings its own tests: list their files with the code's."),
            Build(
                test_first=True,
                instructions="First write a test, run it and see it fail. Then write the code that makes it "
                "pass. The runner runs your tests without your code, and rejects the change unless they "
                "fail.",
            ),
            Prove(),
            NextBatch(),
            Verify(),
        ],
    ),
    Workflow(
        "pipeline",
        "Stages in order, each passing the gates in order, and all gates green at the end.",
        [
            Plan(instructions="Plan it as stages, each of which depends on the one before."),
            Build(by_level=True, shares_handoffs=True),
            Prove(all_gates=True),
            NextBatch(),
            _IF_CRITERIA,
        ],
    ),
)
PATTERNS = {workflow.name: workflow for workflow in _ALL}


def built_in(name: str) -> Workflow:
    """A copy, which a run may adjust."""
    return deepcopy(PATTERNS[name])
