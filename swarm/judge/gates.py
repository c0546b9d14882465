"""Which gates a project has."""

from typing import TYPE_CHECKING

from hive.repo import Repo
from swarm.model.gates import Gate

if TYPE_CHECKING:
    from swarm.config import Config
    from swarm.judge.discovery import Check


def project_gates(repo: Repo, config: "Config") -> list[Gate]:
    """The config's gates, or else the checks that the project has committed."""
    if config.gates is not None:
        return [Gate(command) for command in dict.fromkeys(command.strip() for command in config.gates)]

    from swarm.judge.discovery import discover

    return list(map(gate_for, discover(repo.root).checks))


def gate_for(check: "Check") -> Gate:
    return Gate(check.command, "detected", kind=check.kind, folder=check.folder, programs=[*check.programs])
