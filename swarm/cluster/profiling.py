"""Keeping Dask's profiler from freezing a host.

The profiler calls `sys._current_frames`. In early releases of Python 3.11 that can collect garbage while it
holds the lock on the list of threads, and the process deadlocks if a thread starts or ends just then. Every
attempt starts threads.
"""

import gc
import sys
import threading
from functools import cache
from types import FrameType


@cache
def guard_against_deadlock() -> None:
    if sys.version_info >= (3, 12):  # garbage is no longer collected in the middle of a call
        return
    current_frames, lock = sys._current_frames, threading.RLock()

    def without_collecting() -> dict[int, FrameType]:
        with lock:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return current_frames()
            finally:
                if was_enabled:
                    gc.enable()

    sys._current_frames = without_collecting
