"""What a run of subagents has in common with any other, and what the shared checkout adds."""

import pytest

from hive.errors import Refusal
from hive.tools import hive_close, hive_create, hive_release, hive_start
from mail.tools import swarmmail_release
from swarm import tools
from swarm.api.approval import approve
from tests.support.leaks import places_holding
from tests.swarm.bench import states, step
from tests.swarm.drivers import latest
from tests.swarm.test_hosted import spawn

PLAN = {"epic": {"title": "t"}, "subtasks": [step("a", files=["a"]), step("b", files=["b"])]}
SECRET = "quinceLantern"


@pytest.fixture
def cells(bench, session):
    bench.config("attempts = 2\ngates = ['! grep -r broken --include=[ab] .']")
    run = tools.swarm_run(session, PLAN, task="Keep the licence header", hosted=True)
    return [subtask["id"] for subtask in run["subtasks"]]


def test_it_keeps_to_its_own_task_and_cells_and_shows_what_was_done(cells, session, project):
    other = hive_create(session, "Of no run")["id"]
    assert tools.swarm_status(session)["next"].endswith(f"for each of: {', '.join(cells)}.")
    assert other not in str(tools.swarm_status(session))
    for cell, name in zip(cells, "ab", strict=True):
        spawned = tools.swarm_spawn_subtask(session, cell)
        assert "Keep the licence header" in spawned["prompt"]
        project.write({name: f"new {name}\n"})
        tools.swarm_complete(session.acting_as(spawned["agent_name"]), cell, "Done")
    done = tools.swarm_status(session)
    assert (done["status"], states(done)) == ("completed", [("merged", 1)] * 2)
    assert (done["cost_usd"], tools.swarm_runs(session)["runs"][0]["cost_usd"]) == (None, None)
    prompt = tools.swarm_review(session, cells[0])["prompt"]
    assert ("+new a" in prompt, "new b" in prompt) == (True, False)


def test_a_cancelled_run_takes_no_more_work(cells, session):
    worker = spawn(session, cells[0])
    tools.swarm_cancel(session)
    for call in (
        lambda: tools.swarm_progress(worker, cells[0]),
        lambda: tools.swarm_complete(worker, cells[0], "Done"),
        lambda: spawn(session, cells[1]),
    ):
        with pytest.raises(Refusal, match="was cancelled"):
            call()
    for cell in cells:
        hive_close(session, cell, "By hand")
    assert tools.swarm_status(session)["status"] == "cancelled"


def test_a_refused_subagent_is_still_at_work_and_cannot_give_itself_more_attempts(cells, session, project):
    worker = spawn(session, cells[0])
    project.write({"a": "broken\n"})
    with pytest.raises(Refusal, match="Fix this and call again"):
        tools.swarm_complete(worker, cells[0], "Done")
    assert tools.swarm_status(session)["next"].endswith(f"for each of: {cells[1]}.")
    for _ in range(2):
        hive_start(worker, cells[0])
        with pytest.raises(Refusal, match="out of attempts"):
            tools.swarm_complete(worker, cells[0], "Done")
    assert states(tools.swarm_status(session))[0] == ("failed", 2)

    hive_release(session, cells[0])
    worker = spawn(session, cells[0])
    project.write({"a": "mended\n"})
    assert tools.swarm_complete(worker, cells[0], "Done")["verification"] == "verified"


def test_edits_that_were_given_up_do_not_get_through_with_a_neighbours(cells, session, project):
    first = spawn(session, cells[0])
    project.write({"a": "broken\n"})
    hive_release(session, cells[0])
    swarmmail_release(first)
    second = spawn(session, cells[1])
    project.write({"b": "fine\n"})
    assert tools.swarm_complete(second, cells[1], "Done")["verification"] == "verified"
    with pytest.raises(Refusal, match="a:broken"):
        tools.swarm_complete(spawn(session, cells[0]), cells[0], "Done")


def test_resuming_does_not_stand_in_for_approval(bench, session):
    tools.swarm_run(session, PLAN | {"gates": ['touch "$OUT/ran"']}, hosted=True)
    assert tools.swarm_resume(session)["status"] == "awaiting_approval"
    assert not (bench.out / "ran").exists()
    approve(latest(session), "tester")
    assert tools.swarm_status(session)["status"] == "running"


def test_it_goes_on_with_other_gates_when_its_own_cannot_run(bench, session, project):
    project.commit({"Makefile": "test:\n\tfalse\n"})
    cell = tools.swarm_run(session, PLAN, hosted=True)["subtasks"][0]["id"]
    worker = spawn(session, cell)
    project.write({"a": ""})
    with pytest.raises(Refusal, match="make test"):
        tools.swarm_complete(worker, cell, "Done")
    assert tools.swarm_status(session)["status"] == "blocked"
    bench.config("gates = ['test -f README.md']")
    assert bench.command("resume")["gates"] == [{"command": "test -f README.md", "green": True}]
    assert tools.swarm_complete(worker, cell, "Done")["verification"] == "verified"


def test_a_file_with_a_secret_is_given_to_git_in_no_form(cells, session, project):
    project.commit({"settings": ""})
    project.commit({".gitignore": "settings\n"})
    project.write({"api/.env": f"HOST=ourhost\nDB_PASSWORD={SECRET}\n", "settings": SECRET})
    worker = spawn(session, cells[0])
    project.write({"a": SECRET})
    with pytest.raises(Refusal, match=r"in a \(DB_PASSWORD in api/\.env\)"):
        tools.swarm_complete(worker, cells[0], "Done")
    assert SECRET not in tools.swarm_review(session, cells[0])["prompt"]
    project.write({"a": "fine\n"})
    assert "warnings" not in tools.swarm_complete(worker, cells[0], "Done")
    session.store.flush()
    assert places_holding(SECRET, project) == places_holding("ourhost", project) == []
    assert ".env" not in project.git("rev-list", "--objects", "--all")


def test_a_review_of_the_project_leaves_out_a_file_with_a_secret(bench, session, project):
    bench.agent("false")
    project.write({".env": f"DB_PASSWORD={SECRET}\n", "a": "new\n"})
    review = tools.project_review(session)
    assert ".env holds a secret (DB_PASSWORD in .env), so it was left out." in review["warnings"]
    assert (review["files"], places_holding(SECRET, project)) == (1, [])
