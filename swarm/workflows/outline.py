"""A workflow at a glance: its steps as a diagram, and the most turns of a model that it can take."""

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from swarm.model import workflow as kinds
from swarm.model.job import Role
from swarm.model.workflow import FanOut, Include, Loop, Once, Step, Workflow
from swarm.workflows.filters import mermaid_label

SUBTASKS = 4  # a plan is taken to have this many, and a list of unknown length as many items


class Turns(NamedTuple):
    """Of models, by role."""

    usual: Counter[Role]  # nothing is sent back, and no loop is cut short
    most: Counter[Role]  # every limit is used up


def turns_of(workflow: Workflow, answer_tries: int) -> Turns:
    return Turns(*(_TurnCounter(workflow, tries).of(workflow.steps) for tries in (0, answer_tries)))


class _TurnCounter:
    def __init__(self, workflow: Workflow, answer_tries: int) -> None:
        self.workflow = workflow
        self.is_worst = bool(answer_tries)
        self.tries = answer_tries or 1
        self.attempts = workflow.attempts if answer_tries else 1

    def of(self, steps: list[Step]) -> Counter[Role]:
        """Workflows that are entered on a condition are taken to exclude each other."""
        choices = [step for step in steps if isinstance(step, Include) and step.when]
        total = sum((self._of_step(step, steps) for step in steps if step not in choices), Counter[Role]())
        ways = sorted((self._of_step(step, steps) for step in choices), key=Counter.total)
        return total + ways[-1 if self.is_worst else len(ways) // 2] if ways else total

    def _of_step(self, step: Step, among: list[Step]) -> Counter[Role]:
        worst, planner = (
            self.is_worst,
            next((each for each in among if isinstance(each, kinds.MakePlan)), None),
        )
        plans = 1 + worst * planner.replans if planner else 1
        match step:
            case kinds.MakePlan():
                return self._turns("planner", plans)
            case kinds.Build():
                return self._turns("worker", plans * SUBTASKS if planner or step.split else 1)
            case kinds.RunPlans():
                return self._turns("worker", SUBTASKS)
            case kinds.Prove():
                return self._turns("worker", worst * step.rounds)
            case kinds.Review():  # a round has up to three readers
                return self._turns("reviewer", 3 * step.rounds if worst else 1) + self._turns(
                    "worker", worst * step.rounds
                )
            case kinds.Verify():
                fixes = worst * max(step.rounds - 1, 0)
                return self._turns("reviewer", 1 + fixes) + self._turns("worker", fixes)
            case kinds.Ask():
                return self._turns(step.role, self._width(step))
            case kinds.Vote():
                return self._turns("reviewer", int(step.voters))
            case kinds.ByWorkers() if step.prompt:
                attempts = step.attempts if worst and step.attempts else self.attempts
                return Counter({"worker": self._width(step) * attempts})
            case Loop():
                rounds = min(int(step.rounds), SUBTASKS) if step.each else int(step.rounds)
                rounds = 1 if step.each and not worst else rounds
                return Counter({role: turns * rounds for role, turns in self.of(step.steps).items()})
            case Include():
                return self.of(step.workflow.steps)
        return Counter()

    def _turns(self, role: Role, tasks: int) -> Counter[Role]:
        return Counter({role: tasks * (self.attempts if role == "worker" else self.tries)})

    def _width(self, step: FanOut) -> int:
        if step.each:
            return step.limit if self.is_worst else min(step.limit, SUBTASKS)
        return int(step.count or 1)


def diagram(steps: list[Step], indent: str = "") -> Iterator[str]:
    shown = _shown(steps)
    for step in shown:
        is_last = step is shown[-1]
        yield f"{indent}{'└─' if is_last else '├─'} {_label(step)}"
        yield from diagram(_inside(step), indent + ("   " if is_last else "│  "))


def mermaid(steps: list[Step]) -> str:
    lines, numbers = ["flowchart TD"], count()

    def chain(own: list[Step]) -> None:
        nodes = []
        for step in _shown(own):
            node, label = f"n{next(numbers)}", mermaid_label(_label(step))
            if _inside(step):
                lines.append(f"subgraph {node} {label}")
                chain(_inside(step))
                lines.append("end")
            else:
                lines.append(node + label)
            nodes.append(node)
        if len(nodes) > 1:
            lines.append(" --> ".join(nodes))

    chain(steps)
    return "\n".join(lines)


def _shown(steps: list[Step]) -> list[Step]:
    return [step for step in steps if not isinstance(step, kinds.Set | kinds.Say)]


def _inside(step: Step) -> list[Step]:
    if isinstance(step, Loop):
        return step.steps
    return step.workflow.steps if isinstance(step, Include) and not step.when else []


def _label(step: Step) -> str:
    name: str = step.name
    if isinstance(step, Include):
        name = f"{name} {step.use}"
    elif isinstance(step, Once) and not step.id.rpartition("_")[2].isdecimal():  # the file gave it this id
        name = f"{name} {step.id}"
    notes = [
        said.format(_short(value)) for key, said in _NOTES.items() if (value := getattr(step, key, None))
    ]
    return f"{name}: {', '.join(notes)}" if notes else name


def _short(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= 50 else f"{text[:47]}..."


_NOTES = {
    "when": "if {}",
    "role": "{}",
    "tier": "{} tier",
    "count": "{} at once",
    "voters": "{} voter(s)",
    "each": "for each of {}",
    "start": "from {}",
    "tests": "tests must {}",
    "test_first": "tests fail first",
    "frozen": "with frozen files",
    "cites": "citations checked",
    "run": "`{}`",
    "rounds": "up to {} round(s)",
    "until": "until {}",
}
