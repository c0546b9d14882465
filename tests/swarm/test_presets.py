"""Presets and skills."""

import pytest

from hive.errors import Refusal
from hive.repo import Repo
from swarm.tools import skills_list
from swarm.workflows.catalog import workflow_files
from tests.swarm.bench import states, step


def test_ralph_repeats_until_the_gates_pass_with_no_planner(bench):
    bench.agent("echo x >> count")
    done = bench.run(pattern="ralph", task="Count to four", gates=["[ $(wc -l < count) = 4 ]"])
    assert (done["verification"], len(bench.prompts("worker")), bench.prompts("planner")) == (
        "verified",
        4,
        [],
    )


def test_tdd_wants_a_test_that_fails_without_the_code(bench, project):
    project.commit({"tests/first.sh": "true\n"})
    work = """touch code; case $SWARM_ATTEMPT in
        2) echo true > tests/new.sh;;
        3) echo test -e code > tests/new.sh;; esac"""
    done = bench.run(step("a", work), pattern="tdd", gates=["for t in tests/*; do sh $t || exit; done"])
    assert states(done) == [("merged", 3)]
    assert "It has no test" in bench.story()
    assert "pass without the rest" in bench.story()


def test_a_pipeline_stops_at_the_first_gate_that_fails(bench):
    gates = ["! test -e bad", 'ls >> "$OUT/second"']
    assert (
        bench.run(step("a", "touch bad"), pattern="pipeline", gates=gates, attempts=1)["status"] == "failed"
    )
    assert "bad" not in bench.read("second")


def test_a_project_adds_a_preset_as_a_file(bench, project):
    project.write({".swarm/presets/Careful.toml": 'extends = "hive"\nattempts = 1\n'})
    assert (
        bench.command("careful", "--plan", bench.plan(step("a", "false")), code=1)["status"]
        == "awaiting_approval"
    )
    assert states(bench.command("approve", code=1)) == [("failed", 1)]

    project.write({".swarm/presets/Careful.toml": "atempts = 1\n"})
    with pytest.raises(Refusal, match="Did you mean attempts"):
        bench.run(step("a", "true"), pattern="careful")

    project.write({".swarm/presets/a;b.toml": ""})
    assert workflow_files(Repo.find(project.root)).keys() - workflow_files(None).keys() == {"careful"}


def test_named_skills_and_project_instructions_go_into_the_packet(bench, project, session):
    skill = "\ufeff---\r\ndescription: >\r\n  Write\r\n  migrations\r\n---\r\nNever drop a column.\r\n"
    project.write({".claude/skills/sql/SKILL.md": skill, ".swarm/worker.md": "Use tabs."})
    assert skills_list(session)["skills"][0]["description"] == "Write migrations"
    with pytest.raises(Refusal, match="Did you mean sql"):
        bench.run(step("a", "true", skills=["sqll"]))

    bench.agent("touch a")
    bench.run(step("a", skills=["SQL"]))
    assert "Never drop a column." in bench.prompts("worker")[0]
    assert "Use tabs." in bench.prompts("worker")[0]
