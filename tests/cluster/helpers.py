import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from hive.session import open_session
from swarm.api.control import swarm_cancel
from swarm.records.record import Record
from tests.swarm.bench import wait_until

# Says where it runs and who it is, in one write.
REPORT_IN = 'echo "$HOST $$" > "$OUT/draft"; mv "$OUT/draft" "$OUT/first"'


def first_worker(bench):
    host, pid = wait_until(lambda: bench.read("first")).split()
    return host, int(pid)


def attempts(bench):
    with open_session(bench.project.root) as session:
        return Record.find(session.store, None).attempts


def usage(cost):
    return f"echo '{json.dumps({'swarm_usage': {'tokens': 100, 'cost_usd': cost}})}'"


@contextmanager
def running(bench, *steps, **request):
    """A run in a thread, which a failing test does not wait for."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(bench.run, *steps, pattern="ultrawork", **request)
        try:
            yield future
        finally:
            if not future.done():
                with open_session(bench.project.root) as session:
                    swarm_cancel(session)
