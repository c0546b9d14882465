"""Coding agents behind one interface: a job goes in, a reply comes out."""

from swarm.agents.base import FAULTS, AgentSpec, Job, Limits, OnAction, Reply, Usage
from swarm.agents.known import inside_agent
from swarm.agents.run import run_agent

__all__ = ["FAULTS", "AgentSpec", "Job", "Limits", "OnAction", "Reply", "Usage", "inside_agent", "run_agent"]
