"""What every ecosystem needs while one commit is prepared: the folders, its manifests, and a way to run."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hive.errors import Refusal
from swarm.processes import Exit

RunCommand = Callable[[list[str], Path, Mapping[str, str]], Exit]
MAX_QUOTED_CHARACTERS = 1500
_SAMPLES = frozenset(
    {"test", "tests", "__tests__", "testdata", "spec", "e2e", "fixture", "fixtures", "__fixtures__"}
    | {"example", "examples", "sample", "samples", "demo", "demos", "playground", "template", "templates"}
    | {"doc", "docs", "website", "bench", "benches", "benchmark", "benchmarks", "vendor", "third_party"}
)


class SetupFailed(Refusal):
    pass


class CommandFailed(Exception):
    """A command ran to its end and failed. There may be another way to get what it was to make."""


@dataclass
class Context:
    tree: Path
    checkout: Path
    repository: Path
    outside: Path
    commit: str
    manifests: dict[str, str]  # path -> object id
    runner: RunCommand
    variables: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def folders_with(self, *names: str) -> list[str]:
        """The folders that hold a file of one of these names, parents first."""
        split = (posixpath.split(path) for path in self.manifests)
        found = {
            folder for folder, name in split if name in names and "node_modules" not in folder.split("/")
        }
        return sorted(found)

    def present(self, folder: str, *names: str) -> list[str]:
        """The paths of those of the named files that the folder holds."""
        return [path for name in names if (path := posixpath.join(folder, name)) in self.manifests]

    def run(self, argv: list[str], folder: str = "", variables: Mapping[str, str] = {}) -> None:
        ended = self.runner(argv, self.tree / folder, {**self.variables, **variables})
        command = argv[2] if argv[:2] == ["sh", "-c"] else " ".join([Path(argv[0]).name, *argv[1:]])
        where = f" in {folder}/" if folder else ""
        if ended.ending == "cancelled":
            raise SetupFailed("unavailable", f"`{command[:200]}` was stopped before it ended{where}.")
        if ended.ending != "exited":
            cure = "Check the network, or raise `gate_timeout` in swarm.toml."
            raise SetupFailed("unavailable", f"`{command[:200]}` ran out of time{where}. {cure}")
        if ended.code:
            said = ended.tail.strip()[-MAX_QUOTED_CHARACTERS:]
            raise CommandFailed(f"`{command[:200]}` failed{where}:\n{said}")


def is_sample(folder: str) -> bool:
    """Whether a project there is a fixture, an example or the like, installed only if the user did so."""
    return any(part in _SAMPLES or part.startswith(".") for part in folder.lower().split("/"))
