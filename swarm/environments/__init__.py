"""A workspace's own packages and generated files, right for the commit that it holds."""

from swarm.environments.context import RunCommand, SetupFailed
from swarm.environments.environment import Environment
from swarm.environments.manifests import lock_files_of

__all__ = ["Environment", "RunCommand", "SetupFailed", "lock_files_of"]
