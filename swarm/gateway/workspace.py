"""Whether a command that a worker started is about the worker's project, or about some other repository."""

import os
from pathlib import Path

from hive.errors import Refusal
from swarm.gateway.client import VARIABLE, WORKSPACE, CoordinatorClient


def leave_worker_if_elsewhere() -> None:
    """In another repository, stop being a worker. A project's tests may use Hiveswarm on a scratch one."""
    workspace = os.environ.get(WORKSPACE)
    if not (workspace and _is_another_repository(Path(workspace).resolve())):
        return
    run = os.environ.get("SWARM_RUN")
    if run and os.environ.get("SWARM_AGENT", "").startswith(f"{run}."):  # not a name that the test chose
        del os.environ["SWARM_AGENT"]
    for name in (VARIABLE, WORKSPACE, "SWARM_WORKER"):
        os.environ.pop(name, None)


def _is_another_repository(workspace: Path) -> bool:
    try:
        here = Path.cwd()
    except FileNotFoundError:
        return False
    top = next((folder for folder in (here, *here.parents) if os.path.lexists(folder / ".git")), None)
    if top is None or workspace.is_relative_to(top):  # nearly every call ends here, without running git
        return False

    from hive.git import try_git
    from hive.repo import Repo

    if top.is_relative_to(workspace):  # a submodule or a generated project is part of the work
        return try_git(workspace, "check-ignore", "-q", str(top)).returncode == 0
    try:
        project = [Repo.find(workspace).common_dir]
        if VARIABLE in os.environ:
            project.append(Path(CoordinatorClient.from_environment().repository))
        return Repo.find(top).common_dir.resolve() not in [path.resolve() for path in project]
    except Refusal:  # the turn is over, which the command itself will say
        return False
