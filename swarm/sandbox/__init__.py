"""One sandbox for workers, gates, hooks and set-up commands: they read anything and write little."""

from swarm.sandbox.opening import open_sandbox
from swarm.sandbox.sandbox import UNCONFINED, Sandbox

__all__ = ["UNCONFINED", "Sandbox", "open_sandbox"]
