"""Choosing the sandbox's backend in a test."""

import sys

import pytest

from swarm.sandbox import open_sandbox, opening
from swarm.sandbox.config import SandboxConfig
from tests.support.programs import need

BACKENDS = opening.BACKENDS


def sandbox_of(project, state, **config):
    return open_sandbox(SandboxConfig(**config), project.root, project.root / ".git", state)


def use_backend(backend, monkeypatch, project, state):
    """Offer this backend alone. A machine that has its program may still forbid it, as containers do."""
    if backend == "bubblewrap":
        need("bwrap")
    monkeypatch.setattr(opening, "BACKENDS", (backend,))
    sandbox = sandbox_of(project, state)
    if sandbox.backend is None:
        forbidden = any(words in sandbox.why_not for words in ("namespace", "uid map", "kernel", "5.19"))
        assert forbidden and sys.platform == "linux", sandbox.why_not
        pytest.skip(sandbox.why_not)
    return sandbox


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch, project, tmp_path):
    return use_backend(request.param, monkeypatch, project, tmp_path / "state").backend
