"""A worker that reserves a file which another subtask has changed gets the current content."""

import json

import pytest

from mail.reservations.queue import WaitQueue
from tests.agents.test_runs import DONE, configure, plan_of, run
from tests.support.model_server import Call, Shell
from tests.support.project import PATIENCE, SWARM, Project
from tests.swarm.bench import states, step, until_file, until_merged, wait_until
from tests.swarm.conftest import bench

__all__ = ["bench"]

STARTED = 'touch "$OUT/started"'
RESERVE = f'{SWARM} mail reserve shared --wait-seconds {PATIENCE} --json >"$OUT/reply"'


@pytest.fixture(autouse=True)
def shared(project):
    project.commit({"shared": "old\n", "gone": "x\n", "mine": "old\n"})


def first(more="true", *files):
    work = f"{until_file('started')}; echo first >shared; touch added; rm gone; {more}"
    return step("First", work, ["shared", "added", "gone", *files])


@pytest.mark.parametrize(
    "habit",
    ["true", "git add -A; git commit -qm Mine", "rm -rf .git", "git checkout -q -b elsewhere"],
)
def test_it_gets_merged_work_and_keeps_its_own(bench, project, habit):
    edit = f"echo second >mine; touch new; {habit}; {STARTED}; {RESERVE}; echo second >>shared"
    done = bench.run(first(), step("Second", f"{edit}; test -e added -a ! -e gone", ["mine", "new"]))
    assert states(done) == [("merged", 1), ("merged", 1)]
    assert (bench.show(done, "shared"), bench.show(done, "mine")) == ("first\nsecond", "second")
    assert project.git("show", "--name-only", "--format=", done["branch"]).split() == [
        "mine",
        "new",
        "shared",
    ]
    assert "in shared, added, gone." in json.loads(bench.read("reply"))["workspace"]


def test_a_worker_that_waits_in_line_gets_the_file_only_once_the_holder_has_merged(bench, session):
    second = step("Second", f"{RESERVE}; echo second >>shared", ["mine"])
    runner = bench.start("ultrawork", "--plan", bench.plan(first(), second), "--gate", "true")
    wait_until(lambda: WaitQueue(session.store).waiters)
    (bench.out / "started").touch()
    done = json.loads(runner.communicate()[0])
    assert states(done) == [("merged", 1), ("merged", 1)] and bench.show(done, "shared") == "first\nsecond"


def test_its_git_shows_only_its_own_changes_and_keeps_its_stash(bench):
    before = f"echo second >mine; git stash -q; touch new; {STARTED}"
    after = 'git stash pop -q; git status --porcelain >"$OUT/status"'
    done = bench.run(first(), step("Second", f"{before}; {RESERVE}; {after}", ["mine", "new"]))
    assert states(done) == [("merged", 1), ("merged", 1)]
    assert bench.read("status") == " M mine\nA  new\n"


def test_an_edit_made_before_reserving_conflicts_and_does_not_merge_with_markers(bench):
    careless = step("Second", f"echo second >shared; {STARTED}; {RESERVE}", ["mine"])
    done = bench.run(first(), careless, attempts=1)
    assert "Resolve the conflicts in shared." in bench.read("reply")
    assert "Conflict markers remain in shared" in done["subtasks"][1]["error"]


def test_a_file_that_nobody_changed_moves_nothing(bench):
    work = f'{STARTED}; {until_merged("added")}; {SWARM} mail reserve other --json >"$OUT/reply"'
    done = bench.run(first(), step("Second", f"{work}; test -e gone && touch other", ["mine"]))
    assert states(done) == [("merged", 1), ("merged", 1)] and "workspace" not in bench.read("reply")


def test_a_submodule_that_merged_work_moved_is_not_moved_back(bench, project, tmp_path):
    library = Project.create(tmp_path / "library")
    library.commit({"code": "1\n"})
    library.commit({"code": "2\n"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.root), "vendor")
    project.git("commit", "-qm", "Add a library")
    second = step("Second", f"{STARTED}; {RESERVE}; cp vendor/code mine", ["mine"])
    done = bench.run(first("git -C vendor checkout -q HEAD^", "vendor"), second)
    assert states(done) == [("merged", 1), ("merged", 1)] and bench.show(done, "mine") == "1"


def test_a_real_client_waits_for_the_file_and_edits_what_merged(
    patient_gateway, bench, model, project, tmp_path
):
    configure(project, agent="claude", gates=["true"])
    wait = Call("swarmmail_reserve", paths=["shared"], wait_seconds=PATIENCE)
    model.on("Make second", Shell(STARTED), wait, Shell("echo second >>shared"), DONE)
    plan = plan_of("second")
    plan["subtasks"].insert(0, first())
    done = run(project, tmp_path, plan)
    assert states(done) == [("merged", 1), ("merged", 1)] and bench.show(done, "shared") == "first\nsecond"
    assert "Read these again" in model.asks[-1].text
