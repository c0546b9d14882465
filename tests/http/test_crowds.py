"""More calls wait at once than the server looks after promptly, or has room for."""

import itertools
from concurrent.futures import ThreadPoolExecutor, as_completed
from types import SimpleNamespace

from mail import waiting
from tests.http import conftest
from tests.support.clock import PATIENT_SWARM
from tests.support.project import PATIENCE


def test_a_wait_past_the_limit_is_refused_and_other_calls_go_on(project, tmp_path, monkeypatch):
    *python, program = PATIENT_SWARM
    limited = f"import cli.http.server; cli.http.server.MAX_WAITING = 2{program}"
    monkeypatch.setattr(conftest, "PATIENT_SWARM", [*python, limited])
    with conftest.serving(project, tmp_path) as served, ThreadPoolExecutor(3) as pool:
        reader, writer = served.token("Reader"), served.token("Writer")
        served.call(reader, "swarmmail_inbox")
        calls = [
            pool.submit(served.call, reader, "swarmmail_wait", timeout_seconds=PATIENCE) for _ in range(3)
        ]
        ended = as_completed(calls)
        assert next(ended).result()["error"]["code"] == "too_many"
        served.call(writer, "swarmmail_send", to=["Reader"], subject="Go on", body="It is free.")
        assert [each.result()["total"] for each in ended] == [1, 1]
        assert served.call(reader, "swarmmail_wait", timeout_seconds=PATIENCE)["total"] == 1


def test_all_waits_together_look_no_more_often_as_they_grow_in_number(session, monkeypatch):
    def pause():
        """How long a wait sleeps between two looks."""
        next(wait), next(wait)
        return slept[-1]

    slept, ticks = [], itertools.count()
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: next(ticks), sleep=slept.append))
    monkeypatch.setattr(waiting, "_waits", set())
    wait, *others = (waiting.changes(session, waiting.MAX_SECONDS) for _ in range(10 * waiting.PROMPT_WAITS))
    for each in others:
        next(each)
    crowded = pause()
    for each in others:
        each.close()
    assert (crowded, pause()) == (10 * waiting.POLL_SECONDS, waiting.POLL_SECONDS)
