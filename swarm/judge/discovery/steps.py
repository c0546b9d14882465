"""What the sources hand over, and what following it gives."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from swarm.judge.discovery.hazards import PARTLY_READ

CheckKind = Literal["test", "lint"]
# A "setup" step is anything that a later check may need, such as a build. "Noise" only prints or reports.
StepRole = Literal["test", "lint", "setup", "noise"]

_LINT_NAME = re.compile(
    r"(test[:_-])?(lint(ers?|ing)?|types?[:_-]?check(s|ing)?|check[:_-]?types?|typing|mypy|pyright|flake8|pylint"
    r"|eslint|clippy|vet|(fmt|format|prettier|style)[:_-]?check|check[:_-]?(fmt|format|style))([:_-]check)?"
    r"|test[:_-]types?"
)


@dataclass(frozen=True)
class Script:
    """Shell text that the project runs."""

    text: str
    folder: str
    why: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)  # as shell words
    exact: bool = True  # False if its tool does something to it that we cannot
    arguments: str = ""
    hazard: str = ""


@dataclass(frozen=True)
class Call:
    """What a command such as `make test` runs in its turn."""

    name: str
    scripts: list[Script]
    usable: bool = True  # False if the command itself must not be run, but only its scripts
    kind: CheckKind | None = None  # what its name promises
    command: str = ""  # a better way to write the command

    @classmethod
    def partly_read(cls, command: str, folder: str) -> "Call":
        """It must never run, since what could not be read may do anything."""
        return cls("", [Script(command, folder, hazard=PARTLY_READ)])


@dataclass(frozen=True)
class Entry:
    """Somewhere to start looking: a task with a telling name, or the steps of a CI job."""

    scripts: list[Script]
    # A task is the project's word on how to check it. Elsewhere only known tools and such tasks count.
    is_task: bool = True


@dataclass
class TaskStep:
    command: str  # what to run in the folder
    folder: str
    why: str
    exact: bool
    role: StepRole = "setup"
    tool: str = ""  # a known test runner or linter, such as "ruff check"
    ecosystem: str = ""
    operands: tuple[str, ...] = ()  # the committed paths that it is given
    program: str = ""  # what must be on PATH
    hazard: str = ""  # why it must never run, as in "it installs packages"
    is_rewritten: bool = False  # whether `command` mends something that matters
    variables: dict[str, str] = field(default_factory=dict)  # as shell words
    is_partial: bool = False  # whether it picks some of the tests that its runner would find
    call: Call | None = None
    children: list["TaskStep"] = field(default_factory=list)

    def walk(self) -> Iterator["TaskStep"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> Iterator["TaskStep"]:
        return (step for step in self.walk() if not step.children)

    def is_usable(self) -> bool:
        """False if it runs a tool, such as tox, whose commands we only borrow."""
        return all(step.call.usable for step in self.walk() if step.call)

    def checks(self) -> list["TaskStep"]:
        return [leaf for leaf in self.leaves() if leaf.role in ("test", "lint") and not leaf.hazard]


def kind_of(name: str) -> CheckKind | None:
    """What a task with this name is for."""
    name = name.lower()
    if _LINT_NAME.fullmatch(name) or re.match(r"(lint|type-?check|check:types?)[:_-]", name):
        return "lint"
    return "test" if re.match(r"(unit[:_-]?)?(tests?|specs?)($|[:_-])", name) else None


def entry_names(names: Mapping[str, object]) -> list[str]:
    """The tasks to start from: those that test, best first, and then those that lint."""
    tests = ("test", "tests", "test:unit", "test-unit", "unit-test", "unit-tests", "unittest", "test:run")
    lints = [name for name in names if _LINT_NAME.fullmatch(name)]
    return [name for name in (*tests, "test:ci", *lints, "check") if name in names]
