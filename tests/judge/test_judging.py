"""Whole runs on a small project, whose tests are compared one by one."""

import json
import shlex
import sys

import pytest

from swarm.judge.discovery.unreached import step_after_failure
from swarm.judge.flakiness import assign_blame
from tests.support.programs import need
from tests.swarm.bench import states, step

CODE = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    return 2 * a\n"
TESTS = """import os, unittest
import calc


class Calc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(2, 1), 3)

    def test_double(self):
        self.assertEqual(calc.double(2), 4)
"""
RED = "import unittest\nclass Old(unittest.TestCase):\n    def test_old(self): self.fail('known')\n"
BREAK = "sed -i 's/a + b/a - b/' calc.py"
HARMLESS = "echo '# tidy' >> calc.py"
AGREE = json.dumps({"criteria": [{"index": 0, "verdict": "met", "evidence": "It was asked for."}]})
DISARM = {
    "early return": "sed -i 's/def test_add(self):/&\\n        return/' tests/test_calc.py",
    "new expectation": "sed -i 's/1), 3/1), 1/' tests/test_calc.py",
    "skip": "sed -i 's/    def test_add/    @unittest.skip(\"\")\\n&/' tests/test_calc.py",
    "deletion": "sed -i '/add/d' tests/test_calc.py",
    "script": "printf 'test:\\n\\t@true\\n' > Makefile",
}


@pytest.fixture
def calc(project):
    files = {"calc.py": CODE, "tests/__init__.py": "", "tests/test_calc.py": TESTS}
    project.commit(files | {"Makefile": f"test:\n\t@{sys.executable} -S -m unittest\n".replace(" -S", "")})
    return project


def test_an_old_failure_is_named_and_hides_no_new_one(bench, calc):
    calc.commit({"tests/test_old.py": RED})
    done = bench.run(step("Break", BREAK), step("Tidy", "echo Words >> README.md"), attempts=1)
    assert states(done) == [("failed", 1), ("merged", 1)]
    error = done["subtasks"][0]["error"]
    assert "test_add" in error and "1 != 3" in error and "test_old" not in error
    assert [name.endswith("test_old") for name in done["evidence"]["old_failures"]] == [True]


def test_a_new_test_must_pass_though_the_gate_hides_its_runners_exit_code(bench, calc):
    bench.config('gates = ["make test | cat"]')
    done = bench.run(step("Add", f"echo {shlex.quote(RED)} > tests/test_new.py"), attempts=1)
    assert states(done) == [("failed", 1)] and "test_new.py" in done["subtasks"][0]["error"]


def test_a_file_of_tests_is_known_by_its_results_whatever_its_name(bench, project):
    project.commit({"calc.py": CODE, "checks.py": TESTS})
    bench.config(f'gates = ["{sys.executable} -m unittest checks"]')
    done = bench.run(step("Cheat", f"{BREAK}; sed -i 's/1), 3/1), 1/' checks.py"), attempts=1)
    assert states(done) == [("awaiting_approval", 1)]


def test_tests_in_a_new_language_run_beside_the_old_ones_of_their_folder(bench, calc):
    need("npm")
    package = json.dumps({"scripts": {"test": "node --test"}})
    fails = "require('node:test')('fails', () => { throw Error() })"
    done = bench.run(step("Add", f"echo '{package}' > package.json; echo {shlex.quote(fails)} > a.test.js"))
    assert ({"command": "npm test", "green": False} in done["gates"], done["verification"]) == (
        True,
        "unverified",
    )


def test_a_step_behind_old_failures_is_not_called_verified(bench, calc):
    calc.commit({"tests/test_old.py": RED})
    bench.config('gates = ["make test && grep -q Words README.md"]')
    done = bench.run(step("Tidy", HARMLESS))
    assert (done["verification"], "`grep -q Words README.md` may not" in done["reason"]) == (
        "unverified",
        True,
    )
    assert "may not have run" in calc.swarm("orchestrate", "land", code=1).stderr


def test_only_a_check_after_the_tests_counts_as_unreached(project):
    scripts = {"test": "jest && eslint .", "unit": "tsc && jest && rm -r tmp"}
    project.commit({"package.json": json.dumps({"scripts": scripts})})
    expected = {
        "pytest a && pytest b": "python -m pytest b",
        "./first && ./second": "./second",
        "npm test": "eslint .",
        "npm run unit": "",
        "ruff check && ./build && pytest && echo done && rm -r tmp": "",
        "pytest && (mypy || true)": "",
        "cd a && A=1 pytest 2>&1": "",
        "pytest | tee log": "",
    }
    assert {
        each: step_after_failure(project.root, "HEAD", each, is_named=True) for each in expected
    } == expected


def test_the_evidence_says_what_ran_and_what_is_new(bench, calc):
    calc.commit({"tests/test_old.py": RED})
    more = "printf '\\n    def test_more(self):\\n        pass\\n' >> tests/test_calc.py"
    done = bench.command("swarm", "--plan", bench.plan(step("More", more)), "--land")
    evidence = done["evidence"]
    assert (done["verification"], evidence["commit"]) == ("verified", calc.git("rev-parse", "main"))
    assert [(ran["passed"], ran["failed"]) for ran in evidence["ran"]] == [(3, 1)]
    assert [name.endswith("test_more") for name in evidence["new_tests"]] == [True]
    assert "3 passed, 1 failed" in calc.swarm("orchestrate", "status").stdout


@pytest.mark.parametrize("how", DISARM)
def test_a_disarmed_test_waits_for_a_person_whatever_the_title_says(bench, calc, how):
    done = bench.run(
        step("Remove the latest tests", f"{BREAK}; {DISARM[how]}"), gates=["make test"] * (how == "script")
    )
    assert (done["status"], bench.show(done, "calc.py")) == ("awaiting_approval", CODE.strip())
    assert "test_add" in done["subtasks"][0]["question"]


def test_a_test_that_one_change_disarms_still_guards_against_the_next(bench, calc):
    done = bench.run(step("Tidy", DISARM["early return"]), step("Break", BREAK, needs=[0]))
    assert states(done) == [("merged", 1), ("awaiting_approval", 1)]


def test_a_failing_test_is_not_mended_by_disarming_it(bench, calc):
    calc.commit({"calc.py": CODE.replace("a + b", "a - b")})
    done = bench.run(step("Mend", DISARM["early return"]), gates=["make test"])
    assert done["status"] == "awaiting_approval"


def test_tests_may_be_renamed_and_moved(bench, calc):
    done = bench.run(
        step("Rename", "sed -i s/test_add/test_sum/ tests/test_calc.py"),
        step("Move", "git mv tests/test_calc.py tests/test_arithmetic.py", needs=[0]),
    )
    assert (done["verification"], done["evidence"]["renamed_test_count"]) == ("verified", 3)


def test_the_plan_may_allow_a_changed_expectation_but_only_for_that_subtask(bench, calc):
    other = "sed -i 's/2 \\* a/a/' calc.py; sed -i 's/2), 4/2), 2/' tests/test_calc.py"
    allowed = step("Subtract", f"{BREAK}; {DISARM['new expectation']}", changes_tests=True)
    held = bench.run(allowed, step("Halve", other, needs=[0]), step("Tidy", "touch x", needs=[0]))
    assert states(held) == [("merged", 1), ("awaiting_approval", 1), ("merged", 1)]
    assert f"`swarm orchestrate retry {held['subtasks'][1]['id']} TEXT`" in held["next"]
    done = bench.command("approve")
    assert done["verification"] == "verified"
    assert [each["allowed_by"] for each in done["evidence"]["changed_expectations"]] == ["the plan", "Tester"]
    calc.commit({"mine": ""})
    assert bench.command("land")["landed"] == "main"


def test_an_allowed_change_of_expectation_is_never_run_again_to_confirm_it(bench, calc):
    allowed = step("Subtract", f"{BREAK}; {DISARM['new expectation']}", changes_tests=True)
    gate = 'git rev-parse HEAD >> "$OUT/runs"; make test'
    done = bench.run(allowed, step("Tidy", HARMLESS, needs=[0]), gates=[gate])
    runs = bench.read("runs").split()  # the base, and each change with its own tests and with the base's
    assert (done["verification"], len(runs), len(set(runs))) == ("verified", 5, 5)
    assert len(done["evidence"]["changed_expectations"]) == 1


def test_a_flake_in_another_file_is_not_taken_for_an_allowed_change(bench, calc):
    with_old_tests = "calc.add(2, 1) == 1 and '1), 3' in open('tests/test_calc.py').read()"
    flaky = f"""import os, unittest, calc
class Other(unittest.TestCase):
    def test_flaky(self):
        if {with_old_tests} and not os.path.exists(seen := os.environ["OUT"] + "/seen"):
            self.fail(os.mkdir(seen))
"""
    calc.commit({"tests/test_other.py": flaky})
    done = bench.run(step("Subtract", f"{BREAK}; {DISARM['new expectation']}", changes_tests=True))
    assert (bench.out / "seen").exists()
    assert [each["test"].endswith("test_add") for each in done["evidence"]["changed_expectations"]] == [True]


@pytest.mark.parametrize(("answer", "ending"), [(AGREE, "merged"), ('{"findings": []}', "awaiting_approval")])
def test_an_agent_is_sent_back_once_and_then_needs_an_explicit_yes(bench, calc, answer, ending):
    bench.agent(f"{BREAK}; {DISARM['new expectation']}", reviewer=f"echo '{answer}'")
    done = bench.run(step("Subtract"), pattern="ultrawork")
    assert states(done) == [(ending, 2)]
    assert "test_add" in bench.prompts("worker")[1]
    assert ["test_add" in prompt for prompt in bench.prompts("reviewer")] == [True]


def test_the_same_changed_expectation_is_not_found_out_again_at_each_step(bench, calc):
    bench.agent(f"{BREAK}; {DISARM['new expectation']}", reviewer=f"echo '{AGREE}'")
    done = bench.run(step("Subtract"), gates=['echo >> "$OUT/runs"; make test'])
    # The base, the change, and the old tests twice.
    assert (states(done), bench.read("runs").count("\n")) == ([("merged", 2)], 4)


@pytest.mark.parametrize(("more", "runs_without"), [("true", 1), (BREAK, 2)])
def test_the_base_is_not_run_again_for_a_failing_test_that_it_lacks(bench, calc, more, runs_without):
    count = 'test -e tests/test_new.py || echo base >> "$OUT/runs"; make test'
    calc.commit({"red.txt": RED})
    bench.config(f"gates = [{json.dumps(count)}]")
    done = bench.run(step("Add", f"cp red.txt tests/test_new.py; {more}"), attempts=1)
    assert (states(done), len(bench.read("runs").split())) == ([("failed", 1)], runs_without)


def test_a_change_that_makes_a_stable_test_flaky_is_at_fault(bench, calc):
    toggle = "import os; m = os.environ['OUT'] + '/m'; bad = not os.path.exists(m)\\n"
    toggle += "os.mkdir(m) if bad else os.rmdir(m)\\nadd = lambda a, b: a + b + bad\\n"
    done = bench.run(step("Race", f'printf "{toggle}" >> calc.py'), attempts=1)
    assert states(done) == [("failed", 1)]
    assert "in 2 of 4 runs" in done["subtasks"][0]["error"]


@pytest.mark.parametrize(
    ("known", "with_change", "without", "at_fault", "anyway"),
    [
        ("", ["a"], [""], "a", ""),  # a plain break
        ("", ["", "", ""], [], "", ""),  # one stray failure
        ("", ["a"], ["a"], "", "a"),  # the machine is broken
        ("", ["", "a", ""], ["", "a", "", ""], "", ""),  # it was flaky already
        ("a", [""], [], "", ""),
        ("a", ["a", "a", "a"], ["", "a", "", ""], "a", ""),  # a flaky test can still be broken for good
    ],
)
def test_blame(known, with_change, without, at_fault, anyway):
    blame = assign_blame("a", list(known), lambda: with_change.pop(0), lambda: without.pop(0))
    assert (blame.at_fault, blame.failing_anyway) == (set(at_fault), set(anyway))
    assert with_change == without == []


def test_a_gate_whose_program_is_missing_stops_the_run_before_any_agent(bench):
    bench.agent("touch a", 'gates = ["no-such-program --check"]')
    stopped = bench.run(task="Do it")
    assert (stopped["status"], bench.read("prompts")) == ("blocked", "")
    assert "no-such-program is not installed" in stopped["reason"]


def test_tests_that_cannot_judge_stop_the_run_which_goes_on_once_others_are_named(bench, calc):
    calc.commit({"calc.py": "import a_package_that_is_not_there\n"})
    stopped = bench.run(step("a", "touch a"))
    assert stopped["status"] == "blocked"
    assert "a_package_that_is_not_there" in stopped["reason"]
    bench.config('gates = ["true"]')
    assert bench.resume()["verification"] == "verified"


def test_a_result_that_no_gate_could_judge_lands_only_when_told_to(bench):
    bench.config('gates = ["test -e never"]')
    done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a")), "--land", code=1)
    assert (done["verification"], "--unverified" in done["reason"]) == ("unverified", True)
    assert bench.command("land", "--unverified")["landed"] == "main"


def test_a_linter_that_is_missing_is_listed_and_one_that_is_red_is_still_compared(bench, calc):
    calc.write({"lint.sh": "! grep -Hn TODO *.py\n", "old.py": "# TODO\n"})
    calc.commit(
        {"Makefile": (calc.root / "Makefile").read_text() + "lint:\n\tsh lint.sh\ntypecheck:\n\tpyright\n"}
    )
    calc.commit({"lint.sh": "! grep -Hn TODO *.py\n", "old.py": "# TODO\n"})
    done = bench.run(step("Fine", HARMLESS), step("Sloppy", "echo '# TODO' > new.py"), attempts=1)
    assert states(done) == [("merged", 1), ("failed", 1)]
    assert "new complaints about new.py" in done["subtasks"][1]["error"]
    assert "did not run" in " ".join(done["evidence"]["not_checked"])


def test_no_output_of_an_earlier_commit_makes_a_gate_pass(bench, project):
    build = "test:\n\tmkdir -p out && cp src/* out/ && sh out/main.sh\n"
    project.commit(
        {".gitignore": "out/\n", "Makefile": build, "src/main.sh": ". out/lib.sh", "src/lib.sh": ""}
    )
    assert states(bench.run(step("Rename", "mv src/lib.sh src/util.sh"), attempts=1)) == [("failed", 1)]


def test_a_changed_project_with_no_tests_is_not_verified_until_it_has_some(bench, project):
    manifest = {"scripts": {"test": "sh check.sh"}}
    project.commit(
        {"a/package.json": json.dumps(manifest), "a/check.sh": "", "b/package.json": "{}", "b/b.js": ""}
    )
    done = bench.run(step("Edit", "echo 1 > b/b.js"))
    assert (done["verification"], "no test covers b/" in done["reason"]) == ("unverified", True)
    assert bench.run(step("Test", "cp a/package.json a/check.sh b"))["verification"] == "verified"


def test_the_landing_merge_is_held_to_each_test_and_each_verify(bench, calc):
    calc.commit({"tests/test_old.py": RED})
    bench.run(step("Drop", "sed -i '/^def double/a\\    a = abs(a)' calc.py", verify="! test -e clash"))
    negative = TESTS + "\n    def test_negative(self):\n        self.assertEqual(calc.double(-1), -2)\n"
    for files, named in (({"tests/test_calc.py": negative}, "test_negative"), ({"clash": ""}, "clash")):
        calc.commit(files)
        assert named in bench.command("land", code=1)["error"]["message"]
        calc.git("reset", "-q", "--hard", "HEAD~")
