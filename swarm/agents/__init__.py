"""Coding agents behind one interface: a request goes in, a reply comes out."""

from swarm.agents.base import FAULTS, AgentSpec, Limits, OnAction, Reply, TurnRequest, Usage
from swarm.agents.known import inside_agent
from swarm.agents.run import run_agent

__all__ = [
    "FAULTS",
    "AgentSpec",
    "Limits",
    "OnAction",
    "Reply",
    "TurnRequest",
    "Usage",
    "inside_agent",
    "run_agent",
]
