import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from swarm.config import Config
from swarm.engine.merge_queue.judging import Judging, QueuedChange, stack_up
from swarm.judge.judge import Judge
from swarm.judge.running import GateRun, Stopped, run_gates
from swarm.judge.slots import MAX_SLOTS, GateSlots
from swarm.model.gates import Gate
from swarm.workspace.context import open_context
from swarm.workspace.merging import merge_change
from swarm.workspace.resolving import lock_files
from swarm.workspace.workspace import Workspace, gate_workspace
from tests.swarm.bench import states, step, until_file


@pytest.fixture
def context(session):
    with open_context(session.store.repo, "r-test", Config()) as context:
        yield context


@pytest.fixture
def queue(project, context):
    """Eight real commits of one file each. The gate says what `complaint` has against a commit's files."""
    head = project.git("rev-parse", "HEAD")
    changes = []
    for number in range(8):
        project.git("checkout", "-q", "--detach", head)
        changes.append(QueuedChange(number, project.commit({f"f{number}": ""}), "m"))
    placed = stack_up(context, head, changes, threading.Event())
    changes = [change._replace(position=each.position) for change, each in zip(changes, placed, strict=True)]

    def files_of(commit):
        return {
            int(name[1]) for name in project.git("ls-tree", "--name-only", commit).split() if name[0] == "f"
        }

    def run(complaint, room=1, on_suspicion=lambda *_: None):
        tested = []

        def check(_, request):
            tested.append(request.commit)
            said = complaint(files_of(request.commit))
            return [GateRun("gate", not said, said or "")]

        with closing(GateSlots(check, threading.Event())) as slots:
            judge, slots.room = Judge(context, slots, head), room
            gates = judge.try_gates(head, [Gate("gate")])
            judging = Judging(context, judge, slots, gates, on_suspicion=on_suspicion)
            tested.clear()
            verdicts = [judging.verdict(changes, may_blame=True)]
            if verdicts[0].suspects:
                verdicts += judging.find_culprits(verdicts[0], [])
        assert all(each.merged[-1].position.commit in tested for each in verdicts if each.merged)
        merged = [change.attempt for each in verdicts for change in each.merged]
        return merged, [each.rejection.attempt for each in verdicts if each.rejection], len(tested)

    return run


def against(*bad):
    return lambda files: "\n".join(f"{each} is broken" for each in bad if each in files)


def test_waiting_changes_share_one_gate_run(queue):
    assert queue(against()) == (list(range(8)), [], 1)


def test_the_culprit_is_found_by_halving(queue):
    for bad in range(8):
        merged, rejected, runs = queue(against(bad))
        assert (merged, rejected) == (list(range(bad)), [bad])
        assert runs <= 5


def test_with_room_each_change_is_tried_by_itself_and_all_culprits_are_found_at_once(queue):
    assert queue(against(2, 6), room=8) == ([], [2, 6], 9)


def test_a_failure_that_no_lone_run_has_shown_is_confirmed_alone(queue):
    assert queue(lambda files: "(exit code 1)" * (2 in files), room=8) == ([], [2], 10)


@pytest.mark.parametrize(
    ("said", "suspected"), [("./f5:3: wrong", [5, 2]), ("f2 and f5 are wrong", [2]), ("f55 is wrong", [2])]
)
def test_the_one_change_that_a_failure_names_is_suspected_before_the_search(queue, said, suspected):
    told = []
    _, rejected, _ = queue(lambda files: said * (2 in files), on_suspicion=lambda at, _: told.append(at))
    assert (told, rejected) == (suspected, [2])


def test_only_green_commits_merge_and_only_a_change_that_breaks_one_is_blamed(queue):
    chance = random.Random(18)
    for _ in range(12):
        clashes = [
            set(chance.sample(range(8), chance.choice([1, 2, 2]))) for _ in range(chance.randint(1, 2))
        ]
        merged, rejected, _ = queue(
            lambda files, clashes=clashes: "broken" * any(each <= files for each in clashes),
            room=chance.choice([1, 2, 3, 8]),
        )
        assert merged == list(range(len(merged)))
        assert not any(each <= set(merged) for each in clashes)
        assert rejected
        assert all(any(each <= {*merged, blamed} for each in clashes) for blamed in rejected)


def test_a_changed_expectation_among_others_is_not_confirmed_until_its_change_is_known(project, context):
    head = project.commit({"answer": "1\n", "tests/test.sh": "grep 1 answer\n"})
    works = [
        project.commit({"tests/test.sh": "# A comment.\ngrep 1 answer\n"}),
        project.commit({"answer": "2\n", "tests/test.sh": "# A comment.\ngrep 2 answer\n"}),
        project.commit({"other": ""}),
    ]
    changes = [QueuedChange(number, work, "m") for number, work in enumerate(works)]
    placed = stack_up(context, head, changes, threading.Event())
    changes = [change._replace(position=each.position) for change, each in zip(changes, placed, strict=True)]
    requests = []

    def check(stop, request):
        requests.append(request)
        return run_gates(context, stop, request)

    with closing(GateSlots(check, threading.Event())) as slots:
        judge = Judge(context, slots, head)
        judging = Judging(context, judge, slots, judge.try_gates(head, [Gate("sh tests/test.sh")]))
        position = changes[1].position  # It runs as it is, with the tests before it, and with the base's.
        assert len(judge.first_requests(position.on, position.commit, judging.gates, ())) == 3
        together = judging.verdict(changes, may_blame=True)
        assert (together.suspects, [each.may_share for each in requests[1:]]) == (changes, [True, True])
        first, second = judging.find_culprits(together, [])
    assert (first.merged, second.rejection[:2]) == (changes[:1], (1, "changed_tests"))


def test_writing_a_lock_file_leaves_the_workspace_of_every_gate_alone(context, project):
    head, stop = project.git("rev-parse", "HEAD"), threading.Event()
    gates = [Workspace(context, gate_workspace(slot)) for slot in range(MAX_SLOTS)]
    for workspace in gates:
        (workspace.path / "judged").touch()
    assert lock_files._written_by(context, ["sh", "-c", "echo new > lock"], "lock", head, stop) == "new\n"
    assert all((workspace.path / "judged").exists() for workspace in gates)


def test_a_lock_file_that_a_stop_left_unwritten_is_no_conflict(context, project, monkeypatch):
    head, stop = project.commit({"package-lock.json": "base\n"}), threading.Event()
    tip = project.commit({"package-lock.json": "ours\n"})
    project.git("checkout", "-q", "--detach", head)
    change = QueuedChange(1, project.commit({"package-lock.json": "theirs\n"}), "m")
    monkeypatch.setattr(lock_files, "relock_command", lambda *_: ["sleep", "600"])
    stop.set()
    with pytest.raises(Stopped):
        next(stack_up(context, tip, [change], stop))


def test_one_failure_on_the_base_does_not_make_a_gate_red(context):
    answers = iter([False, True])
    (gate,) = Judge(context, lambda _: [GateRun("gate", next(answers))], "HEAD").try_gates(
        "HEAD", [Gate("gate")]
    )
    assert (gate.green, gate.flaky_tests) == (True, ["gate"])


def test_a_draft_and_the_queue_share_one_run_of_the_gates_on_the_base(context, monkeypatch):
    requests, both_have_looked = [], threading.Barrier(2)
    judge = Judge(context, lambda request: requests.append(request) or [GateRun("gate", True)], "HEAD")
    look, lookers = judge.known.on, set()

    def look_together(commit):
        found = look(commit)
        if threading.get_ident() not in lookers:
            lookers.add(threading.get_ident())
            both_have_looked.wait(60)
        return found

    monkeypatch.setattr(judge.known, "on", look_together)
    with ThreadPoolExecutor(2) as threads:
        tried = list(threads.map(lambda _: judge.try_gates("HEAD", [Gate("gate")]), range(2)))
    assert ([gate.green for (gate,) in tried], len(requests)) == ([True, True], 1)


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
    bench.config("gate_timeout = 180")
    done = bench.run(step("a", "touch a"), step("b", 'touch b "$OUT/second"'), gates=[gate], workers=1)
    assert states(done) == [("merged", 1)] * 2
    assert "warnings" not in done


def test_stacking_reads_no_old_history(project, context, monkeypatch):
    with monkeypatch.context() as long_ago:
        history = []
        for day in range(10, 25):
            long_ago.setenv("GIT_COMMITTER_DATE", f"2020-01-{day}T00:00:00Z")
            project.commit({"old": str(day)})
            history.append(project.git("rev-parse", "HEAD"))
    base = history[-1]
    project.commit({"ours": "1"})
    tip = project.git("rev-parse", "HEAD")
    project.git("checkout", "-q", base)
    project.commit({"theirs": "1"})
    (context.common_dir / "objects" / history[0][:2] / history[0][2:]).unlink()  # reading it would now fail

    merged = merge_change(context, tip, project.git("rev-parse", "HEAD"))
    assert {"ours", "theirs"} <= set(project.git("ls-tree", "--name-only", merged.tree).split())


def test_a_commit_for_the_gates_is_not_dated_before_the_history_under_it(project, context):
    """Git would read all that is newer, to send it to a host."""
    head = project.git("rev-parse", "HEAD")
    commit = Judge(context, None, head)._commit_with(head, frozenset({("old_test.py", b"")}))
    own, parents = map(int, project.git("log", "-2", "--format=%ct", commit).split())
    assert own >= parents
