"""The result of each test that a gate runs, whatever the runner and however the gate reaches it."""

from swarm.judge.results.recorder import Recorder
from swarm.judge.results.table import TestResult
from swarm.judge.results.text import plain

__all__ = ["Recorder", "TestResult", "plain"]
