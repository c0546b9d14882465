"""Which agent and model do a job, and which take over when they fail."""

from swarm.routing.config import RoutingConfig
from swarm.routing.router import Router

__all__ = ["Router", "RoutingConfig"]
