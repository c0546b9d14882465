"""Work that overlaps the gates. Files in $OUT fix the order, so an engine that waited would time out."""

import json
import socket
import sys
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest

from mail.tools import holds_of
from swarm.engine import dispatch, stragglers
from swarm.engine.merge_queue import judging, queue
from swarm.engine.outcomes import Outcomes
from swarm.judge import footprint, likely_failures, results, running
from swarm.model.gates import Footprint, Gate
from swarm.model.workflow import Build
from swarm.workspace.workspace import Workspace
from tests.support.project import SWARM
from tests.swarm.bench import answer, finding, report, states, step, until_file, verdicts, wait_until
from tests.swarm.drivers import latest

# Some gates wait for several turns of agents, which take long on a busy machine.
PATIENCE = "gate_timeout = 180"


@pytest.fixture(autouse=True)
def gates_give_up(bench):
    bench.config(PATIENCE)


@pytest.fixture
def slow_gates(monkeypatch):
    """Every gate counts as one that takes minutes, on a machine with room for four."""
    monkeypatch.setattr(footprint, "MIN_SHARED_SECONDS", 0)
    monkeypatch.setattr(footprint._Watcher, "room", lambda _: 4)


@pytest.fixture
def second_attempts(monkeypatch):
    monkeypatch.setattr(stragglers, "MIN_SLOW_SECONDS", 0)
    monkeypatch.setattr("swarm.model.workflow.Workflow.build", Build(second_attempts=True))


@pytest.fixture
def until_called(bench, monkeypatch):
    """Gives shell code that waits until the runner has called a function."""

    def watch(owner, name):
        function = getattr(owner, name)

        def noting(*arguments, **options):
            function(*arguments, **options)
            (bench.out / name).touch()

        monkeypatch.setattr(owner, name, noting)
        return until_file(name)

    return watch


def endings(session):
    return [[attempt.ending for attempt in task.attempts] for task in latest(session).subtasks.values()]


@pytest.mark.parametrize(
    ("workers", "config"), [(1, ""), (4, "[concurrency]\ndefault = 1")], ids=["one worker", "one agent"]
)
def test_a_free_place_is_kept_for_an_urgent_subtask_whose_dependency_is_joining_the_stack(
    bench, monkeypatch, workers, config
):
    monkeypatch.setattr(dispatch, "MAX_ARRIVAL_SECONDS", 600)
    bench.agent(f'touch $SWARM_TITLE; echo $SWARM_TITLE >> "$OUT/order"; {report()}', config)
    chain = [step(name, None, [name], [at - 1] * (at > 0)) for at, name in enumerate("abc")]
    done = bench.run(*chain, step("aside", None, ["aside"], estimated_complexity=1), workers=workers)
    assert (done["status"], bench.read("order").split()) == ("completed", ["a", "b", "c", "aside"])


def test_no_worker_is_kept_for_a_change_that_is_slow_to_join_the_stack(bench, monkeypatch):
    def stack_up(*arguments):
        wait_until((bench.out / "aside").exists)
        return judging.stack_up(*arguments)

    monkeypatch.setattr(dispatch, "MAX_ARRIVAL_SECONDS", 0.1)
    monkeypatch.setattr(queue, "stack_up", stack_up)
    aside = step("aside", 'touch aside "$OUT/aside"', ["aside"], estimated_complexity=1)
    done = bench.run(step("a", "touch a", ["a"]), step("b", "touch b", ["b"], [0]), aside, workers=1)
    assert states(done) == [("merged", 1)] * 3


def test_git_takes_its_turns_by_the_urgency_of_the_subtask(bench, monkeypatch):
    ranks, scanning = {}, Workspace.scanning

    def noting(workspace):
        ranks[workspace.cell] = workspace.rank
        return scanning(workspace)

    monkeypatch.setattr(Workspace, "scanning", noting)
    sizes = {"small": 1, "large": 5, "medium": 3}
    done = bench.run(
        *(step(each, f"touch {each}", [each], estimated_complexity=sizes[each]) for each in sizes)
    )
    assert [ranks[subtask["id"]] for subtask in done["subtasks"]] == [2, 0, 1]


def test_a_dependant_starts_on_work_that_is_still_being_judged_even_in_the_same_file(bench):
    gate = f"! test -e log || {until_file('second')}"
    first = step("a", "echo a >> log", ["log"])
    done = bench.run(first, step("b", 'echo b >> log; touch "$OUT/second"', ["log"], [0]), gates=[gate])
    assert (states(done), bench.show(done, "log")) == ([("merged", 1)] * 2, "a\nb")


def test_a_dependants_work_is_carried_onto_the_fix_and_is_not_done_again(bench, project):
    gate = f"! grep -q broken a || {{ {until_file('second')}; false; }}"
    first = step("a", "if [ $SWARM_ATTEMPT = 1 ]; then echo broken; else echo mended; fi > a", ["a"])
    done = bench.run(first, step("b", 'test -e a && touch b "$OUT/second"', ["b"], [0]), gates=[gate])
    assert states(done) == [("merged", 2), ("merged", 1)]
    history = project.git("rev-list", f"main..{done['branch']}").split()
    assert [project.git("show", f"{commit}:a") for commit in history] == ["mended"] * 2


def test_a_dependant_never_merges_without_its_dependency_and_is_not_blamed_for_it(bench, session):
    gate = f"! test -e a || {{ {until_file('b')}; {until_file('c')}; false; }}"
    dependants = step("b", 'touch b "$OUT/b"', ["b"], [0]), step("c", 'touch "$OUT/c"; false', ["c"], [0])
    done = bench.run(step("a", "touch a", ["a"]), *dependants, gates=[gate], attempts=1)
    assert [status for status, _ in states(done)] == ["failed", "pending", "pending"]
    assert (endings(session)[1], bench.files(done)) == (["outdated"], ["README.md"])


def test_a_worker_is_not_blamed_for_the_broken_work_under_its_dependency(bench, until_called):
    sent_back = until_called(Outcomes, "send_back")
    chain = step("a", "touch a", ["a"]), step("b", "touch b", ["b"], [0]), step("c", "false", ["c"], [1])
    done = bench.run(*chain, gates=[f"! test -e a || {{ {sent_back}; false; }}"], attempts=1)
    assert [status for status, _ in states(done)] == ["failed", "pending", "pending"]


def test_a_conflict_with_work_that_is_then_rejected_costs_no_attempt(bench, until_called):
    sent_back = until_called(Outcomes, "send_back")
    gate = f'! grep -q broken README.md || {{ touch "$OUT/judged"; {sent_back}; false; }}'
    second = step("b", f"{until_file('judged')}; echo fine > README.md")
    done = bench.run(step("a", "echo broken > README.md"), second, gates=[gate], attempts=1)
    assert ([status for status, _ in states(done)], bench.show(done, "README.md")) == (
        ["failed", "merged"],
        "fine",
    )


def test_a_rejected_change_does_not_merge_with_a_later_one_that_started_above_it(bench, project):
    project.commit({"list.py": "NAMES = ['old']\n", "NEWS": "old\n"})
    other = step("other", "echo other >> NEWS; sed -i \"s/]/, 'other']/\" list.py; touch other")
    adds = "test -e other && echo b >> NEWS && sed -i \"s/]/, 'b']/\" list.py"
    chain = step("a", f"{until_file('judged')}; touch a"), step("b", f'{adds}; touch "$OUT/b"', needs=[1])
    gate = f'! test -e other || {{ touch "$OUT/judged"; {until_file("b")}; false; }}'
    done = bench.run(other, *chain, gates=[f"{gate} && {sys.executable} list.py"], attempts=1)
    assert [status for status, _ in states(done)] == ["failed", "merged", "merged"]
    assert (bench.show(done, "NEWS"), bench.show(done, "list.py")) == ("old\nb", "NAMES = ['old', 'b']")
    assert "other" not in bench.files(done)


def test_a_worker_is_not_blamed_for_an_unrelated_change_in_its_folder(bench, until_called):
    sent_back = until_called(Outcomes, "send_back")
    chain = step("a", f"{until_file('judged')}; touch a"), step("b", "! test -e other && touch b", needs=[1])
    gate = f'! test -e other || {{ touch "$OUT/judged"; {sent_back}; false; }}'
    done = bench.run(step("other", "touch other"), *chain, gates=[gate], attempts=1)
    assert [status for status, _ in states(done)] == ["failed", "merged", "merged"]


def test_gates_run_on_two_places_of_the_queue_at_once(bench, slow_gates):
    gate = f"""if test -e b; then touch "$OUT/upper"
        elif test -e a; then touch "$OUT/lower"; {until_file("upper")}; fi"""
    done = bench.run(step("a", "touch a"), step("b", f"{until_file('lower')}; touch b"), gates=[gate])
    assert states(done) == [("merged", 1)] * 2
    assert "warnings" not in done


def test_changes_that_finish_while_the_gates_have_no_room_share_one_run(bench, project, monkeypatch):
    monkeypatch.setattr(footprint, "MIN_SHARED_SECONDS", 0)
    monkeypatch.setattr(footprint._Watcher, "room", lambda _: 2)
    project.commit({"tests/test.sh": "true\n"})
    # The first change edits a test, so it takes two runs, and with them all of the room.
    gate = f"""if test -e b; then test -e c || touch "$OUT/b-alone"
        elif test -e a; then touch "$OUT/$(wc -l < tests/test.sh)-lines"; {until_file("stacked")}; fi"""
    done = bench.run(
        step("a", "touch a; echo true >> tests/test.sh"),
        step("b", f"{until_file('1-lines')}; {until_file('2-lines')}; touch b"),
        step("c", "touch c", needs=[1]),
        step("d", 'touch d "$OUT/stacked"', needs=[2]),
        gates=[gate],
    )
    assert states(done) == [("merged", 1)] * 4
    assert not (bench.out / "b-alone").exists()


def test_a_failure_that_comes_from_running_together_blames_nobody(bench, slow_gates):
    gate = f"""mkdir "$OUT/database" || {{ touch "$OUT/clashed"; exit 1; }}
        if test -e a; then touch "$OUT/lower"; {until_file("clashed")}; fi; rmdir "$OUT/database" """
    done = bench.run(step("a", "touch a"), step("b", f"{until_file('lower')}; touch b"), gates=[gate])
    assert states(done) == [("merged", 1)] * 2
    assert "runs on one commit at a time, since it failed beside another run" in bench.story()
    assert "flaky_tests" not in done["evidence"]


# The first run on the change fails at once. Any later one waits until its worker is on a second attempt.
SEEN_ONCE = f"""if test -e a && ! test -e mended; then
    if mkdir "$OUT/seen"; then echo "a is wrong"; exit 1; fi; {until_file("retrying")}; THEN; fi"""
MENDS = 'touch a; if [ $SWARM_ATTEMPT = 2 ]; then echo "$SWARM_FEEDBACK" > mended; touch "$OUT/retrying"; fi'


def test_a_worker_starts_on_a_failure_while_it_is_being_confirmed(bench, slow_gates, project, session):
    gate = SEEN_ONCE.replace("THEN", 'echo "a is wrong"; exit 1')
    done = bench.run(step("a", MENDS, files=["a", "mended"]), gates=[gate])
    assert endings(session) == [["gate_failed", "merged"]]
    assert "a is wrong" in project.git("show", f"{done['branch']}:mended")
    assert "Attempt 1 at a failed" in bench.story()


def test_a_change_whose_failure_is_not_confirmed_merges_as_it_was(bench, slow_gates, project, session):
    done = bench.run(step("a", MENDS, files=["a", "mended"]), gates=[SEEN_ONCE.replace("THEN", "true")])
    assert endings(session) == [["merged"]]
    assert "mended" not in project.git("ls-tree", "--name-only", done["branch"])
    assert done["second_attempts"]["count"] == 1
    assert any("is flaky" in warning for warning in done["warnings"])


def test_a_gate_that_uses_a_fixed_port_is_seen_to(tmp_path, monkeypatch):
    monkeypatch.setattr(footprint, "FIRST_EPHEMERAL_PORT", 65_536)
    with closing(socket.create_server(("127.0.0.1", 0))) as database:
        port = database.getsockname()[1]
        client = (
            f"import socket, sys; held = socket.create_connection(('127.0.0.1', {port})); print(); input()"
        )
        with footprint.psutil.Popen(
            [sys.executable, "-uc", client], cwd=tmp_path, stdin=-1, stdout=-1
        ) as gate:
            gate.stdout.readline()
            watchers = [footprint._Watcher(tmp_path, own) for own in (range(0), range(port, port + 1))]
            for watcher in watchers:
                watcher.sample(60)
            gate.communicate(b"\n")
    assert [watcher.shared for watcher in watchers] == [f"port {port}", ""]
    assert watchers[0].room() >= 1


def test_a_gate_that_starts_containers_is_seen_to(tmp_path):
    (tmp_path / "docker").symlink_to("/bin/sh")
    with footprint.psutil.Popen(
        ["./docker", "-c", "echo; read _"], cwd=tmp_path, stdin=-1, stdout=-1
    ) as gate:
        gate.stdout.readline()
        (watcher := footprint._Watcher(tmp_path, range(0))).sample(60)
        gate.communicate(b"\n")
    assert watcher.shared == "containers"


def test_a_later_run_reuses_the_bases_pass_and_confirms_it_before_blaming(bench, project):
    gate = 'ls | tr -d "\\n" >> "$OUT/runs"; echo >> "$OUT/runs"; ! test -e "$OUT/down"'
    project.commit({"swarm.toml": f"gates = [{json.dumps(gate)}]\n"})
    for name in "ab":
        assert bench.run(step(name, f"touch {name}"))["verification"] == "verified"
    assert bench.read("runs").split().count("README.mdswarm.toml") == 1

    (bench.out / "down").touch()
    done = bench.run(step("c", "touch c"))
    assert (states(done), done["verification"]) == ([("merged", 1)], "unverified")
    assert "fails before any change" in done["warnings"][0]


def test_a_result_that_changes_nothing_does_not_rest_on_an_earlier_run(bench):
    gates = ['echo >> "$OUT/runs"']
    bench.agent(report("no_change", summary="It is there."), reviewer=verdicts(("met", "Seen.")))
    for runs in (1, 2):
        assert bench.run(step("a"), gates=gates)["status"] == "completed"
        assert bench.read("runs").count("\n") == runs


def test_reviewers_read_the_last_change_while_it_is_being_judged(bench, slow_gates):
    reviewer = f'touch "$OUT/read"; {verdicts(("met", "Seen."))}'
    bench.agent(f"{until_file('base')}; touch a", PATIENCE, reviewer=reviewer)
    gate = f'if test -e a; then {until_file("read")}; else touch "$OUT/base"; fi'
    assert bench.run(step("a"), gates=[gate])["verification"] == "verified"
    (prompt,) = bench.prompts("reviewer")
    assert "running on this commit now" in prompt


@pytest.mark.parametrize("has_dependant", [False, True])
def test_a_change_that_breaks_the_install_is_sent_back_though_an_agent_began_on_it(
    bench, slow_gates, has_dependant
):
    # The install in the gates' workspace fails only after that of the reviewer or the dependant has.
    wait = f'case $PWD in */0/tree/*) {until_file("failed")};; *) touch "$OUT/failed";; esac'
    setup = f"! grep -qs broken go.sum || {{ {wait}; false; }}"
    worker = f"""case $SWARM_TITLE$SWARM_ATTEMPT in
        a1) {until_file("base")}; echo broken > go.sum;; a2) : > go.sum;; *) touch b;; esac"""
    config = f"{PATIENCE}\n[worktree]\nsetup = {json.dumps(setup)}"
    bench.agent(worker, config, reviewer=verdicts(("met", "Seen.")))
    steps = [step("a", files=["go.sum"]), *[step("b", files=["b"], needs=[0])] * has_dependant]
    done = bench.run(*steps, gates=['touch "$OUT/base"'])
    assert (done["verification"], states(done)[0]) == ("verified", ("merged", 2))


def test_a_reading_of_a_commit_that_is_then_rejected_counts_for_nothing(bench, slow_gates, session):
    reviewer = f"""if grep -q broken a; then {finding("It is broken.")}; touch "$OUT/read"
        else {verdicts(("met", "Seen."))}; fi"""
    worker = "if [ $SWARM_ATTEMPT = 1 ]; then echo broken; else echo mended; fi > a"
    bench.agent(worker, PATIENCE, reviewer=reviewer)
    done = bench.run(step("a"), gates=[f"! grep -q broken a || {{ {until_file('read')}; false; }}"])
    assert (states(done), done["verification"]) == ([("merged", 2)], "verified")
    assert "findings" not in done
    assert "It is broken" not in bench.prompts("reviewer")[-1]


def test_a_change_that_comes_back_as_it_was_is_read_only_once(bench, slow_gates, monkeypatch):
    def answered(outcomes, attempt, original=Outcomes.answered):
        original(outcomes, attempt)
        (bench.out / "read").touch()

    monkeypatch.setattr(Outcomes, "answered", answered)
    worker = 'touch a; if [ $SWARM_ATTEMPT = 3 ]; then touch "$OUT/mended"; fi'
    bench.agent(worker, PATIENCE, reviewer=verdicts(("met", "Seen.")))
    # A retry that began on a suspicion would mend the gate while its failure is being confirmed.
    monkeypatch.setattr(Outcomes, "send_back_early", lambda *_: None)
    done = bench.run(step("a"), gates=[f'test ! -e a || {{ {until_file("read")}; test -e "$OUT/mended"; }}'])
    assert (states(done), done["verification"]) == ([("merged", 3)], "verified")
    assert len(bench.prompts("reviewer")) == 1


@pytest.mark.parametrize("second", ["good", "broken"])
def test_a_second_attempt_starts_beside_a_slow_one_and_the_first_that_passes_is_taken(
    bench, session, second_attempts, second
):
    worker = f"""if [ $SWARM_TITLE = quick ]; then touch quick
        elif mkdir "$OUT/first"; then {until_file("rejected")}; echo first > slow
        else echo {second} > slow; fi"""
    bench.agent(worker, reviewer=verdicts(("met", "Seen.")))
    gate = '! grep -q broken slow || { touch "$OUT/rejected"; false; }'
    done = bench.run(step("quick", files=["quick"]), step("slow", files=["slow"]), gates=[gate])
    assert (done["verification"], done["second_attempts"]["count"]) == ("verified", 1)
    expected = ("good", ["merged"]) if second == "good" else ("first", ["gate_failed", "merged"])
    assert (bench.show(done, "slow"), endings(session)[1]) == expected
    assert len(bench.prompts("worker")) == 3


def test_a_finished_second_attempt_keeps_its_name_while_it_may_be_needed(
    bench, session, second_attempts, until_called
):
    """Whoever had its name would lose their reservations when it is taken in."""
    worker = f"""case $SWARM_TITLE in
        slow) if mkdir "$OUT/first"; then {until_file("second")}; echo broken > slow
            else touch "$OUT/second"; {until_file("judged")}; echo good > slow; fi;;
        next) {until_called(stragglers, "spare_ended")}; touch next;;
        *) touch $SWARM_TITLE "$OUT/$SWARM_TITLE";; esac"""
    bench.agent(worker, PATIENCE, reviewer=verdicts(("met", "Seen.")))
    gate = f'! grep -q broken slow || {{ touch "$OUT/judged"; {until_file("last")}; false; }}'
    needs = {"slow": [], "quick": [], "next": [0], "last": [2]}
    done = bench.run(*(step(name, None, [name], needs[name]) for name in needs), gates=[gate], workers=2)
    slow, _, _, last = latest(session).subtasks.values()
    assert (done["verification"], bench.show(done, "slow")) == ("verified", "good")
    assert last.attempts[0].worker != slow.last.worker


def test_what_a_second_attempt_reserved_is_free_once_it_is_outrun(bench, session, second_attempts):
    worker = f"""if [ $SWARM_TITLE = quick ]; then touch quick
        elif mkdir "$OUT/first"; then {until_file("second")}; touch slow
        else touch "$OUT/second"; {until_file("judged")}
            {SWARM} mail reserve extra && touch "$OUT/reserved"; {until_file("never")}; fi"""
    bench.agent(worker, PATIENCE, reviewer=verdicts(("met", "Seen.")))
    gate = f'! test -e slow || {{ touch "$OUT/judged"; {until_file("reserved")}; }}'
    done = bench.run(step("quick", files=["quick"]), step("slow", files=["slow"]), gates=[gate])
    assert done["verification"] == "verified"
    assert not any(holds_of(session.store, each.worker) for each in latest(session).attempts)


def test_a_question_is_answered_while_the_gates_still_run_on_the_base(bench):
    config = f"{PATIENCE}\ngates = [{json.dumps(until_file('never'))}]"
    bench.agent("false", config, planner=answer(answer="Nothing is needed."))
    done = bench.run(task="Look")
    assert (done["status"], done["answer"], done["gates"][0]["green"]) == (
        "completed",
        "Nothing is needed.",
        None,
    )


def test_a_test_that_was_flaky_in_an_earlier_run_rejects_nothing_early(monkeypatch):
    def gate_run(status):
        return running.GateRun("gate", status == "passed", tests={"t": results.TestResult(status)})

    likely = likely_failures.LikelyFailures(
        SimpleNamespace(root=None),
        lambda request: [gate_run("failed" if request.commit == "b" else "passed")],
    )
    monkeypatch.setattr(likely, "_files", lambda *_: ("test_it.py",))
    gates = [Gate("gate", footprint=Footprint(seconds=600), once_flaky=known) for known in ([], ["t"])]
    assert [list(likely.find("a", "b", gate, gate_run("passed"))) for gate in gates] == [["t"], []]


def test_the_few_likely_tests_are_not_queued_behind_the_full_gates(bench, project, monkeypatch):
    monkeypatch.setattr(likely_failures, "MIN_GATE_SECONDS", 0)
    monkeypatch.setattr(running, "watching", lambda *_: nullcontext(Footprint(seconds=600)))
    monkeypatch.setattr(queue, "room_for", lambda *_: 2)
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
    project.commit({f"test_{name}.py": test for name in "abcde"} | {".gitignore": "__pycache__\n"})
    gate = f'echo >> "$OUT/runs"; {sys.executable} -m unittest'
    done = bench.run(step("a", "echo '# more' >> test_a.py; touch code.py"), gates=[gate])
    # The base, the change, and the old tests on the new code.
    assert (states(done), bench.read("runs").count("\n")) == ([("merged", 1)], 3)


@pytest.mark.parametrize(("code", "full_runs"), [("ONE = 2", 1), ("ONE = 1 # and more", 2)])
def test_the_tests_that_cover_a_change_may_reject_it_but_never_pass_it(
    bench, project, monkeypatch, code, full_runs
):
    monkeypatch.setattr(likely_failures, "MIN_GATE_SECONDS", 0)
    monkeypatch.setattr(running, "watching", lambda *_: nullcontext(Footprint(seconds=600)))
    test = "import os, unittest\n{}\nclass T(unittest.TestCase):\n    def test_it(self): {}\n".format
    others = {f"test_{name}.py": test("", "pass") for name in "abc"}
    others["test_slow.py"] = test("", "os.system('echo >> $OUT/full')")
    project.commit(others | {"numerals.py": "ONE = 1\n", ".gitignore": "__pycache__\n"})
    project.commit({"test_numerals.py": test("import numerals", "assert numerals.ONE == 1")})
    change = step("a", f"echo '{code}' > numerals.py")
    done = bench.run(change, gates=[f"{sys.executable} -m unittest"], attempts=1)
    assert bench.read("full").count("\n") == full_runs
    assert ("test_numerals.py::T::test_it" in done["subtasks"][0].get("error", "")) == (full_runs == 1)
