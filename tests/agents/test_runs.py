"""Whole runs, with real clients as hosts and as workers."""

import json
import sys

import pytest
import tomlkit

from swarm.agents import turn as turn_module
from tests.support.clients import ACP, host, trust
from tests.support.clock import time_passes_only_while
from tests.support.model_server import PRICE, Call, Fail, Say, Shell, Silence, Write
from tests.support.project import Project
from tests.swarm.bench import Bench

DONE = Say('All done. {"status": "done", "summary": "Wrote it"}')
NO_FINDINGS = Say('{"findings": [], "criteria": [{"index": 0, "verdict": "met"}]}')
QUICK_REVIEWER = {"command": ["echo", NO_FINDINGS.text]}
TESTS = """import unittest
from add import add
from double import double

class Test(unittest.TestCase):
    def test_both(self):
        self.assertEqual(double(add(1, 2)), 6)
"""


def plan_of(*names, **more):
    subtasks = [{"title": f"Make {name}", "files": [f"{name}.*"], "category": name, **more} for name in names]
    return {"epic": {"title": "Arithmetic"}, "subtasks": subtasks}


def configure(project, agents=None, routes=None, **config):
    """Reviews are left to a script: each would cost another client's start."""
    config["agents"] = {"reviewer": QUICK_REVIEWER, **(agents or {})}
    config["models"] = {"reviewer": {"subscription": True}, "codex": PRICE}
    config["routes"] = {"reviewer": "reviewer", **(routes or {})}
    project.commit({"swarm.toml": tomlkit.dumps(config), ".gitignore": "__pycache__/\n"})


def run(project, tmp_path, plan, *options, code=0):
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    options = ("--plan", tmp_path / "plan.json", "--json", *options)
    return json.loads(project.swarm("orchestrate", "swarm", *options, code=code).stdout)


def reply_in(result):
    """Our JSON, out of whatever a client wraps it in."""
    return json.JSONDecoder().raw_decode(result[result.index("{") :])[0]


def script_the_host(model, plan):
    """Do as /orchestrate says, with one bad plan first."""

    def coordinator():
        assert reply_in((yield Call("swarm_decompose", task="Add arithmetic")))["prompt"]
        looped = plan_of("a", dependencies=[0])
        assert not reply_in((yield Call("swarm_validate_decomposition", response=json.dumps(looped))))[
            "valid"
        ]
        checked = reply_in((yield Call("swarm_validate_decomposition", response=f"Here: {json.dumps(plan)}")))
        summary = reply_in((yield Call("swarm_run", plan=checked["cell_tree"], pattern="swarm")))
        while summary["status"] == "running":
            summary = reply_in((yield Call("swarm_status", run=summary["run"], wait_seconds=50)))
        yield Say(f"The run is {summary['status']}.")

    model.on("Coordinate a Hiveswarm run", coordinator)


def test_orchestrate_in_opencode_ends_in_a_tested_branch_and_a_hive_that_clones(model, project, tmp_path):
    project.commit(
        {"test_all.py": TESTS, "add.py": "add = lambda a, b: 3\n", "double.py": "double = lambda a: 6\n"}
    )
    configure(project, agent="opencode", gates=[f"{sys.executable} -m unittest"])
    project.swarm("setup", "opencode")
    script_the_host(model, plan_of("add", "double"))
    sources = {"add": "def add(a, b):\n    return a + b\n", "double": "def double(a):\n    return 2 * a\n"}
    for name, other in (("add", "double"), ("double", "add")):
        # Each waits for the other, so the run can end only if they work at the same time.
        meet = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{other} ]; do sleep 0.1; done; echo met"
        model.on(
            f"Your subtask: Make {name}", Write(f"{name}.py", sources[name]), Shell(f"sh -c '{meet}'"), DONE
        )

    said = host(
        project,
        "opencode",
        "run",
        "--title",
        "Host",
        "--command",
        "orchestrate",
        "swarm",
        "Add",
        "arithmetic",
    )

    assert "The run is completed." in said and "swarm Add arithmetic" in model.asks[0].text
    assert sum(ask.results[-1].strip() == "met" for ask in model.asks if ask.results) == 2
    summary = project.call("swarm_status")
    assert summary["verification"] == "verified"
    merged = project.clone(tmp_path / "merged", "--branch", summary["branch"])
    host(merged, sys.executable, "-m", "unittest")
    assert merged.git("diff", "--name-only", "origin/main").split() == ["add.py", "double.py"]
    assert project.call("hive_show", id=summary["epic_id"])["status"] == "in_review"

    remote = Project.create(tmp_path / "remote", "--bare")
    project.git("push", "-q", str(remote.root), "main", "hive-state")
    cells = project.call("hive_query", status="in_review")
    assert (
        cells["total"] == 3
        and remote.clone(tmp_path / "fresh").call("hive_query", status="in_review") == cells
    )


@pytest.mark.parametrize(
    ("client", "argv"),
    [
        ("claude", ["-p", "/orchestrate swarm Add arithmetic"]),
        ("codex", ["exec", "$orchestrate swarm Add arithmetic"]),
    ],
)
def test_orchestrate_starts_a_run_whose_workers_are_the_hosts_own_client(model, project, home, client, argv):
    configure(project, gates=["test -f one.txt"])
    project.swarm("setup", client)
    project.git("add", ".")
    project.git("commit", "-qm", "Set up")  # so that workers meet our entries in their worktrees
    trust(home, project)
    script_the_host(model, plan_of("one"))
    model.on("Your subtask: Make one", Write("one.txt", "1\n"), DONE)

    assert "The run is completed." in host(project, client, *argv)
    summary = project.call("swarm_status")
    assert project.git("diff", "--name-only", "main", summary["branch"]) == "one.txt"


def test_one_run_mixes_four_agents(model, project, tmp_path):
    agents = {"opencode": "opencode", "claude": "claude", "codex": "codex", "acp": "acp:mock/m2"}
    configure(project, ACP["agents"], agents, gates=["true"])
    for name in agents:
        model.on(f"Your subtask: Make {name}", Write(f"{name}.txt", "x\n"), Call("swarmmail_inbox"), DONE)
    summary = run(project, tmp_path, plan_of(*agents))

    assert project.git("diff", "--name-only", "main", summary["branch"]).split() == sorted(
        f"{n}.txt" for n in agents
    )
    assert sum('"messages":[]' in ask.results[-1] for ask in model.asks if ask.results) == 4
    models = ["m1", "m2", "claude-sonnet-4-5", "gpt-5.5"]
    assert {ask.model for ask in model.asks if ask.tools} == set(models)
    paid = [ask for ask in model.served if ask.tools]
    assert summary["cost_usd"] == pytest.approx(model.cost() * len(paid) / len(model.served))


def test_a_run_fails_over_past_429_500_and_silence_and_reports_what_was_served(
    model, project, tmp_path, monkeypatch
):
    time_passes_only_while(monkeypatch, turn_module, lambda: model.unanswered)
    fallbacks = [f"opencode:mock/m{n}" for n in (1, 2, 3, 4)]
    configure(project, tiers={"fast": fallbacks}, response_seconds=10, gates=["test -f one.txt"])
    model.on("Make one", Write("one.txt", "1\n"), DONE)
    model.on("", Shell("true"), Fail(429, retry_after=3600), model="m1")
    model.on("", Fail(500), model="m2")
    model.on("", Silence(), model="m3")
    summary = Bench(project, tmp_path).run(*plan_of("one")["subtasks"])

    assert [(each["status"], each["attempts"]) for each in summary["subtasks"]] == [("merged", 1)]
    # Left alone, OpenCode asks six times, or waits for the hour.
    assert [ask.model for ask in model.asks] == ["m1", "m1", "m2", "m2", "m3", "m4", "m4"]
    assert (summary["cost_usd"], summary["tokens"]) == (pytest.approx(model.cost()), model.tokens())
    assert "unpriced_turns" not in summary


def test_a_worker_that_spends_for_ever_stops_at_the_cap_and_the_run_resumes(model, project, tmp_path):
    configure(project, agent="claude", gates=["true"])
    model.on("Make one", Shell("true"))
    stopped = run(project, tmp_path, plan_of("one"), "--budget", "0.01", code=1)
    assert (stopped["status"], stopped["cost_usd"]) == ("over_budget", pytest.approx(model.cost()))
    assert len(model.served) == 3  # the first that passes the cap

    model.on("Make one", Write("one.txt", "1\n"), DONE)
    done = json.loads(project.swarm("orchestrate", "resume", "--budget", "1", "--json").stdout)
    assert (done["status"], done["cost_usd"]) == ("completed", pytest.approx(model.cost()))


def test_what_a_continued_turn_spent_before_a_provider_fault_is_counted_once(model, project, tmp_path):
    configure(project, agent="claude", gates=["test ! -e one.bad"])
    model.on("Make one", Write("one.bad", "1\n"), DONE)

    def down_for_one_turn(ask):
        return DONE if sum("Your last turn" in text for _, text in ask.history) > 1 else Fail(429)

    model.on("Your last turn", Shell("mv one.bad one.txt"), down_for_one_turn)
    summary = run(project, tmp_path, plan_of("one"))
    assert [(each["status"], each["attempts"]) for each in summary["subtasks"]] == [("merged", 2)]
    assert (summary["cost_usd"], summary["tokens"]) == (pytest.approx(model.cost()), model.tokens())
