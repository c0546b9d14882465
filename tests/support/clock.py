"""Reaching a time limit by an event, so that no test depends on how fast the machine is."""

import time
from types import SimpleNamespace


def time_passes_only_while(monkeypatch, module, condition):
    """Stop the module's monotonic clock. While the condition holds, each reading is a second later."""
    seconds = 0

    def monotonic():
        nonlocal seconds
        seconds += bool(condition())
        return seconds

    monkeypatch.setattr(module, "time", SimpleNamespace(**vars(time) | {"monotonic": monotonic}))
