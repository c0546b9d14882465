"""Subtasks that add to one file at the same time."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli.http.hook_answers import answer_hook
from hive.tools import get_cell
from mail.tools import swarmmail_reserve
from swarm import tools
from swarm.config import load_config
from swarm.planning.decompose import planner_brief
from swarm.planning.validate import check_plan
from swarm.workspace.context import open_context
from swarm.workspace.merging import merge_change
from tests.environments.test_lock_files import two_changes
from tests.swarm.bench import report, states, step, until_file, until_merged, wait_until

LOG = "CHANGELOG.md"


@pytest.fixture(autouse=True)
def files(project):
    project.commit({LOG: "# Changes\n\n- old entry\n", "lib.py": "def f(a): ...\n"})


def racing(first, second, shared):
    """Both start from the base, and the second ends once the first has merged."""
    return (
        step("One", f"{until_file('two')}; touch one; {first}", ["one"], shared=shared),
        step("Two", f'touch "$OUT/two" two; {second}; {until_merged("one")}', ["two"], shared=shared),
    )


def test_a_shared_file_is_no_overlap_and_is_checked_like_any_path(session):
    steps = [step(name, files=[name, LOG], shared=f"./{LOG}") for name in "ab"]
    checked = check_plan(session.store, {"epic": "t", "subtasks": steps}, by_person=False)
    assert [(each.files, each.shared) for each in checked.plan.subtasks] == [(["a"], [LOG]), (["b"], [LOG])]
    steps = [step("a", shared=["../outside"]), step("b", shared_files=[LOG])]
    errors = " ".join(check_plan(session.store, {"epic": "t", "subtasks": steps}, by_person=False).errors)
    assert "subtasks[0].shared" in errors
    assert "shared_files" in errors


def test_the_planner_hears_of_the_files_that_changes_usually_add_to(session, project):
    for number in range(4):
        entries = "".join(f"- {each}\n" for each in range(number + 1))
        project.commit(
            {LOG: f"# Changes\n\n- old entry\n{entries}", f"{number}.py": "", "lib.py": f"{number}\n"}
        )
    prompt = planner_brief(session.store, "Add a thing", "", None, [])["prompt"]
    assert f"may belong in `shared`\n{LOG}\n" in prompt


def test_an_edit_beyond_adding_is_told_and_a_wipe_waits_for_a_person(bench):
    done = bench.run(
        step("Edit", f"printf '# Changes\\n\\n- new entry\\n' > {LOG}", shared=[LOG]),
        step("Wipe", "echo 'x = 1' > lib.py", shared=["lib.py"]),
        step("Stray", "touch other", shared=[LOG]),
        attempts=1,
    )
    assert [status for status, _ in states(done)] == ["merged", "awaiting_approval", "failed"]
    assert f"does more than add to {LOG}" in " ".join(done["warnings"])


def test_the_guard_lets_a_worker_into_a_shared_file_that_its_own_run_holds(bench, session):
    def waiting(name):
        return (
            f'echo $SWARM_AGENT > "$OUT/{name}.new"; mv "$OUT/{name}.new" "$OUT/{name}"; {until_file("go")}'
        )

    steps = [
        step("Owner", waiting("owner"), ["lib.py", "own"]),
        step("Adder", waiting("adder"), shared=["lib.py", LOG]),
    ]
    bench.start("ultrawork", "--plan", bench.plan(*steps))
    wait_until(lambda: bench.read("owner") and bench.read("adder"))
    swarmmail_reserve(session.acting_as("outsider"), [LOG])

    def objection(path):
        question = json.dumps({"about": "edit", "files": [path]}).encode()
        return answer_hook(session.store, bench.read("adder").strip(), question)

    assert objection("lib.py") == ""
    assert "own is reserved" in objection("own")
    assert "outsider" in objection(LOG)


def test_subagents_share_a_file_in_one_checkout(bench, session, project):
    bench.config("gates = ['true']")
    plan = {"epic": "t", "subtasks": [step(name, files=[name], shared=[LOG]) for name in "ab"]}
    cells = [each["id"] for each in tools.swarm_run(session, plan, hosted=True)["subtasks"]]
    spawned = [tools.swarm_spawn_subtask(session, cell) for cell in cells]
    assert get_cell(session.store, cells[0])["files"] == ["a"]
    for cell, each, name in zip(cells, spawned, "ab", strict=True):
        assert "after reserving them" in each["prompt"]
        project.write({name: name, LOG: f"{(project.root / LOG).read_text()}- {name}\n"})
        assert "warnings" not in tools.swarm_complete(session.acting_as(each["agent_name"]), cell, "Done")


def test_only_a_changes_own_work_is_applied_and_always_alike(session, project):
    base = project.git("rev-parse", "HEAD")
    tip = project.commit({LOG: "# Changes\n\n- old entry\n- tip\n"})
    project.git("checkout", "-q", "--detach", base)
    project.commit({"replaced": "x\n"})
    change = project.commit({LOG: "# Changes\n\n- old entry\n- change\n"})
    repo = session.store.repo
    with open_context(repo, "r-test", load_config(repo)) as context, ThreadPoolExecutor(4) as threads:
        merged, *again = threads.map(lambda _: merge_change(context, tip, change), range(4))
    assert again == [merged] * 3
    assert (merged.conflicts, merged.resolved) == ([], [LOG])
    assert project.git("diff", "--name-only", tip, merged.tree) == LOG
    assert project.git("show", f"{merged.tree}:{LOG}").endswith("- tip\n- change")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("git rm -q lib.py", "echo 'x = 1' >> lib.py"),
        ("printf 'a\\0\\n' > new", "printf 'b\\0\\n' > new"),
        ("ln -s a new", "ln -s b new"),
        ("git mv lib.py new", f"git mv {LOG} new"),
        ("echo 'version https://git-lfs\noid a' > new", "echo 'version https://git-lfs\noid b' > new"),
    ],
)
def test_only_edits_of_a_text_are_resolved(session, project, ours, theirs):
    merged = two_changes(project, ours, theirs)
    assert merged.conflicts
    assert not merged.resolved


def test_additions_merge_at_the_first_attempt_and_the_reviewer_is_told(bench):
    steps = racing(f"echo '- one' >> {LOG}", f"echo '- two' >> {LOG}", [LOG])
    bench.agent(f"{steps[1]['run']}; {report()}")
    done = bench.run(steps[0], steps[1] | {"run": None}, gates=["true"])
    assert f"additions are merged:\n{LOG}" in bench.prompts("worker")[0]
    assert states(done) == [("merged", 1)] * 2
    assert bench.show(done, LOG).endswith("- one\n- two")
    assert done["evidence"]["resolved"] == [LOG]
    assert any(f"repeated or contradicted\n- {LOG}" in prompt for prompt in bench.prompts("reviewer"))


@pytest.mark.parametrize(("gate", "attempts"), [("python3 -B -c 'import lib'", 1), ("test -e lib.py", 2)])
def test_a_merge_by_token_stands_only_if_a_gate_reads_the_file(bench, gate, attempts):
    add = "sed 's/)/, {}=1)/' lib.py > new; mv new lib.py"
    done = bench.run(*racing(add.format("b"), add.format("c"), ["lib.py"]), gates=[gate])
    assert states(done) == [("merged", 1), ("merged", attempts)]
    assert bench.show(done, "lib.py") == "def f(a, b=1, c=1): ..."
    assert ("resolved" in done["evidence"]) == (attempts == 1)


def test_earlier_work_is_carried_onto_a_new_base_with_its_additions_merged(bench):
    steps = racing(f"echo '- one' >> {LOG}", f"echo '- two' >> {LOG}; echo bad > two", [LOG])
    bench.agent(f"if [ -e two ]; then echo good > two; else {steps[1]['run']}; fi; {report()}")
    done = bench.run(steps[0], steps[1] | {"run": None}, gates=["! grep -s bad two"])
    assert states(done) == [("merged", 1), ("merged", 2)]
    assert "## Conflicts" not in bench.prompts("worker")[1]
    assert bench.show(done, LOG).endswith("- one\n- two")
    assert done["evidence"]["resolved"] == [LOG]
