"""Programs that some tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skip the test, except in CI, which installs everything."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        unavailable(f"This test needs {', '.join(missing)} on PATH.")
