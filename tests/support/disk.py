import resource
import sys
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def full_disk(max_bytes=10):
    """No file can grow past that size. Python ignores the signal, so the write fails as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, limits[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # an import would leave half a .pyc
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
