"""A run's gates, with what is known of them at its head, and the evidence that they have given."""

from dataclasses import dataclass, field, replace
from typing import Literal

# project: the config's `gates`. verify: a subtask's own check, which the final commit must pass too.
Source = Literal["detected", "project", "option", "plan", "verify"]


@dataclass
class Footprint:
    """What one run of a gate was seen to use."""

    seconds: float = 0
    room: int = 0  # how many such runs its machine can take at once, or 0 if it was too quick to tell
    shared: str = ""  # what another run could use too, such as "port 5432"


@dataclass
class Gate:
    command: str
    source: Source = "project"
    required: bool = False  # it must end green even if it starts red
    kind: Literal["test", "lint"] = "test"  # a command that a person names is taken to be a test
    folder: str = ""  # the project that it covers
    programs: list[str] = field(default_factory=list)

    green: bool | None = None  # None until it has been tried
    not_run: str = ""  # why it cannot run here
    output: str = ""  # why it is red
    unusable: bool = False  # it is red in a way that no change can be compared with
    unreached: str = ""  # a later step of its command, which may not run while it is red
    passed: int = 0  # tests, if its runner reports each one
    failed: int = 0
    skipped: int = 0
    failing: list[str] = field(default_factory=list)  # the first few
    flaky_tests: list[str] = field(default_factory=list)  # or its command, if it reports no tests
    once_flaky: list[str] = field(default_factory=list)  # in earlier runs, which excuses nothing in this one
    footprint: Footprint = field(default_factory=Footprint)
    runs_alone: str = ""  # why two runs of it may not overlap
    is_reused: bool = False  # all that is known of it comes from an earlier run on the same tree

    @property
    def is_untried(self) -> bool:
        return self.green is None and not self.not_run

    def with_habits_of(self, other: "Gate") -> "Gate":
        """With what has been learnt of it that does not depend on the commit."""
        return replace(self, flaky_tests=other.flaky_tests, runs_alone=other.runs_alone)

    def forget(self) -> None:
        """Have it tried again."""
        self.green, self.not_run, self.unusable = None, "", False


@dataclass
class Evidence:
    """What the judgements of a run's changes add up to. The gates hold the rest."""

    new_tests: list[str] = field(default_factory=list)  # the first few
    new_test_count: int = 0
    renamed_test_count: int = 0
    edited_tests: list[str] = field(default_factory=list)
    changed_expectations: dict[str, str] = field(default_factory=dict)  # test -> who allowed it
    untested: list[str] = field(default_factory=list)  # projects that changed, and that no gate tests
    unowned: list[str] = field(default_factory=list)  # changed files that lie in no project
