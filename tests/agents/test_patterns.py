"""team and hive with real OpenCode workers, and a run whose workers are the host's own subagents."""

import json
import re

from tests.agents.test_runs import DONE, NO_FINDINGS, configure, plan_of, reply_in
from tests.support.clients import host
from tests.support.model_server import Call, Say, Write


def orchestrate(project, *args, code=0):
    return json.loads(project.swarm("orchestrate", *args, "--json", code=code).stdout)


def test_a_team_takes_an_epic_passes_on_mail_and_a_handoff_and_is_verified(model, project):
    configure(project, routes={"reviewer": "opencode"}, agent="opencode", gates=["true"])
    subtasks = [{"title": "Make one", "files": ["one"]}, {"title": "Make two", "dependencies": [0]}]
    epic = project.call("hive_create_epic", epic_title="Count", subtasks=subtasks)["epic"]["id"]
    handoff = Say(json.dumps({"status": "done", "rejected": ["roman numerals"]}))
    writes = Call("swarmmail_send", to=["lead"], subject="One is done", body="")
    project.call("swarmmail_init", agent_name="lead")
    model.on("Your subtask: Make one", Write("one", "1\n"), writes, handoff)
    model.on("Your subtask: Make two", Write("two", "2\n"), DONE)
    model.on("You are the verifier", NO_FINDINGS)

    done = orchestrate(project, "team", "--epic", epic)

    assert (done["verification"], done.get("warnings")) == ("verified", None)
    assert any("Make two" in ask.text and "rejected: roman numerals" in ask.text for ask in model.asks)
    assert project.call("swarmmail_inbox", agent_name="lead")["messages"][0]["from"] == f"{done['run']}.w1"
    assert "+2" in model.served[-1].text


def test_a_hive_worker_asks_and_goes_on_in_the_same_conversation(model, project, tmp_path):
    configure(project, agent="opencode", gates=["true"])
    (tmp_path / "plan.json").write_text(json.dumps(plan_of("one")))
    question = Say(json.dumps({"status": "blocked", "reason": "Digits or words?"}))
    model.on("Your subtask: Make one", Write("one.draft", "?\n"), question)
    model.on("Answer: words", Write("one.txt", "one\n"), DONE)

    waiting = orchestrate(project, "hive", "--plan", tmp_path / "plan.json", code=1)
    assert (waiting["status"], model.asks) == ("awaiting_approval", [])
    (blocked,) = orchestrate(project, "approve", code=1)["subtasks"]
    assert blocked["question"] == "Digits or words?"
    done = orchestrate(project, "answer", blocked["id"], "words")

    assert project.git("diff", "--name-only", "main", done["branch"]).split() == ["one.draft", "one.txt"]
    assert ("assistant", question.text) in model.served[-1].history


def test_the_hosts_own_subagent_does_a_subtask_through_the_tools_alone(model, project):
    configure(project, gates=["! grep -qs wrong one.txt"])
    project.swarm("setup", "opencode")

    def coordinator():
        run = reply_in((yield Call("swarm_run", plan=plan_of("one"), hosted=True)))
        spawned = reply_in((yield Call("swarm_spawn_subtask", bead_id=run["subtasks"][0]["id"])))
        yield Call("task", description="Work", prompt=spawned["prompt"], subagent_type="swarm-worker")
        summary = reply_in((yield Call("swarm_status")))
        yield Say(f"The run is {summary['status']}.")

    def own(tool, **arguments):
        def step(ask):
            name, cell = re.search(r"You are worker (\S+), doing subtask (\S+)\.", ask.text).groups()
            return Call(tool, agent_name=name, bead_id=cell, **arguments)

        return step

    complete = own("swarm_complete", summary="Wrote it")
    model.on("Coordinate a Hiveswarm run", coordinator)
    model.on(
        "Your subtask: Make one",
        *(own("swarm_progress"), Write("one.txt", "wrong\n"), complete),
        *(Write("one.txt", "right\n"), complete, Say("Done.")),
    )
    said = host(
        project, "opencode", "run", "--title", "Host", "--command", "orchestrate", "with", "subagents"
    )

    assert "The run is completed." in said
    assert any("gate_failed" in result for ask in model.asks for result in ask.results)
    assert (project.root / "one.txt").read_text() == "right\n"
    assert project.call("swarmmail_holds")["total"] == 0
