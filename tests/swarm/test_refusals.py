"""What cannot run gets one clear line, and leaves nothing behind."""

import shutil

import pytest

from tests.support.project import Project
from tests.swarm.bench import step


def refused(project, *args, **options):
    lines = project.swarm("orchestrate", *args, code=1, **options).stderr.splitlines()
    assert len(lines) == 1
    return lines[0]


def assert_untouched(project):
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert project.call("swarm_runs")["total"] == project.call("hive_query")["total"] == 0


def test_outside_a_repository(tmp_path):
    assert "git init" in refused(Project(tmp_path), "swarm", "task")


def test_with_no_agent_installed(project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    assert "npm install" in refused(project, "swarm", "task", env={"PATH": str(tmp_path / "bin")})
    assert_untouched(project)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"epic": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"epic": "e", "subtasks": [{"title": "a", "run": "true", "depends_on": [1]}]}', "depends_on"),
    ],
    ids=["cut off", "deep", "unknown key"],
)
def test_a_malformed_plan(project, tmp_path, text, said):
    (tmp_path / "plan.json").write_text(text)
    assert said in refused(project, "swarm", "--plan", tmp_path / "plan.json")
    assert_untouched(project)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gates = [", "not valid TOML"),
        ("wokers = 2", "Did you mean workers"),
        ("workers = 0", "1 to 64"),
        ('worktree.copy = ["/.env"]', "relative to"),
    ],
)
def test_a_malformed_config(bench, project, text, said):
    project.write({"swarm.toml": text})
    assert said in refused(project, "swarm", "--plan", bench.plan(step("a", "touch a")))
    assert_untouched(project)


def test_status_with_no_run(project):
    assert "no run yet" in refused(project, "status")
