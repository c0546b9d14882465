"""From a plan to a gated branch."""

import json
import os
import subprocess

import pytest

from hive.errors import Refusal
from hive.tools import hive_show
from mail.tools import swarmmail_holds, swarmmail_release, swarmmail_reserve
from tests.support.project import PATIENCE, SWARM, Project
from tests.swarm.bench import states, step, until_file, until_merged, wait_until


def test_a_plan_ends_as_one_commit_per_subtask_and_an_epic_in_review(bench, project, session):
    plan = bench.plan(
        step("Write a", "echo a > a", ["a"], description="The first half."),
        step("Write b", "echo b > b", ["b"]),
        step("Join", "cat a b > c", ["c"], needs=[0, 1]),
    )
    done = bench.command("swarm", "--plan", plan, "--gate", "test -f README.md")

    assert (done["status"], done["verification"], done["cost_usd"]) == ("completed", "verified", 0)
    assert states(done) == [("merged", 1)] * 3
    assert bench.show(done, "c") == "a\nb"
    log = project.git("log", "--format=%B", f"main..{done['branch']}")
    assert f"Write a\n\nThe first half.\n\nCell: {done['subtasks'][0]['id']}" in log
    assert log.count("Cell: ") == 3
    assert hive_show(session, done["epic_id"])["status"] == "in_review"
    assert swarmmail_holds(session)["total"] == 0
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not (project.root / "a").exists()
    assert done["epic_id"] in project.git("grep", "-h", "", "hive-state")


def test_eight_workers_start_at_once(bench):
    barrier = 'touch "$OUT/up-{0}"; until [ $(ls "$OUT" | grep -c up-) = 8 ]; do sleep 0.02; done'
    work = barrier + "; echo $SWARM_PORT_BASE > f{0}; git add -A; git commit -qm own"
    done = bench.run(
        *(step(f"s{n}", work.format(n), [f"f{n}"]) for n in range(8)), workers=8, timeout=PATIENCE
    )
    assert states(done) == [("merged", 1)] * 8
    assert len({bench.show(done, f"f{n}") for n in range(8)}) == 8


def test_a_subtask_starts_when_its_own_dependencies_merge(bench):
    done = bench.run(
        step("slow", f"{until_merged('second')}; touch slow", ["slow"]),
        step("first", "touch first", ["first"]),
        step("second", "touch second", ["second"], needs=[1]),
        timeout=PATIENCE,
    )
    assert states(done) == [("merged", 1)] * 3


def test_the_longest_remaining_path_goes_first(bench):
    def noted(name, **more):
        return step(name, f'echo {name} >> "$OUT/order"; touch {name}', [name], **more)

    bench.run(noted("lone"), noted("head"), noted("tail", needs=[1]), workers=1)
    assert bench.read("order").split()[0] == "head"


def test_overlap_in_a_persons_plan_runs_in_turn(bench):
    done = bench.run(step("one", "echo 1 >> log", ["log"]), step("two", "echo 2 >> log", ["l*"]))
    assert states(done) == [("merged", 1)] * 2
    assert bench.show(done, "log") == "1\n2"
    assert "run in turn" in done["warnings"][0]


def test_a_conflict_sends_one_back_and_drops_no_side(bench, project):
    project.commit({"line": "start\n"})
    edit = 'touch "$OUT/{0}"; ' + until_file("{1}") + '; echo "$(cat line) {0}" > new; mv new line'
    done = bench.run(step("x", edit.format("x", "y")), step("y", edit.format("y", "x")), step("z", "touch z"))
    assert sorted(states(done)) == [("merged", 1), ("merged", 1), ("merged", 2)]
    assert sorted(bench.show(done, "line").split()) == ["start", "x", "y"]
    assert "conflicts with work that finished first, in line" in bench.story()


def test_an_agent_gets_the_conflict_and_its_markers_never_land(bench, project):
    project.commit({"line": "start\n", ".gitattributes": "line -diff\n"})
    bench.agent(f"""case $SWARM_ATTEMPT in
        1) {until_merged("done")}; echo mine > line;;
        2) cp line "$OUT/seen";;
        3) grep -v '^[<=>]' line > new; mv new line;; esac""")
    done = bench.run(step("script", "echo theirs > line; touch done"), step("agent"))
    assert states(done) == [("merged", 1), ("merged", 3)]
    assert "<<<<<<<" in bench.read("seen")
    assert "Conflict markers remain in line" in bench.prompts("worker")[2]
    assert bench.show(done, "line") == "theirs\nmine"


def test_a_conflict_with_no_markers_drops_no_side_unnoticed(bench, project):
    project.commit({"old": "start\n", "image": "\0start"})
    edit = "echo mine > old; printf '\\0mine' > image"
    bench.agent(f"if [ $SWARM_ATTEMPT = 1 ]; then {until_merged('done')}; {edit}; fi")
    held = bench.run(step("script", "rm old; printf '\\0theirs' > image; touch done"), step("agent"))
    assert "keeps old" in held["subtasks"][1]["question"]
    assert "own change to image" in str(bench.command("approve")["warnings"])


def test_changes_that_fail_together_leave_the_branch_green(bench, project):
    gate = "if [ -e a ] && [ -e b ]; then echo BOTH; exit 1; fi"
    later = f'echo "$SWARM_FEEDBACK" >> "$OUT/told"; {until_merged("a")}; touch b'
    done = bench.run(step("a", "touch a", ["a"]), step("b", later, ["b"]), gates=[gate], attempts=2)
    assert (done["status"], states(done)) == ("failed", [("merged", 1), ("failed", 2)])
    assert "\nBOTH" in bench.read("told")
    assert bench.files(done) == ["README.md", "a"]
    assert project.git("ls-tree", "--name-only", done["subtasks"][1]["saved"]).split() == [
        "README.md",
        "a",
        "b",
    ]


def test_the_users_edits_stay_byte_for_byte_through_run_and_land(bench, project):
    project.commit({"staged": "0\n", "unstaged": "0\n"})
    project.write({"staged": "1\n", "unstaged": "2\r\n", "untracked": "3"})
    project.git("add", "staged")
    project.write({"staged": "1 and more\n"})

    def edits():
        content = [(project.root / name).read_bytes() for name in ("staged", "unstaged", "untracked")]
        return content, project.git("status", "--porcelain"), project.git("diff", "--cached")

    before = edits()
    done = bench.command("swarm", "--plan", bench.plan(step("copy", "cp staged copy")), "--land")
    assert edits() == before
    assert (project.root / "copy").read_text() == "0\n"
    assert "Uncommitted edits are not part" in done["warnings"][0]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("true", "changed no file"),
        ("touch broken", "failed on the merged commit"),
        ("touch a; exit 3", "code 3"),
    ],
)
def test_bad_work_is_never_verified_and_stops_only_its_dependants(bench, session, command, said):
    done = bench.run(
        step("bad", command),
        step("after", "touch x", needs=[0]),
        step("other", "touch y"),
        gates=["! test -e broken"],
    )
    assert (done["status"], done["verification"]) == ("failed", "unverified")
    assert states(done) == [("failed", 3), ("pending", 0), ("merged", 1)]
    assert said in done["subtasks"][0]["error"]
    assert hive_show(session, done["subtasks"][0]["id"])["status"] == "open"
    assert hive_show(session, done["epic_id"])["status"] == "open"


def test_with_no_gate_the_result_is_unverified_and_still_lands(bench):
    done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a")), "--land")
    assert (done["status"], done["verification"], done["landed"]) == ("completed", "unverified", "main")
    assert "unverified" in done["reason"]


def test_a_write_outside_its_files_is_caught_from_the_diff(bench):
    done = bench.run(step("stray", "touch a; echo x >> README.md", ["a"]), attempts=1)
    assert "outside its own: README.md" in done["subtasks"][0]["error"]
    assert bench.files(done) == ["README.md"]


def test_folders_that_link_to_one_file_run_together_and_neither_may_change_it(bench, project):
    for name in "ab":
        (project.root / name).mkdir()
        (project.root / name / "README.md").symlink_to("../README.md")
    project.git("add", ".")
    project.git("commit", "-qm", "Links")
    first = step("a", f"{until_file('b')}; touch a/new", ["a/**"])
    done = bench.run(
        first, step("b", "touch $OUT/b; echo x >> b/README.md", ["b"]), attempts=1, timeout=PATIENCE
    )
    assert states(done) == [("merged", 1), ("failed", 1)]
    assert "outside its own: README.md" in done["subtasks"][1]["error"]


def test_a_worker_may_reserve_a_free_file_and_go_on(bench):
    done = bench.run(step("more", f"{SWARM} mail reserve extra && touch a extra", ["a"]))
    assert bench.files(done) == ["README.md", "a", "extra"]


def test_a_worker_cannot_close_its_cell_start_a_run_or_move_the_branch(bench, project):
    misbehave = f"""
        {SWARM} hive close $SWARM_SUBTASK done 2>> "$OUT/said"
        {SWARM} work complete $SWARM_SUBTASK done 2>> "$OUT/said"
        {SWARM} orchestrate swarm more 2>> "$OUT/said"
        {until_merged("README.md")}
        touch ungated; git add -A; git commit -qm sneak
        git update-ref refs/heads/swarm/$SWARM_RUN HEAD; false"""
    done = bench.run(step("sneak", misbehave), attempts=1)
    assert bench.read("said").count("Error:") == 3
    assert project.git("rev-parse", done["branch"]) == project.git("rev-parse", "main")


def test_the_runs_branch_is_put_back_if_something_moves_it(bench, project):
    work = f'touch "$OUT/up"; {until_file("go")}; touch a'
    running = bench.start("swarm", "--plan", bench.plan(step("a", work)))
    wait_until(lambda: (bench.out / "up").exists() and project.git("branch", "--list", "swarm/*"))
    ungated = project.git("commit-tree", "-p", "main", "-m", "Ungated", "main^{tree}")
    project.git("branch", "-f", bench.status()["branch"], ungated)
    (bench.out / "go").touch()
    assert running.wait(PATIENCE) == 0
    assert "Ungated" not in project.git("log", bench.status()["branch"])
    assert "passed no gate" in bench.status()["warnings"][-1]


def test_a_one_line_task_in_a_new_repository_with_no_identity(bench, tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    bench.project = Project.create(tmp_path / "new")
    plan = '{"epic": {"title": "Greet"}, "subtasks": [{"title": "Write it", "files": ["hello.py"]}]}'
    bench.agent(
        "echo 'print(1)' > hello.py; mkdir __pycache__; touch __pycache__/hello.pyc; echo Done.",
        planner=f"echo 'Here it is: {plan}'",
    )
    done = bench.command("swarm", "Say", "hello", "--land")
    assert done["status"] == "completed"
    assert bench.project.git("ls-files") == "hello.py"


def test_a_red_gate_does_not_block_merges_but_must_end_green_if_named(bench):
    halves = step("a", "touch a", ["a"]), step("b", "touch b", ["b"], needs=[0])
    assert bench.run(*halves, gates=["test -e a && test -e b"])["verification"] == "verified"

    done = bench.run(*halves, gates=["test -e never"])
    assert (done["status"], states(done)) == ("failed", [("merged", 1)] * 2)
    assert "fails before any change" in done["warnings"][0]


def test_a_worker_is_told_which_gates_fail_already_and_gets_no_path_of_theirs(bench):
    gates = ["false", 'if [ -e bad ]; then echo "wrong: $PWD/bad"; exit 1; fi']
    bench.config(f"gates = {json.dumps(gates)}")
    work = 'cp "$SWARM_PACKET" "$OUT/prompt"; [ $SWARM_ATTEMPT = 2 ] && touch good || touch bad'
    assert states(bench.run(step("a", work))) == [("merged", 2)]
    prompt = bench.read("prompt")
    assert "- false  # it fails already" in prompt and prompt.count("it fails already") == 1
    assert "wrong: bad" in prompt


def test_a_worker_gets_the_new_complaints_of_a_linter_that_has_many_old_ones(bench, project):
    # Like Ruff, it gives the message and then the place.
    lint = "! grep -Hn TODO *.py | sed -E 's/([^:]*:[0-9]+):(.*)/\\2\\n --> \\1/' | grep .\n"
    files = {"a.py": "TODO old\n", "z.py": "TODO elsewhere\n" * 1000}
    project.commit({"Makefile": "test:\n\ttrue\nlint:\n\tsh lint.sh\n", "lint.sh": lint, **files})
    done = bench.run(step("a", "printf 'TODO new\\nTODO old\\n' > a.py"), attempts=1)
    assert done["subtasks"][0]["error"].endswith("It has new complaints about a.py.\nTODO new --> a.py:1")


def test_a_gate_that_was_mended_before_the_resume_leaves_no_warning(bench, project):
    project.commit({"Makefile": "test:\n\tsh test.sh\n", "test.sh": 'cmp /dev/null "$OUT/mended"\n'})
    stopped = bench.run(step("a", "touch a"))
    assert (stopped["status"], "can judge no change" in stopped["warnings"][0]) == ("blocked", True)
    (bench.out / "mended").touch()
    done = bench.resume()
    assert (done["verification"], done.get("warnings", [])) == ("verified", [])


def test_a_gate_that_turns_green_stays_green(bench):
    bench.config('gates = "test -e fixed"')
    done = bench.run(step("fix", "touch fixed"), step("break", "rm fixed", needs=[0]), attempts=1)
    assert states(done) == [("merged", 1), ("failed", 1)]


def test_a_subtasks_verify_holds_when_it_merges_and_on_the_final_commit(bench):
    first = step("n", "echo $SWARM_ATTEMPT > n", verify="grep -q 2 n")
    done = bench.run(first, step("m", "echo 9 > n", needs=[0]))
    assert (done["status"], states(done)) == ("failed", [("merged", 2), ("merged", 1)])
    assert "`grep -q 2 n` had to end green" in done["reason"]


def test_a_run_waits_for_files_that_another_holds(bench, session):
    other = session.acting_as("someone")
    swarmmail_reserve(other, ["src/**"])
    running = bench.start("swarm", "--plan", bench.plan(step("a", "mkdir src; touch src/a", ["src/a"])))
    wait_until(lambda: (bench.project.root / ".git/hive/runs").exists() and "someone holds" in bench.story())
    assert states(bench.status()) == [("pending", 0)]
    swarmmail_release(other)
    assert running.wait(PATIENCE) == 0


def test_a_running_subtask_holds_its_files_against_others(bench, session):
    work = f'touch "$OUT/up"; {until_file("go")}; touch a'
    running = bench.start("swarm", "--plan", bench.plan(step("a", work, ["a"])))
    wait_until((bench.out / "up").exists)
    with pytest.raises(Refusal, match=r"\.w1 holds a"):
        swarmmail_reserve(session.acting_as("someone"), ["a"])
    (bench.out / "go").touch()
    assert running.wait(PATIENCE) == 0


def test_the_command_works_in_a_project_with_packages_named_like_ours(bench, project):
    project.commit(
        {f"{name}/__init__.py": "raise SystemExit('theirs')\n" for name in ("cli", "mail", "hive")}
    )
    plan = bench.plan(step("a", "touch a"))
    done = subprocess.run(
        [SWARM, "orchestrate", "swarm", "--plan", plan],
        cwd=project.root,
        env=os.environ | {"PYTHONPATH": "."},
    )
    assert done.returncode == 0


def test_a_subtask_may_have_a_thousand_files_and_any_title(bench):
    files = [f"f{number}" for number in range(1000)]
    done = bench.run(step("--two\nlines $(x) `y`", "touch f0 f999", files))
    assert bench.files(done) == ["README.md", "f0", "f999"]
