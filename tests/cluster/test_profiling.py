import subprocess
import sys

from tests.support.project import PATIENCE

# As on a host: a garbage collector's callback that lets other threads run, and threads that come and go.
PROFILED = """
import gc, sys, threading, time
from swarm.cluster.profiling import guard_against_deadlock

def churn():
    while True:
        thread = threading.Thread(target=lambda: time.sleep(0))
        thread.start()
        thread.join()

guard_against_deadlock()
for _ in range(4):
    threading.Thread(target=churn, daemon=True).start()
gc.callbacks.append(lambda *_: time.sleep(0.0005))
gc.set_threshold(1)
for _ in range(200):
    assert threading.get_ident() in sys._current_frames()
    time.sleep(0.001)
print(gc.isenabled())
gc.callbacks.clear()
"""


def test_a_profiler_does_not_freeze_a_host_whose_threads_come_and_go():
    done = subprocess.run([sys.executable, "-c", PROFILED], capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == "True\n", done.stderr
