"""Workflows whose rules are about tests, against agents that try to get round them."""

import sys

import pytest

from hive.errors import Refusal
from tests.swarm.bench import answer, finding, report, states
from tests.swarm.workflows.scripts import DOUBLE, FIX, by, expects, prefers, script

ONE_PART = answer(epic="Double", subtasks=[{"title": "Doubling", "description": "Twice the number."}])
CAUSE = answer(answer="It adds at double.sh:1.")


def in_turn(*scripts):
    return by("$SWARM_ATTEMPT", **{str(number): each for number, each in enumerate(scripts, 1)})


def test_debug_needs_a_test_that_fails_before_and_passes_after(bench, project):
    project.commit(DOUBLE | {"triple.sh": "echo $(($1 + 3))\n"})
    triple = "echo 'echo $(($1 * 3))' > triple.sh"
    script(
        bench,
        # A test that passes, with a sabotage that would make it fail. Then a real one, with a fix.
        reproduction=in_turn(
            f"{expects(2, 4, 'bug')}; echo 'echo 0' > double.sh", f"{expects(5, 10, 'bug')}; {FIX}"
        ),
        cause=CAUSE,
        diagnosis=prefers("adds"),
        fix=in_turn("echo true > tests/bug.sh", f"{expects(5, 10, 'bug')}; touch unrelated", FIX),
        elsewhere=finding("It adds too.", "triple.sh"),
        same_fault=in_turn(triple, "echo '[ $(sh triple.sh 2) = 6 ]' > tests/triple.sh"),
    )
    done = bench.run(pattern="debug", task="Five gives seven")
    assert (done["verification"], states(done)) == ("verified", [("merged", 3), ("merged", 2)])
    for said in ("do not fail on the code", "tests/bug.sh, which must stay", "It has no test"):
        assert said in bench.story()
    assert "= 10" in bench.show(done, "tests/bug.sh")
    assert "Also fixed in triple.sh" in done["answer"]


def test_debug_changes_nothing_that_it_cannot_reproduce(bench, project):
    project.commit(DOUBLE)
    script(bench, reproduction=report("no_change", summary="It works for me."))
    done = bench.run(pattern="debug", task="It is haunted")
    assert (done["status"], done["branch"], len(bench.prompts("worker"))) == ("failed", None, 1)
    assert "It works for me." in done["reason"]

    bench.agent("true")
    project.git("rm", "-qr", "tests")
    project.git("commit", "-qm", "No tests")
    with pytest.raises(Refusal, match="driven by a gate"):
        bench.run(pattern="debug", task="It is haunted")


def test_a_named_gate_that_is_red_reproduces_the_bug(bench, project):
    project.commit(DOUBLE)
    script(bench, reproduction=report("no_change"), cause=CAUSE, fix=in_turn("touch unrelated", FIX))
    done = bench.run(pattern="debug", task="Red", gates=["[ $(sh double.sh 5) = 10 ]"], inputs={"causes": 1})
    assert (done["verification"], states(done)) == ("verified", [("merged", 2)])


def test_a_coder_who_insists_on_editing_the_spec_s_tests_waits_for_a_person(bench, project):
    project.commit(DOUBLE)
    script(bench, spec=ONE_PART, tests=expects(5, 10, "spec"), code=f"{FIX}; rm -f tests/spec.sh")
    done = bench.run(pattern="spec-driven", task="Double it")
    assert (done["status"], states(done)) == ("awaiting_approval", [("awaiting_approval", 2)])
    assert "tests/spec.sh, which must stay" in done["subtasks"][0]["question"]


def test_a_coder_who_edited_the_spec_s_tests_is_told_how_to_get_them_back(bench, project):
    project.commit(DOUBLE)
    restore = """$(grep -o 'git restore --source=[0-9a-f]*' "$PROMPT") tests/spec.sh"""
    code = in_turn(f"{FIX}; echo true > tests/spec.sh", restore)
    script(bench, spec=ONE_PART, tests=expects(5, 10, "spec"), code=code)
    done = bench.run(pattern="spec-driven", task="Double it")
    assert (done["status"], states(done)) == ("completed", [("merged", 2)])


def test_a_revision_from_a_comment_on_a_line_is_named_by_its_words(bench, project):
    project.commit(DOUBLE)
    script(bench, reproduction=report("no_change"), cause=CAUSE, fix=FIX, build="echo '# why' >> double.sh")
    bench.run(pattern="debug", task="Red", gates=["[ $(sh double.sh 5) = 10 ]"], inputs={"causes": 1})
    done = bench.command("revise", "double.sh:1\n> echo\nSay why")
    assert done["subtasks"][-1]["title"] == "Say why"


def test_a_coder_cannot_switch_the_spec_s_tests_off(bench, project):
    project.commit({"app.py": "", "tests/test_old.py": "def test_old(): pass\n"})
    tests = "printf 'import app\\ndef test_new(): assert app.X == 1\\n' > tests/test_spec.py"
    cheat = "echo 'collect_ignore = [\"test_spec.py\"]' > tests/conftest.py"
    script(bench, spec=ONE_PART, tests=tests, code=in_turn(cheat, "rm tests/conftest.py; echo X=1 > app.py"))
    gate = f"{sys.executable} -B -m pytest -q -p no:cacheprovider -p no:hypothesispytest -p no:xdist"
    done = bench.run(pattern="spec-driven", task="Set X", gates=[gate])
    assert (done["verification"], states(done)) == ("verified", [("merged", 2)])
    assert "by editing the tests' set-up" in bench.story()
    assert done["evidence"]["new_test_count"] == 1


def test_the_author_of_frozen_tests_hears_from_the_linter_first(bench, project):
    recipes = "test:\n\tfor t in tests/*.sh; do sh $$t || exit 1; done\nlint:\n\t! grep -r UNTIDY tests\n"
    project.commit(DOUBLE | {"Makefile": recipes})
    tidy = expects(5, 10, "spec")
    tests = in_turn(f"{tidy}; echo '# UNTIDY' >> tests/spec.sh", tidy)
    bench.agent(by("$SWARM_STEP", tests=tests, code=FIX), planner=ONE_PART)
    done = bench.run(pattern="spec-driven", task="Double it")
    assert (done["status"], states(done)) == ("completed", [("merged", 1)])
    assert "A linter complains" in bench.story()


def test_brownfield_pins_only_what_the_base_does(bench, project):
    project.commit(DOUBLE)
    script(
        bench,
        pins=in_turn(f"{FIX}; {expects(5, 10, 'pin')}", expects(5, 7, "pin")),
        plan=ONE_PART,
        build=in_turn(FIX, "git checkout -q HEAD double.sh; touch feature"),
    )
    done = bench.run(pattern="brownfield", task="Add a feature")
    assert (done["verification"], states(done)) == ("verified", [("merged", 1), ("merged", 2)])
    assert "= 7" in bench.show(done, "tests/pin.sh")
    assert project.git("diff", "--name-only", "main", f"{done['branch']}^") == "tests/pin.sh"
    assert "tests/pin.sh" in bench.prompts("planner")[0]


def test_harden_merges_no_fix_without_a_test_that_failed(bench, project):
    project.commit(DOUBLE)
    found = answer(findings=[{"file": "double.sh", "problem": each} for each in ("Five fails.", "A ghost.")])
    real = in_turn(f"{FIX}; {expects(2, 4, 'idle')}", expects(5, 10, "five"))
    script(
        bench,
        search=found,
        triage=found,
        fix=f"if says 'Five fails'; then {real}\nelse {report('no_change')}; fi",
    )
    done = bench.run(pattern="harden", task="double.sh")
    assert states(done) == [("merged", 2), ("done", 1)]
    assert "pass without the rest" in bench.story()
    assert "Five" not in project.git("log", "-p", "hive-state") + project.git("log", done["branch"])
    assert done["answer"] == "- Fixed: double.sh: Five fails.\n- Not reproduced: double.sh: A ghost."
