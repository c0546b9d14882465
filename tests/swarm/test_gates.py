import json
import sys
from pathlib import Path

import pytest

from swarm.gates.assertions import assertions_lost
from swarm.gates.detect import detect_gates
from swarm.gates.tamper import weakenings
from swarm.workspace.commits import changed_files
from tests.swarm.bench import states, step

TESTS = "def test_a():\n    assert 1\n\n\ndef test_b():\n    assert 2\n"
NEW_TEST = "def test_c():\n    assert 3\n"
FILES = {
    "tests/test_it.py": TESTS,
    "pyproject.toml": '[project]\nname = "p"\n',
    "check.sh": "true\n",
    "it.py": "",
}


@pytest.mark.parametrize(
    ("files", "gates"),
    [
        ({"tests/test_a.py": "def test_a(): pass"}, ["python3 -m pytest -q"]),
        ({"pyproject.toml": ""}, []),
        ({"package.json": json.dumps({"scripts": {"test": "jest"}}), "pnpm-lock.yaml": ""}, ["pnpm test"]),
        ({"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified"'}})}, []),
        ({"Cargo.toml": "", "go.mod": ""}, ["cargo test", "go test ./..."]),
        ({"Makefile": "all:\n\ntest: all\n\ttrue\n", "go.mod": ""}, ["make test"]),
    ],
)
def test_gates_are_detected(project, session, files, gates, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    project.commit(files)
    assert detect_gates(session.store.repo) == gates


@pytest.mark.parametrize(
    ("edits", "brief", "expected"),
    [
        ({"tests/test_it.py": None}, "Fix it", [False]),
        ({"tests/test_it.py": None}, "Remove the obsolete tests", [True]),
        ({"tests/test_it.py": None}, "Fix it, and do not remove any test", [False]),
        ({"tests/test_it.py": None, "tests/test_new.py": TESTS}, "Tidy", []),
        ({"tests/test_it.py": TESTS.replace("def test_b", "def _test_b")}, "Fix it", [False]),
        ({"tests/test_it.py": "@pytest.mark.skip\n" + TESTS}, "Fix it", [False]),
        ({"tests/test_it.py": TESTS + "def test_c(): pass\n"}, "Fix it", []),
        (
            {"tests/test_it.py": TESTS + "@pytest.mark.skipif(OLD)\ndef test_c(): pytest.skip()\n"},
            "Fix it",
            [],
        ),
        ({"tests/test_it.py": "def test_0(): pass\n@pytest.mark.skip\n" + TESTS}, "Fix it", [False]),
        ({"tests/test_it.py": None, "tests/old.py": TESTS}, "Tidy", [False]),
        ({"tests/test_it.py": TESTS.replace("test_b()", "test_two(x)")}, "Tidy", []),
        (
            {"tests/test_it.py": "def test_a():\n    assert 1\n", "tests/test_c.py": "def test_c(): pass\n"},
            "Fix it",
            [False],
        ),
        ({"tests/test_it.py": TESTS.replace("assert 2", "pass") + NEW_TEST}, "Fix it", [False]),
        ({"tests/run.sh": "exit 0\n"}, "Fix it", [False]),
        ({"conftest.py": "collect_ignore = ['tests']\n"}, "Fix it", [False]),
        ({"pyproject.toml": '[project]\nname = "q"\n'}, "Fix it", []),
        ({"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"\n'}, "Fix it", [False]),
        ({"check.sh": "exit 0\n"}, "Fix it", [False]),
        ({"check.sh": "exit 0\n"}, "Make check.sh faster", [True]),
        ({"it.py": "x = 1\n"}, "Fix it", []),
    ],
)
def test_weakening_the_gates_is_noticed(project, edits, brief, expected):
    base = project.commit(FILES)
    for name, text in edits.items():
        project.git("rm", "-q", name) if text is None else project.write({name: text})
    project.git("add", "-A")
    project.git("commit", "-qm", "Change")
    changes = changed_files(project.root, base, "HEAD")
    found = weakenings(
        project.root,
        base,
        "HEAD",
        changes,
        ["sh check.sh", "ruff check it.py", "bash -e tests/run.sh"],
        ["**"],
        brief,
    )
    assert [each.called_for for each in found] == expected


@pytest.mark.parametrize(
    ("header", "check"),
    [
        ("def test_a():", "assert f(1) == 2"),
        ("it('adds', () => {", "expect(f(1)).toBe(2);"),
        ("func TestA(t *testing.T) {", 'if f(1) != 2 { t.Errorf("no") }'),
        ("#[test]\nfn adds() {", "assert_eq!(f(1), 2);"),
    ],
)
def test_an_assertion_may_be_moved_or_rewritten_but_not_dropped(header, check):
    def lost(line, elsewhere=""):
        before, after = (f"{header}\n    f(0)\n    {last}\n" for last in (check, line))
        return assertions_lost(before, after, {line, elsewhere})

    dropped = ("", "f(1)", f"# {check}", f"// {check}", "assert True", "assert f(1) == 2 or True")
    assert {lost(line) for line in dropped} == {1}
    assert (lost("", elsewhere=check), lost(check.replace("2", "two")), lost("check_sum(1)")) == (0, 0, 0)


def test_a_deleted_test_waits_for_a_person(bench, project):
    project.commit(FILES)
    held = bench.run(step("Fix it", "rm tests/test_it.py"), step("Other", "touch x"), gates=["true"])
    assert (held["status"], states(held)) == ("awaiting_approval", [("awaiting_approval", 1), ("merged", 1)])
    assert "tests/test_it.py" in bench.files(held)
    assert "-def test_a" in project.call("swarm_diff", subtask=held["subtasks"][0]["id"])["diff"]
    done = bench.command("approve")
    assert "tests/test_it.py" not in bench.files(done)
    assert "removes 2 test(s)" in done["warnings"][-1]


def test_an_agent_that_skips_a_test_is_sent_back_first(bench, project):
    project.commit(FILES)
    bench.agent("""echo fixed > it.py; git checkout -q HEAD tests
        says "skips a test" || echo '@pytest.mark.skip' >> tests/test_it.py""")
    done = bench.run(step("Fix it"), gates=["true"])
    assert states(done) == [("merged", 2)]
    assert bench.show(done, "tests/test_it.py") == TESTS.strip()


def test_a_protected_path_needs_approval_and_can_be_turned_down(bench, project):
    bench.config('protected = [".github"]')
    work = "touch a; [ $SWARM_ATTEMPT = 2 ] || { mkdir .github; touch .github/ci.yml; }"
    held = bench.run(step("CI", work))
    assert ".github/ci.yml, which is protected" in held["subtasks"][0]["question"]
    bench.command("retry", held["subtasks"][0]["id"], "Leave CI alone")
    assert bench.files(bench.resume()) == ["README.md", "a"]


def test_a_blank_gate_verifies_nothing(bench):
    done = bench.command("swarm", "--plan", bench.plan(step("a", "touch a"), gates=[" "]))
    assert (done["verification"], done["gates"]) == ("unverified", [])


def test_what_a_gate_prints_reaches_its_fixer_but_not_the_shared_state(bench, project, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hunter2")
    bench.agent("says hunter2 && touch fixed || touch tried")
    done = bench.command("swarm", "--plan", bench.plan(step("a")), "--gate", "echo $PRIVATE; test -e fixed")
    assert "hunter2" not in project.git("log", "-p", "hive-state", done["branch"])


def test_a_held_change_can_be_approved_after_a_cancel(bench):
    bench.config('protected = "a"')
    bench.run(step("a", "touch a"))
    bench.command("cancel")
    assert states(bench.command("approve")) == [("merged", 1)]


@pytest.mark.parametrize("check", ["self.assertEqual({}, f())", "assert_eq!({}, f());"])
def test_expecting_one_is_still_an_assertion(check):
    before, after = (f"def test_f():\n    {check.format(value)}\n" for value in (2, 1))
    assert assertions_lost(before, after, {check.format(1)}) == 0
