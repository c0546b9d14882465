"""Workflow files that people write: their faults, their steps, and what must hold of any of them."""

import os
import re
import signal
from pathlib import Path

import pytest

from hive.errors import Refusal
from hive.repo import Repo
from swarm.api.workflows import described
from swarm.tools import swarm_answer, swarm_workflows
from swarm.workflows.catalog import FOREIGN_NAMES, headings, workflow_files
from swarm.workflows.checking import faults_of
from swarm.workflows.files import find_workflow
from tests.swarm.bench import answer, states, step, until_file, wait_until
from tests.swarm.workflows.scripts import DOUBLE, FIX, by, prefers, script

MANUAL = (Path(__file__).parents[3] / "docs" / "workflows.md").read_text()


def own(project, text, name="mine"):
    project.commit({f".swarm/workflows/{name}.toml": text})


def faults(project, name="mine"):
    with pytest.raises(Refusal) as refusal:
        find_workflow(Repo.find(project.root), name)
    return refusal.value.details["errors"]


@pytest.mark.parametrize("name", workflow_files(None))
def test_each_built_in_workflow_is_sound_and_in_the_manual(name, session):
    workflow = find_workflow(None, name)
    assert faults_of(workflow, session.store.repo) == []
    shown = described(session.store, workflow)
    assert 0 < shown["turns"] <= shown["most_turns"]
    assert re.search(rf"\| `{name}[ `]", MANUAL)


def test_a_long_chain_of_workflows_is_not_called_a_circle(project):
    project.commit({f".swarm/workflows/w{n}.toml": f'extends = "w{n + 1}"' for n in range(10)})
    assert faults(project, "w0")[0].endswith("w8 uses w9, which is over 8 deep.")


def test_turns_and_cost_follow_from_the_steps(session):
    shown = swarm_workflows(session, "consensus")
    assert (shown["turns"], shown["most_turns"], shown["cost_usd"]) == (6, 18, 1.5)
    assert "vote vote: 3 voter(s)" in shown["diagram"]


def test_the_manual_s_example_runs(bench, project):
    own(project, re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1], "todos")
    project.commit(DOUBLE | {"a.txt": "FIXME: say hello\n"})
    script(
        bench, triage=answer(todos=[{"file": "a.txt", "work": "Say hello."}]), change_5="echo hello > a.txt"
    )
    assert "for each of triage.todos" in project.swarm("orchestrate", "workflows", "todos").stdout
    held = bench.command("todos", "Greetings", "--marker", "FIXME", code=1)
    assert (held["status"], bench.prompts("worker")) == ("awaiting_approval", [])
    assert "a.txt:1:FIXME" in bench.prompts("reviewer")[0]
    done = bench.command("approve")
    assert (done["verification"], bench.show(done, "a.txt")) == ("verified", "hello")


def test_all_faults_are_listed_at_once(project):
    own(
        project,
        """
        wokers = 2
        inputs.json = { default = 1 }
        steps = [
          { do = "aks", id = "first" },
          { do = "ask", id = "second", prompt = "{{ first }} {{ secnod }} {{ inputs.none }}", teir = "x" },
          { do = "ask", id = "second", prompt = "{% if", count = 1000, answer = { n = 5 } },
          { do = "loop", id = "again", steps = [] },
          { do = "loop", rounds = 2, until = "late", steps = [{ do = "review" }] },
          { do = "workflow", use = "mine" },
          { do = "workflow", use = "evolutionary" },
          { do = "change", id = "late", files = ["../up"] },
        ]""".replace('use = "mine"', 'use = "other"'),
    )
    own(project, 'steps = [{ do = "workflow", use = "mine" }]', "other")
    said = "\n".join(faults(project))
    for fault in (
        "Did you mean workers",
        "inputs.json: every workflow has that option",
        "Did you mean ask",
        "Did you mean tier",
        "`secnod` is no input and no earlier step",
        "`inputs.none` is no input",
        "Two steps have the id 'second'",
        "second.prompt: `{% if`",
        "count is 1000",
        "5 is not a description",
        "steps[3].rounds is missing",
        "`late` is no input and no earlier step",
        "cannot be in a loop",
        "mine uses other uses mine",
        "evolutionary needs the input 'score'",
        "late: it needs a `prompt`",
        "../up",
    ):
        assert fault in said
    assert "`first`" not in said
    own(project, "")
    assert faults(project) == ["It has no [[steps]], and no `extends`."]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (f'prompt = "Go"\nanswer{".a" * 1500} = "text"', "over 40 deep"),
        ('prompt = "{{ dict(a=1, a=2) }}"', "keyword argument repeated"),
        (f'prompt = "{"{% for a in gates %}" * 25}{"{% endfor %}" * 25}"', "nested blocks"),
    ],
    ids=["keys", "arguments", "blocks"],
)
def test_what_python_cannot_take_is_refused_in_words(project, lines, said):
    project.write({".swarm/workflows/mine.toml": f'[[steps]]\ndo = "ask"\n{lines}'})
    with pytest.raises(Refusal, match=said):
        find_workflow(Repo.find(project.root), "mine")


def test_text_cannot_become_a_command_by_being_passed_on(project):
    passes = 'steps = [{ do = "workflow", use = "evolutionary", inputs.score = "inputs.how" }]'
    own(project, f'inputs.how.help = "How"\n{passes}')
    assert "inputs.how needs `command = true`" in faults(project)[0]
    own(project, f"inputs.how.command = true\n{passes}")
    assert find_workflow(Repo.find(project.root), "mine").inputs["how"].command


def test_a_file_reads_the_same_however_it_was_saved(project):
    text = 'Summary = "Hi"\n\n[[Steps]]\nDo = "Ask"\nPrompt = """\nOne\nTwo"""\n'
    own(project, text, "clean")
    (project.root / ".swarm/workflows/Saved.TOML").write_bytes(
        b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()
    )
    clean, saved = (find_workflow(Repo.find(project.root), name) for name in ("clean", "saved"))
    assert (saved.steps, saved.steps[0].prompt) == (clean.steps, "One\nTwo")


def test_an_own_file_replaces_a_newer_built_in_one_and_may_extend_it(project):
    project.write(
        {".swarm/presets/debug.toml": 'extends = "hive"', ".swarm/presets/hive.toml": "workers = 9"}
    )
    own(project, 'extends = "best-of"\nworkers = 2', "best-of")
    find = lambda name: find_workflow(Repo.find(project.root), name)  # noqa: E731
    assert (find("debug").steps, find("hive").workers) == (find("hive").steps, 4)
    assert (find("best-of").workers, find("best-of").steps) == (2, find_workflow(None, "best-of").steps)


def test_a_heading_has_the_inputs_of_every_file_that_it_extends(project):
    files = {"a": 'extends = "b"', "b": 'extends = "best-of"', "loop": 'extends = "loop"'}
    project.write({f".swarm/workflows/{name}.toml": text for name, text in files.items()})
    found = headings(Repo.find(project.root))
    assert (list(found["a"]["inputs"]), found["loop"]["inputs"]) == (["candidates"], {})


def test_a_mistyped_or_foreign_name_points_to_ours(bench):
    for name, said in (("bestof", "Did you mean best-of"), ("maestro", "is `spec-driven`")):
        with pytest.raises(Refusal, match=said):
            bench.run(pattern=name, task="x")
    assert FOREIGN_NAMES.keys().isdisjoint(workflow_files(None))


def test_questions_loops_and_other_workflows(bench, project, session):
    own(
        project,
        'inputs.n.default = 1\nsteps = [{ do = "ask", id = "echo", count = "inputs.n", prompt = "Go" }]',
        "inner",
    )
    own(
        project,
        """
        [[steps]]
        do = "loop"
        id = "interview"
        rounds = 5
        until = "said.answer == 'Answer: enough'"
        steps = [{ do = "question", id = "said", prompt = "More than {{ said.answer if said else 0 }}?" }]
        [[steps]]
        do = "workflow"
        id = "used"
        use = "inner"
        inputs.n = 2
        context = "They said {{ interview.rounds | map(attribute='said.answer') | join(', ') }}."
        [[steps]]
        do = "say"
        text = "{{ used.echo | map(attribute='answer') | join }}"
        """,
    )
    script(bench, echo=answer(answer="ho"))
    asked = bench.run(pattern="mine", task="Talk")
    assert (asked["status"], asked["reason"]) == ("blocked", "More than 0?")
    swarm_answer(session, asked["run"], "one")
    assert bench.resume()["reason"] == "More than one?"
    swarm_answer(session, asked["run"], "Answer: enough")
    assert bench.resume()["answer"] == "hoho"
    assert "They said one, Answer: enough." in bench.prompts("reviewer")[0]


def test_what_an_agent_says_stays_text_in_commands_and_templates(bench, project):
    own(
        project,
        """steps = [
          { do = "ask", id = "said", prompt = "Go" },
          { do = "command", id = "ran", run = '''echo {{ said.answer }} "{{ said.answer }}"''' },
          { do = "say", text = "{{ ran.output }}" },
        ]""",
    )
    words = "it's; $(touch $OUT/ran) `touch $OUT/ran` {{ 6 * 7 }}"
    script(bench, said=answer(answer=words))
    assert bench.run(pattern="mine", task="Talk")["answer"] == f"{words} {words}"
    assert not (bench.out / "ran").exists()


def test_a_worker_cannot_add_commands_to_the_project_s_workflows(bench):
    done = bench.run(step("a", "mkdir -p .swarm/workflows; touch .swarm/workflows/debug.toml"))
    assert states(done) == [("awaiting_approval", 1)]


def test_a_request_over_http_starts_no_agent_until_a_person_approves(bench):
    script(bench)
    assert bench.run(pattern="best-of", task="Do it", from_afar=True)["status"] == "awaiting_approval"
    assert bench.read("prompts") == ""


def test_a_model_s_score_command_waits_for_a_person(bench):
    script(bench)
    held = bench.run(pattern="evolutionary", task="Up", inputs={"score": 'touch "$OUT/ran"'}, by_model=True)
    assert (held["status"], (bench.out / "ran").exists()) == ("awaiting_approval", False)
    assert 'touch "$OUT/ran"' in held["reason"]


def test_a_killed_run_repeats_only_the_unfinished_candidate(bench, project):
    project.commit(DOUBLE)
    slow = f'touch "$OUT/started"; {until_file("go")}; {FIX}; touch slow'
    script(bench, candidate=by("$SWARM_SUBTASK", candidate__1=FIX, candidate__2=slow), judge=prefers("slow"))
    runner = bench.start("best-of", "Double it", "--candidates", 2, "--workers", 1)
    wait_until((bench.out / "started").exists)
    os.killpg(runner.pid, signal.SIGKILL)
    runner.wait()
    (bench.out / "go").touch()
    done = bench.resume()
    assert ("slow" in bench.files(done), len(bench.prompts("worker"))) == (True, 3)


def test_a_cell_is_the_task_and_a_result_can_be_revised(bench, project):
    project.commit(DOUBLE)
    cell = project.call("hive_create", title="Double it", description="Twice, not plus two.")["id"]
    script(bench, candidate=FIX, build="touch more")
    done = bench.run(pattern="best-of", task=cell, inputs={"candidates": 1})
    assert (done["epic_id"], done["verification"]) == (cell, "verified")
    assert "Twice, not plus two." in bench.prompts("worker")[0]
    assert "more" in bench.files(bench.command("revise", "Add more"))


def test_loops_that_would_not_end_fail_the_run(bench, project):
    loops = (
        f'[[steps{".steps" * depth}]]\ndo = "loop"\nid = "l{depth}"\nrounds = 100\n' for depth in range(5)
    )
    own(project, "".join(loops) + f'[[steps{".steps" * 5}]]\ndo = "set"\nid = "x"\nvalue = "1"\n')
    script(bench)
    done = bench.run(pattern="mine", task="Do it")
    assert (done["status"], "over 100,000 steps" in done["reason"]) == ("failed", True)
