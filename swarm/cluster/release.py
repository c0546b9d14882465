"""Telling whether a coordinator and a host have the same Hiveswarm."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path


@cache
def release() -> str:
    """Messages are pickled classes, which differ between two commits that have the same version."""
    top = Path(__file__).parents[2]
    sources = sorted(path for package in ("hive", "swarm") for path in (top / package).rglob("*.py"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources)))
    return f"{version('hiveswarm')}+{digest.hexdigest()[:8]}"
