"""Clients that take a schema get the one for the role's answer, and lose no work over it."""

import json
import shutil

import pytest

from tests.agents.test_runs import configure, plan_of
from tests.support.model_server import Call, Fail, Say, Shell, Write

SCHEMA = {
    "type": "object",
    "properties": {"status": {"type": "string", "enum": ["done"]}, "reason": {"type": "string"}},
    "required": ["status"],
}
DONE = Say('{"status": "done"}')


def schema_in(body):
    tools = [tool["input_schema"] for tool in body["tools"] if tool.get("name") == "StructuredOutput"]
    return tools[0] if tools else body.get("text", {}).get("format", {}).get("schema")


def assert_done(model, project, reply):
    assert (reply.ending, reply.text) == ("finished", DONE.text), reply.detail
    assert (project.root / "a").exists() and reply.usage.tokens == model.tokens()


def test_claude_answers_through_its_tool(model, project, turn):
    model.on("Job", Write("a", "x\n"), Call("StructuredOutput", status="done"))
    assert_done(model, project, turn("claude", "Job", schema=SCHEMA))
    assert list(map(schema_in, model.bodies)) == [SCHEMA, SCHEMA]


def test_codex_gets_the_strict_form_and_its_nulls_are_left_out(model, project, turn):
    model.on("Job", Write("a", "x\n"), Say('{"status":"done","reason":null}'))
    assert_done(model, project, turn("codex", "Job", schema=SCHEMA))
    strict = schema_in(model.bodies[-1])
    assert (strict["required"], strict["additionalProperties"]) == (["status", "reason"], False)
    assert strict["properties"]["reason"] == {"anyOf": [{"type": "string"}, {"type": "null"}]}


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_provider_that_refuses_schemas_is_asked_without(model, project, turn, client):
    def refusing(ask):
        return (
            Fail(400, message="Unsupported parameter") if schema_in(model.bodies[-1]) else Write("a", "x\n")
        )

    model.on("Job", refusing, DONE)
    assert_done(model, project, turn(client, "Job", schema=SCHEMA))


def test_a_client_too_old_for_the_option_is_started_without(model, project, turn, tmp_path):
    old = tmp_path / "old.sh"
    refuse = "echo \"error: unknown option '--json-schema'\" >&2; exit 1"
    old.write_text(f'case "$*" in *--json-schema*) {refuse};; esac; exec {shutil.which("claude")} "$@"')
    config = {"agents": {"old": {"protocol": "claude", "command": ["sh", str(old)]}}}
    model.on("Job", Write("a", "x\n"), DONE)
    assert_done(model, project, turn("old", "Job", config=config, schema=SCHEMA))


def test_a_model_that_cannot_meet_the_schema_keeps_its_work_and_answers_in_text(model, project, turn):
    model.on("Job", Write("a", "x\n"), Call("StructuredOutput", status="finished"))
    model.on("No format is enforced", DONE)
    assert_done(model, project, turn("claude", "Job", schema=SCHEMA))
    assert "Job" in model.asks[-1].text


def test_a_worker_that_a_schema_kept_from_its_tools_goes_on_without(model, project, turn):
    model.on("Job", DONE)
    model.on("No format is enforced", Write("a", "x\n"), DONE)
    assert_done(model, project, turn("codex", "Job", schema=SCHEMA))
    assert [bool(schema_in(body)) for body in model.bodies] == [True, False, False]


def test_an_outage_is_not_taken_for_a_refusal(model, turn):
    model.on("", Fail(429))
    assert (turn("codex", "Job", schema=SCHEMA).ending, len(model.asks)) == ("provider_fault", 1)


@pytest.mark.parametrize(("client", "look"), [("claude", Call("Glob", pattern="*")), ("codex", Shell("ls"))])
def test_each_role_of_a_run_answers_to_its_own_schema(model, project, client, look):
    configure(project, agent=client, gates=["true"], routes={"reviewer": client})
    answers = {
        "subtasks": plan_of("one") | {"acceptance": ["It exists"]},
        "subject": {"status": "done", "summary": "Made it", "risks": ["It is small"]},
        "findings": {"findings": [], "criteria": [{"index": 0, "verdict": "met", "evidence": "Seen"}]},
    }

    def answer(ask):
        keys = schema_in(model.bodies[-1])["properties"]
        if not ask.results:
            return Write("one.txt", "1\n") if "subject" in keys else look
        (said,) = (answers[key] for key in answers if key in keys)
        return Say(json.dumps(dict.fromkeys(keys) | said if client == "codex" else said))

    model.on("", answer)
    done = json.loads(project.swarm("orchestrate", "swarm", "Make one", "--json").stdout)
    assert (done["verification"], done["criteria"][0]["verdict"]) == ("verified", "met")
    assert "It is small" in done["risks"][0] and len(model.asks) == 6
