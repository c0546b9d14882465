import pytest

from swarm.config import Config
from swarm.engine.merge_queue import Change, merge
from swarm.judge.judge import Judge
from swarm.judge.running import GateRun
from swarm.model.gates import Gate
from swarm.workspace.context import open_context
from tests.swarm.bench import states, step, until_file


@pytest.fixture
def queue(project, session):
    """Eight real commits, one file each, and a gate that fails on the given one's file."""
    head = project.git("rev-parse", "HEAD")
    changes = []
    for number in range(8):
        project.git("checkout", "-q", "--detach", head)
        changes.append(Change(str(number), project.commit({f"f{number}": ""}), "m"))

    def run(bad):
        tested = []

        def run_gates(request):
            tested.append(request.commit)
            return [GateRun("gate", f"\tf{bad}" not in project.git("ls-tree", request.commit), "output")]

        with open_context(session.store.repo, "r-test", Config()) as context:
            judge, gates = Judge(context, run_gates, head), [Gate("gate")]
            gates = judge.try_gates(head, gates)
            tested.clear()
            return merge(context, judge, head, changes, gates), tested

    return run


def test_waiting_changes_share_one_gate_run(queue):
    verdict, tested = queue(bad=None)
    assert (len(verdict.merged), len(tested)) == (8, 1)


def test_the_culprit_is_found_by_halving(queue):
    for bad in range(8):
        verdict, tested = queue(bad)
        assert list(verdict.merged) == [str(number) for number in range(bad)]
        assert verdict.rejection[:2] == (str(bad), "gate_failed")
        assert len(tested) <= 7


def test_one_failure_on_the_base_does_not_make_a_gate_red():
    answers = iter([False, True])
    (gate,) = Judge(None, lambda _: [GateRun("gate", next(answers))], "base").try_gates(
        "base", [Gate("gate")]
    )
    assert (gate.green, gate.flaky_tests) == (True, ["gate"])


def test_a_flaky_gate_is_not_blamed_on_the_worker(bench):
    done = bench.run(step("a", "touch a"), gates=['echo >> "$OUT/runs"; [ $(wc -l < "$OUT/runs") != 2 ]'])
    assert states(done) == [("merged", 1)]
    assert "is flaky" in done["warnings"][0]


def test_a_gate_whose_environment_breaks_stops_the_run_and_costs_no_attempt(bench):
    gate = '! test -e "$OUT/down" && touch "$OUT/tried"'
    done = bench.run(step("a", f'{until_file("tried")}; touch a "$OUT/down"'), gates=[gate])
    assert (done["status"], states(done)) == ("blocked", [("merging", 1)])
    (bench.out / "down").unlink()
    assert states(bench.resume()) == [("merged", 1)]


def test_a_workers_slot_is_free_while_its_gate_runs(bench):
    gate = f"! test -e a || {until_file('second')}"
    bench.config("gate_timeout = 20")
    done = bench.run(step("a", "touch a"), step("b", 'touch b "$OUT/second"'), gates=[gate], workers=1)
    assert states(done) == [("merged", 1)] * 2
    assert "warnings" not in done
