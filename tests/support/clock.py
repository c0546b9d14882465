"""Reaching a time limit by an event, so that no test depends on how fast the machine is."""

import sys
import time
from types import SimpleNamespace

import pytest

_PATIENT = """
import cli.dispatch, hiveswarm, mail.reservations.queue
cli.dispatch.MAX_MCP_WAIT = mail.reservations.queue.LEASE_SECONDS = 86_400
hiveswarm.main()
"""
# The command, but it cuts no wait short, and a waiter's place in line does not lapse.
PATIENT_SWARM = [sys.executable, "-P", "-c", _PATIENT]


@pytest.fixture
def patient_gateway(monkeypatch):
    monkeypatch.setattr("swarm.gateway.server.own_command", lambda: PATIENT_SWARM)


def time_passes_only_while(monkeypatch, module, condition):
    """Stop the module's monotonic clock. While the condition holds, each reading is a second later."""
    seconds = 0

    def monotonic():
        nonlocal seconds
        seconds += bool(condition())
        return seconds

    monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"monotonic": monotonic}))
