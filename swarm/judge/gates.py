"""A gate: one of a run's checks, with what is known of it at the run's head."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from hive.repo import Repo

if TYPE_CHECKING:
    from swarm.config import Config
    from swarm.judge.discovery import Check

# project: the config's `gates`. verify: a subtask's own check, which the final commit must pass too.
Source = Literal["detected", "project", "option", "plan", "verify"]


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
    passed: int = 0  # tests, if its runner reports each one
    failed: int = 0
    skipped: int = 0
    failing: list[str] = field(default_factory=list)  # the first few
    flaky_tests: list[str] = field(default_factory=list)  # or its command, if it reports no tests

    @classmethod
    def detected(cls, check: "Check") -> "Gate":
        return cls(
            check.command, "detected", kind=check.kind, folder=check.folder, programs=[*check.programs]
        )

    @property
    def is_untried(self) -> bool:
        return self.green is None and not self.not_run


def project_gates(repo: Repo, config: "Config", commit: str = "HEAD") -> list[Gate]:
    """The config's gates, or else the checks that the project has committed."""
    if config.gates is not None:
        return [Gate(command) for command in dict.fromkeys(command.strip() for command in config.gates)]

    from swarm.judge.discovery import discover

    return list(map(Gate.detected, discover(repo.root, commit).checks))
