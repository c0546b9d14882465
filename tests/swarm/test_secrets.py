"""Careless workers in real runs. Every secret here is made up."""

import os
import sys

import pytest

from hive.errors import Refusal
from swarm import tools
from swarm.workspace.places import log_folder, user_state
from tests.support.leaks import places_holding
from tests.support.programs import need
from tests.support.project import SWARM, Project
from tests.swarm.bench import states, step, until_file, wait_until

VALUE = "quinceLantern"


@pytest.fixture(autouse=True)
def env_file(project):
    project.commit({".gitignore": ".env*\n!.env.example\nCLAUDE.local.md\n*.pem\n", "api/app.py": ""})
    project.write({"api/.env": f"PORT=3000\nDB_PASSWORD={VALUE}\n"})


def test_local_files_reach_a_worker_and_no_commit(bench, project):
    local = ["CLAUDE.local.md", "api/.env", "dev.pem"]
    project.write(
        {".worktreeinclude": "*.pem\n", "dev.pem": "", "CLAUDE.local.md": "", ".env.production": ""}
    )
    look = f"ls -d {' '.join(local)} .env.production > seen; : > .gitignore; git add -A"
    done = bench.run(step("Look", look, ["seen", ".gitignore"]))
    assert sorted(bench.show(done, "seen").split()) == local
    assert bench.files(done) == [".gitignore", "README.md", "api/app.py", "seen"]


def test_a_value_of_a_copied_settings_file_does_not_merge(bench, project):
    project.commit({".gitignore": ".env\nlocal.json\n", ".worktreeinclude": "local.json\n"})
    project.write({"local.json": '{"password": "plumTreeHarbour"}'})
    done = bench.run(step("Copy", "tee example.json < local.json"), attempts=1)
    assert "password in local.json" in done["subtasks"][0]["error"]
    assert places_holding("plumTreeHarbour", project, bench.out) == []


def test_what_workers_reviewers_and_gates_print_is_masked(bench, project, tmp_path, monkeypatch):
    monkeypatch.setenv("SWARM", SWARM)
    monkeypatch.setenv("MAIL_TOKEN", "plumTreeHarbour")
    remote = Project.create(tmp_path / "remote", "--bare")
    project.git("remote", "add", "origin", str(remote.root))
    worker = """said="$(cat api/.env) $MAIL_TOKEN"; echo "$said" >&2
        $SWARM mail send user Config "$said"
        $SWARM memory store "$said"; echo "$SWARM_ATTEMPT" > a; echo "Used $said" """
    bench.agent(
        worker, "gates = ['cat api/.env; ! grep 1 a']", reviewer="""cat api/.env; echo '{"findings": []}'"""
    )
    printed = project.swarm("orchestrate", "team", "--plan", bench.plan(step("a", files=["a"])), "--land")
    project.swarm("harvest-context", "session")
    project.swarm("hive", "sync")
    project.swarm("report", "--html", bench.out / "report.html")

    assert "DB_PASSWORD=[redacted]" in bench.prompts("worker")[1]
    assert "DB_PASSWORD=[redacted] [redacted]" in project.git("log", "main")
    assert "[redacted]" in remote.git("grep", "DB_PASSWORD", "hive-state")
    for listing in (["mail", "read", 1], ["memory", "list"]):
        assert "[redacted]" in project.swarm(*listing).stdout
    for value in (VALUE, "plumTreeHarbour"):
        assert places_holding(value, project, bench.out) == []
        assert value not in printed.stdout + printed.stderr


def test_a_change_that_adds_a_secret_is_sent_back_with_its_work_masked(bench, project):
    bench.agent(
        "says 'DB_PASSWORD in api/.env' && echo DB_PASSWORD= > .env.example || cp api/.env .env.example"
    )
    done = bench.run(step("Add an example", files=[".env.example"]))
    assert states(done) == [("merged", 2)] and bench.show(done, ".env.example") == "DB_PASSWORD="
    assert places_holding(VALUE, project) == []


@pytest.mark.parametrize(
    "careless",
    [
        "git add -f api/.env; git commit -qm wip",
        "cp api/.env copy; git add copy; git commit -qm wip; git rm -q copy",
        'git commit -q --allow-empty -m "$(cat api/.env)"',
        "cp api/.env copy; git add copy; git stash -q",
        "cp api/.env copy",
        'touch "$(tail -1 api/.env)"',
        "git init -q app; cp api/.env app/settings",
    ],
)
def test_the_saved_work_of_a_failed_attempt_holds_no_secret(careless, bench, project):
    done = bench.run(step("Scaffold", f"{careless}; echo kept > kept; exit 1"), attempts=1)
    assert project.git("show", f"{done['subtasks'][0]['saved']}:kept") == "kept"
    assert places_holding(VALUE, project, *user_state().glob("workspaces/*/[0-9]*")) == []


def test_work_that_was_masked_does_not_merge_as_it_is(bench):
    bench.agent('[ "$SWARM_ATTEMPT" = 2 ] || cp api/.env settings')
    done = bench.run(step("Configure", files=["settings"]), attempts=2)
    assert states(done) == [("failed", 2)]
    assert "[secret removed] stands for a secret in settings" in done["subtasks"][0]["error"]


def test_a_secret_in_a_file_of_git_lfs_stays_behind(bench, project):
    need("git-lfs")
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.db filter=lfs -text\n"})
    done = bench.run(step("Seed", "cp api/.env seed.db", ["seed.db"]), attempts=1)
    assert "seed.db (DB_PASSWORD in api/.env)" in done["subtasks"][0]["error"]
    assert places_holding(VALUE, project) == []


def test_a_key_that_is_added_during_a_run_is_masked(bench, project):
    steps = (
        step("Wait", f'touch "$OUT/started" a; {until_file("added")}'),
        step("Print", "cat api/.env; false", needs=[0]),
    )
    runner = bench.start("swarm", "--plan", bench.plan(*steps), "--attempts", 1)
    wait_until((bench.out / "started").exists)
    project.write({"api/.env": "API_KEY=plumTreeHarbour\n"})
    (bench.out / "added").touch()
    assert "API_KEY=[redacted]" in runner.communicate()[0]
    assert places_holding("plumTreeHarbour", project) == []


def test_a_value_that_the_project_has_committed_may_be_used(bench, project):
    project.commit({"compose.yml": f"password: {VALUE}\n"})
    done = bench.run(step("Add an example", "cp api/.env .env.example", [".env.example"]))
    assert VALUE in bench.show(done, ".env.example")


def test_what_looks_like_a_credential_waits_for_a_person(bench):
    done = bench.run(step("Add a client", "printf 'AKIA%s' Q3EGRZ7XWN5TB2LM > a.py", ["a.py"]))
    assert done["status"] == "awaiting_approval"
    assert "adds what looks like an AWS key to a.py" in done["subtasks"][0]["question"]


def test_a_subagent_cannot_complete_with_a_secret(bench, project, session):
    bench.config("gates = ['cat api/.env']")
    plan = {"epic": {"title": "t"}, "subtasks": [step("a", files=["a"])]}
    cell = tools.swarm_run(session, plan, hosted=True)["subtasks"][0]["id"]
    worker = session.acting_as(tools.swarm_spawn_subtask(session, cell)["agent_name"])
    project.write({"a": VALUE})
    with pytest.raises(Refusal, match=r"DB_PASSWORD in api/\.env"):
        tools.swarm_complete(worker, cell, "Wrote a")
    project.write({"a": "fine"})
    tools.swarm_complete(worker, cell, f"Logged in with {VALUE}")
    session.store.flush()
    assert places_holding(VALUE, project) == []


def test_the_name_and_message_of_a_failed_test_are_masked(bench, project):
    test = "import pytest\n@pytest.mark.parametrize('line', open('api/.env').read().split())\n"
    project.commit(
        {"test_a.py": f"{test}def test_a(line):\n    assert not open('a').read(), line\n", "a": ""}
    )
    done = bench.run(step("Break", "echo a > a", ["a"]), attempts=1, gates=[f"{sys.executable} -m pytest -q"])
    assert "DB_PASSWORD=[redacted]" in done["subtasks"][0]["error"]
    assert places_holding(VALUE, project) == []


def test_logs_are_private(bench, session):
    usual = os.umask(0o022)
    try:
        bench.agent("echo a > a", "gates = ['true']")
        done = bench.run(step("a", files=["a"]), pattern="team")
    finally:
        os.umask(usual)
    logs = log_folder(session.store.repo, done["run"])
    paths = [session.store.path, logs.parent.parent, logs.parent, logs, *logs.rglob("*")]
    assert logs / "turn-1.md" in paths
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
