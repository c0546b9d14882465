"""Which agent and model do a job, and which take over when they fail."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swarm.routing.config import RoutingConfig
    from swarm.routing.router import Router

__all__ = ["Router", "RoutingConfig"]


def __getattr__(name: str) -> object:
    """They need pydantic, which listing the tools must not pay for."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("swarm.routing.router"), name)
