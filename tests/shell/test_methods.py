"""The ideation methods. In each, the agent first breaks every rule of the method's file."""

import json
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.tools import children_of
from swarm import tools
from swarm.project.method_runs import method_files
from tests.shell.scripted import PLAN, not_enforced, prompts, script
from tests.shell.terminal import ENTER
from tests.swarm.bench import report, step

FILES = method_files()


def named(*names, **more):
    return [{"name": name, **more} for name in names]


def subtasks(*needs):
    listed = [
        {"title": name, "files": [name], "dependencies": own} for name, own in zip("ab", needs, strict=False)
    ]
    return {"subtasks": listed}


CIRCLE = named("a", needs=["b"]) + named("b", needs=["a"])
CHAIN = named("a") + named("b", needs=["A"])
CLEAR = dict.fromkeys(["purpose", "scope", "behaviour", "constraints", "acceptance"], 0.1)
UNCLEAR = {"scores": CLEAR | {"scope": 0.6}}
KINDS = {"claims": [{"kind": kind, "claim": f"It is {kind}"} for kind in ("normal", "boundary", "error")]}
OBJECTION = {"objections": [{"problem": "It drops the header"}]}

# What each method ends in, and its steps' answers in turn.
CASES = {
    "brainstorm": ("document", {"shortlist": [{"picks": [{"from_ideas": ["unheard of"]}] * 2}, {}]}),
    "refine": ("document", {"critics": [{}, {"verdicts": [{}]}], "page": [{"chosen": "another"}, {}]}),
    "adversarial-debate": (
        "document",
        {
            "rebuttals": [{}, {"replies": [{}]}],
            "ruling": [{"verdict": "adopt with changes", "deciding_points": ["never made"]}, {}],
        },
    ),
    "ralplan": ("plan", {"reviews": [OBJECTION, {}]}),
    "deep": ("plan", {"gauge": [UNCLEAR, UNCLEAR | {"questions": ["Which rows?"]}, {"scores": CLEAR}]}),
    "jtbd": ("document", {"analysis": [{"outcomes": [{"job": "b"}] * 3}, {}]}),
    "constitution": ("rules", {}),
    "lean-canvas": ("document", {}),
    "impact-mapping": (
        "plan",
        {"impact_map": [{"actors": ["b"], "deliverables": [{"impact": "b"}] * 2, "first": ["b"]}, {}]},
    ),
    "story-mapping": (
        "epic",
        {
            "story_map": [
                {"stories": [{"activity": "b", "release": 2}] * 3},
                {"stories": [{"release": 1}] * 3},
            ]
        },
    ),
    "double-diamond": ("plan", {}),
    "ddd": ("document", {"strategy": [{"contexts": named("b", needs=["c"])}, {}]}),
    "event-storming": (
        "document",
        {
            "wall": [
                {"events": CIRCLE * 2, "policies": [{"event": "z"}]},
                {"events": CHAIN + named("c", 'd"]')},
            ]
        },
    ),
    "graph": (
        "epic",
        {"model": [{"nodes": CIRCLE}, {"nodes": CHAIN}], "saved_epic": [subtasks([], []), subtasks([], [0])]},
    ),
    "top-down": ("plan", {"whole": [{"parts": named("b", "c")}, {}]}),
    "bottom-up": ("plan", {"assembly": [{"new_pieces": named("b", needs=["z"])}, {"new_pieces": CHAIN[1:]}]}),
    "spiral": (
        "plan",
        {
            "survey": [{"risks": named("mild", "slight") + named("b", damage=5)}],
            "probes": [{"state": "open"}],
            "saved_plan": [subtasks([], []), {"subtasks": [{"title": "Settle b", "files": ["b"]}]}],
        },
    ),
    "cleanroom": ("plan", {"spec": [{}, KINDS], "inspection": [{"faults": ["Nothing covers 0"]}, {}]}),
    "rpikit": ("plan", {}),
    "research": ("document", {}),
}


def interviewed(session, method, reply="It is for analysts"):
    progress = tools.ideation_begin(session, "Export as CSV", method)
    while progress["question"]:
        progress = tools.ideation_answer(session, progress["name"], [reply])
    return tools.ideation_draft(session)


@pytest.mark.parametrize("method", FILES)
def test_a_method_holds_its_rules_and_saves_its_result(method, project, session, bench):
    ending, turns = CASES[method]
    rules = script(bench, FILES[method], f"touch trial; {report(summary='It printed 42')}", **turns)
    result = interviewed(session, method)
    assert not not_enforced(bench, rules)
    assert Path(result["document"]).read_text() == result["text"]
    found = {"plan": "file" in result, "epic": "epic_id" in result, "rules": "rules" in result}
    assert found == {"plan": ending in ("plan", "epic"), "epic": ending == "epic", "rules": ending == "rules"}
    assert project.git("status", "--porcelain") == "?? .swarm/" and "swarm/r-" not in project.git("branch")

    if method == "cleanroom":
        assert "It is boundary" in result["plan"]["acceptance"] and "Nothing covers 0" in prompts(bench)
    elif method == "rpikit":
        assert "It printed 42" in bench.prompts("planner")[-1]
    elif method == "ralplan":
        assert "It drops the header" in bench.prompts("planner")[1] and "draft 2" in result["text"]
    elif method == "graph":
        first, second = children_of(session.store, result["epic_id"])
        assert second["depends_on"] == [first["id"]] and "n0 --> n1" in result["text"]


def test_without_agreement_no_plan_is_saved(project, bench):
    script(bench, FILES["ralplan"], reviews=[OBJECTION])
    result = json.loads(project.swarm("ideation", "ralplan", "Export", "--rounds", 2, "--json").stdout)
    assert "file" not in result and "It drops the header" in result["text"]
    assert len(bench.prompts("planner")) == 2 and "did not agree" in result["warnings"][-1]


def test_an_interview_stops_and_goes_on_and_ends_only_when_the_measure_is_met(project, session, bench):
    asking = [UNCLEAR | {"questions": [question]} for question in ("Which rows?", "Which separator?")]
    script(bench, FILES["deep"], gauge=[*asking, {"scores": CLEAR}])
    stopped = project.swarm("ideation", "deep", "Export as CSV", stdin="Visible ones\r\n\r\n", code=1)
    assert "Which separator?" in stopped.stderr and "swarm ideation resume export-as-csv" in stopped.stderr
    assert stopped.stderr.count("Which rows?") == 1
    with pytest.raises(Refusal, match="open questions"):
        tools.ideation_draft(session)
    done = project.swarm("ideation", "resume", stdin="A comma\n")
    assert "Next: swarm orchestrate swarm --plan .swarm/plans/export-as-csv.json" in done.stderr
    *gauges, planner = bench.prompts("planner")
    assert len(gauges) == 3 and "Visible ones" in planner and "A comma" in planner


def test_a_missing_part_fails_the_method_and_what_was_answered_is_kept(project, session, bench):
    script(bench, FILES["lean-canvas"], canvas=[{"key_metrics": []}] * 3 + [{}])
    with pytest.raises(Refusal, match=r"(?s)key_metrics.*swarm ideation resume export-as-csv"):
        interviewed(session, "lean-canvas")
    assert project.git("status", "--porcelain") == ""
    assert "Next: swarm ideation decomposition export-as-csv" in project.swarm("ideation", "resume").stderr

    document = project.root / ".swarm/ideas/export-as-csv.md"
    document.write_text(edited := document.read_text() + "Start with the header.\n")
    tools.ideation_draft(session, "export-as-csv")
    assert document.read_text() == edited and "It is for analysts" in edited
    bench.agent("false", planner=f"echo '{json.dumps(PLAN)}'")
    assert tools.ideation_decomposition(session, "export-as-csv")["name"] == "export-as-csv"
    assert "Start with the header." in bench.prompts("planner")[-1]


def test_later_prompts_carry_the_constitution_and_an_edited_one_is_kept(project, session, bench):
    script(bench, FILES["constitution"], proposal=[{"rules": [{"rule": "Money is never a float."}]}])
    interviewed(session, "constitution", "OK.")
    path = project.root / ".swarm/constitution.md"
    path.write_text(edited := path.read_text().replace("float", "double"))
    assert "You have edited" in interviewed(session, "constitution", "ok")["warnings"][-1]
    assert path.read_text() == edited and "never a double" in bench.prompts("planner")[-1]

    (bench.out / "prompts").unlink()
    bench.agent("touch a", planner=f"echo '{json.dumps(PLAN | {'subtasks': [step('Make a')]})}'")
    bench.run(task="Make a")
    for role in ("planner", "worker", "reviewer"):
        assert bench.prompts(role) and all("never a double" in prompt for prompt in bench.prompts(role))


def test_an_interview_rings_only_when_the_person_has_had_to_wait(bench, terminal):
    script(bench, FILES["constitution"])
    shell = terminal("ideation", "constitution", "Money")
    for question in ("never happen", "which wins", "having to correct"):
        shell.sees(question)
        assert "\a" not in shell.raw
        shell.at("  - ").type(ENTER)
    shell.sees("would be the rules")
    assert "\a" in shell.raw
