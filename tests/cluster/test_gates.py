"""The merge queue on several hosts."""

from tests.cluster.helpers import attempts
from tests.swarm.bench import states, step, until_file


def test_two_places_of_the_queue_are_judged_on_two_hosts_and_ending_one_stops_no_worker(
    bench, cluster, monkeypatch
):
    monkeypatch.setattr("swarm.engine.merge_queue.queue.room_for", lambda _, machines: machines)
    bench.config("gate_timeout = 180")
    # The run on both changes never ends by itself. It is stopped when the lower one fails.
    gate = f"""if test -e a -a -e b; then echo $HOST >> "$OUT/upper"; {until_file("never")}
        elif test -e a; then echo $HOST >> "$OUT/lower"; {until_file("upper")}; false
        elif test -e b; then touch "$OUT/over"; fi"""
    changes = step("a", "touch a"), step("b", f"{until_file('lower')}; touch b")
    # A host has two slots, so three bystanders and the worker of b leave no host without one of them.
    bystanders = [step(name, f"{until_file('over')}; touch {name}") for name in "cde"]
    done = bench.run(*changes, *bystanders, cluster=cluster.address, gates=[gate], attempts=1, workers=4)
    assert states(done) == [("failed", 1), *[("merged", 1)] * 4]
    assert {bench.read(name).split()[0] for name in ("lower", "upper")} == {"a", "b"}
    assert len(attempts(bench)) == 5
