"""Research, pair, parallel, metaswarm and auto."""

import pytest

from hive.errors import Refusal
from swarm.engine.jobs.citations import false_citations
from swarm.model.job import Job
from tests.swarm.bench import answer, finding, states
from tests.swarm.workflows.scripts import DOUBLE, GATE, NO_FINDINGS, by, script


def plan(*titles, chained=False):
    subtasks = [
        {"title": title, "files": [title], "dependencies": [at - 1] if chained and at else []}
        for at, title in enumerate(titles)
    ]
    return answer(epic="It", subtasks=subtasks)


def test_research_changes_nothing_checks_citations_and_is_reused(bench, project):
    project.commit(DOUBLE)
    invents = by(
        "$SWARM_ATTEMPT",
        **{"1": answer(answer="See double.sh:40 and `src/gone.py:1`."), "2": answer(answer="See two.sh:1.")},
    )
    script(
        bench,
        split=answer(questions=["How?", "Why?"]),
        reader=f"echo ruined > double.sh; git commit -qam Ruin; {invents}",
        summary=f'cp double.sh "$OUT/seen"; {answer(answer="It adds (double.sh:1), at example.com:8080.")}',
    )
    refs = project.git("for-each-ref", "refs/heads", "refs/swarm-work")
    done = bench.run(pattern="research", task="What does it do?")
    assert (done["status"], done["answer"]) == ("completed", "It adds (double.sh:1), at example.com:8080.")
    assert "line 40 of double.sh, which has 1. It cites src/gone.py, which is no file" in bench.story()
    assert bench.read("seen") == DOUBLE["double.sh"]
    assert (project.git("for-each-ref", "refs/heads", "refs/swarm-work"), project.git("status", "-s")) == (
        refs,
        "",
    )

    asked = bench.read("prompts")
    project.git("commit", "--allow-empty", "-qm", "The same tree")
    again = bench.run(pattern="research", task="What does it do?")
    assert (again["answer"], again["reused_answers"], bench.read("prompts")) == (done["answer"], 4, asked)
    assert "answered from the cache" in bench.story()

    script(bench, split=answer(questions=[]), reader=answer(answer="Anew."))
    assert bench.run(pattern="research", task="What does it do?", fresh=True)["answer"] == "Anew."
    project.commit({"other": ""})
    assert "reused_answers" not in bench.run(pattern="research", task="What does it do?")


def test_citations_are_read_as_agents_write_them(project):
    job = Job(key="", cites=True, at=project.commit({"src/a.py": "1\n2", "app/[id]/my page.tsx": "1\n"}))
    forms = (
        "`x` is in **src/a.py:{}**.",
        "[a.py:1](/some/workspace/src/a.py#L{})",
        "(./src/a.py:1-{})",
        "`src/a.py`, line {}",
        "`app/[id]/my page.tsx:1` and `y`,a.py:{}, at 12:30 on localhost:8000",
    )
    for form in forms:
        assert false_citations(project.root, job, {"answer": form.format(2)}) == []
        assert len(false_citations(project.root, job, {"answer": form.format(3)})) == 1
    assert false_citations(project.root, job, {"findings": [{"file": "b.py", "line": None}]})


def test_nothing_merges_over_a_navigator_s_objection_and_the_pair_swaps(bench, project):
    project.commit(DOUBLE)
    log = 'echo $SWARM_STEP {} >> "$OUT/turns"; '.format
    navigate = f"if [ -e b ] || [ $(wc -l < a) = 1 ]; then {finding('Too short.')}; else {NO_FINDINGS}; fi"
    agents = (
        bench.script(name, log(name) + "echo x >> $SWARM_TITLE", plan("a", "b"), log(name) + navigate)
        for name in ("one", "two")
    )
    bench.config(f"gates = ['{GATE}']\n" + "".join(agents))
    held = bench.run(pattern="pair", task="Do it", agents=["one", "two"], inputs={"turns": 2})

    assert bench.read("turns").splitlines() == (
        ["driver one", "navigator two"] * 2 + ["driver two", "navigator one"] * 2
    )
    assert (held["status"], bench.show(held, "a")) == ("awaiting_approval", "x\nx")
    assert "Too short." in held["reason"]
    assert "b" not in bench.files(held)
    assert bench.resume()["status"] == "awaiting_approval"
    assert "b" in bench.files(bench.command("approve"))


def test_parallel_runs_the_listed_tasks_with_no_planner(bench):
    bench.agent('touch "$SWARM_TITLE"')
    done = bench.command("parallel", "first task", "second task")
    assert (bench.files(done), bench.prompts("planner")) == (["README.md", "first task", "second task"], [])
    with pytest.raises(Refusal, match="in quotes"):
        bench.run(pattern="parallel", words=["fix", "the", "bug"])


def test_metaswarm_plans_each_part_on_what_has_merged_within_one_budget(bench, project):
    project.commit(DOUBLE)
    parts = f'if says "Your part: api"; then {plan("a1", "a2")}; else ls > "$OUT/saw"; {plan("u1")}; fi'
    script(bench, whole=plan("api", "ui", chained=True), part=parts, build='touch "$SWARM_TITLE"')
    stopped = bench.run(pattern="metaswarm", task="Build it all", budget=0)
    assert (stopped["status"], bench.read("prompts")) == ("over_budget", "")

    done = bench.command("resume", "--budget", 5)
    assert (done["verification"], states(done)) == ("verified", [("merged", 1)] * 3)
    assert "a2" in bench.read("saw")
    assert project.git("branch", "--list", "swarm/*").split() == [done["branch"]]


@pytest.mark.parametrize(
    ("chosen", "workers", "planners"), [("One-Worker", 1, 1), ("swarm", 2, 2), ("research", 0, 2)]
)
def test_auto_says_which_workflow_it_took_and_why(bench, project, chosen, workers, planners):
    project.commit(DOUBLE)
    unknown = answer(workflow="magic")
    script(
        bench,
        choice=f"if says refused; then {answer(workflow=chosen, reason='It fits.')}; else {unknown}; fi",
        worker="touch a",
        plan=plan("a", "b"),
        build='touch "$SWARM_TITLE"',
        reader=answer(answer="Yes."),
    )
    done = bench.run(pattern="auto", task="Do it")
    assert done["status"] == "completed"
    assert done["answer"].endswith(f"Chose {chosen.lower()}. It fits.")
    assert (len(bench.prompts("worker")), len(bench.prompts("planner")) - 1) == (workers, planners)
