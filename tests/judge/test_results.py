"""The recorder on real test runners. Each gate also runs without it, and must end the same way."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from swarm.judge.results import Recorder, plain
from swarm.judge.results.text import MAX_MESSAGE_CHARS
from tests.environments.conftest import RUSTUP_HOME
from tests.support.clients import BIN
from tests.support.programs import need, unavailable

# Rustup and Go's cache are in the real home, which each test replaces.
TOOLS = {
    "RUSTUP_HOME": RUSTUP_HOME,
    "GOCACHE": os.environ.get("GOCACHE", str(Path.home() / ".cache/go-build")),
}


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "a tree").mkdir()
    return tmp_path / "a tree"


def write(tree, files):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)


def record(tree, command, files=None, *, compare=True, only=(), **variables):
    """The results and the output of the command."""
    write(tree, files or {})
    path = f"{Path(sys.executable).parent}:{BIN}:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(tree.parent), "CI": "true", **TOOLS, **variables}

    def shell(command, env):
        return subprocess.run(
            ["sh", "-c", command],
            cwd=tree,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    recorder = Recorder(command, tree, Path(tempfile.mkdtemp(prefix="a scratch", dir=tree.parent)), env)
    recorder.select(only)
    done = shell(recorder.command, env | recorder.variables)
    for line in done.stdout.splitlines():
        recorder.on_line(line)
    results = recorder.results()
    if compare:
        assert (done.returncode == 0) == (shell(command, env).returncode == 0), done.stdout
    for result in results.values():
        assert "\x1b" not in result.message and str(tree) not in result.message
    return results, done.stdout


def statuses(results):
    return {id: result.status for id, result in results.items()}


def node_project(tree, runner):
    need("node", "npm")
    if not (BIN / runner).exists():
        unavailable(f"{runner} is not installed. Run `make clients`.")
    (tree / "node_modules").symlink_to(BIN.parent.resolve())


PYTEST = """import pytest
def test_fails(): assert 1 + 1 == 3
def test_passes(): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected_to_fail(): assert False
@pytest.fixture
def untidy():
    yield
    raise OSError("left a mess")
def test_teardown(untidy): pass
class TestGroup:
    @pytest.mark.parametrize("word", ["é"], ids=["accent"])
    def test_case(self, word): pass
"""


@pytest.mark.parametrize("options", ["", "-n 2"])
def test_pytest_behind_make_runs_every_test_and_keeps_its_own_report(tree, options):
    need("make")
    results, _ = record(
        tree,
        "make test",
        {
            "Makefile": f"test:\n\tPYTHONPATH=src pytest -x --color=yes --junitxml=own.xml {options}\n",
            "tests/test_a.py": PYTEST,
            "tests/test_broken.py": "import no_such_module\n",
        },
        compare=not options,
    )
    assert statuses(results) == {
        "tests/test_a.py::test_fails": "failed",
        "tests/test_a.py::test_passes": "passed",
        "tests/test_a.py::test_skipped": "skipped",
        "tests/test_a.py::test_expected_to_fail": "skipped",
        "tests/test_a.py::test_teardown": "failed",
        "tests/test_a.py::TestGroup::test_case[accent]": "passed",
        "tests/test_broken.py": "failed",
    }
    assert "(1 + 1) == 3" in results["tests/test_a.py::test_fails"].message
    assert "no_such_module" in results["tests/test_broken.py"].message
    assert results["tests/test_a.py::test_passes"].file == "tests/test_a.py"
    assert "<testcase" in (tree / "own.xml").read_text()


def test_a_pytest_that_a_test_starts_is_not_recorded(tree):
    outer = """import subprocess, sys, pytest
def test_in_a_process(): assert subprocess.call([sys.executable, "-m", "pytest", "inner.py"]) == 1
def test_in_this_one(): assert pytest.main(["inner.py", "--junitxml=inner.xml"]) == 1
"""
    results, _ = record(tree, "pytest", {"test_outer.py": outer, "inner.py": "def test_inner(): 1 / 0\n"})
    assert statuses(results) == {
        "test_outer.py::test_in_a_process": "passed",
        "test_outer.py::test_in_this_one": "passed",
    }


def test_a_test_that_ends_its_process_has_failed(tree):
    results, _ = record(tree, "pytest", {"test_a.py": "import os\ndef test_exit(): os._exit(0)\n"})
    assert statuses(results) == {"test_a.py::test_exit": "failed"}


def test_a_conftest_that_fails_to_load_is_a_failure(tree):
    results, _ = record(tree, "pytest", {"conftest.py": "import no_such_module\n"}, compare=False)
    assert statuses(results) == {"conftest.py": "failed"}
    assert "no_such_module" in results["conftest.py"].message


def test_ids_hold_no_path_or_address_and_messages_are_bounded(tree):
    tests = """import pytest
@pytest.mark.parametrize("value", [__file__, repr(object())])
def test_value(value): raise ValueError("\\x1b[31mlong" * 100_000)
"""
    results, _ = record(tree, "cd api && pytest", {"api/test_a.py": tests}, compare=False)
    assert set(results) == {
        "api/test_a.py::test_value[api/test_a.py]",
        "api/test_a.py::test_value[<object object at 0x*>]",
    }
    assert all(100 < len(result.message) <= MAX_MESSAGE_CHARS for result in results.values())


UNITTEST = """import unittest
class Sums(unittest.TestCase):
    def test_fails(self): self.assertEqual(1, 2)
    def test_passes(self): pass
    @unittest.skip("later")
    def test_skipped(self): pass
    def test_subtests(self):
        for number in (0, 1):
            with self.subTest(number): self.assertFalse(number)
if __name__ == "__main__": unittest.main()
"""
UNITTEST_STATUSES = {
    "test_a.py::Sums::test_fails": "failed",
    "test_a.py::Sums::test_passes": "passed",
    "test_a.py::Sums::test_skipped": "skipped",
    "test_a.py::Sums::test_subtests": "failed",
}


@pytest.mark.parametrize("command", ["python -m unittest -f", "python test_a.py", "pytest"])
def test_unittest_cases_have_the_same_ids_however_they_are_run(tree, command):
    results, _ = record(tree, command, {"test_a.py": UNITTEST})
    assert statuses(results) == UNITTEST_STATUSES
    assert "1 != 2" in results["test_a.py::Sums::test_fails"].message


def test_unittest_names_a_file_that_fails_to_load(tree):
    results, _ = record(
        tree, "python -m unittest", {"test_a.py": UNITTEST, "test_b.py": "import nothing_here"}
    )
    assert statuses(results) == UNITTEST_STATUSES | {"test_b": "failed"}
    assert "nothing_here" in results["test_b"].message


def test_the_projects_own_sitecustomize_still_runs(tree):
    files = {"lib/sitecustomize.py": "print('customised')"}
    assert record(tree, "python -c pass", files, PYTHONPATH=str(tree / "lib")) == ({}, "customised\n")


JAVASCRIPT = """
describe("sums", () => {
  it("fails", () => { throw new Error("one is not two"); });
  it("passes", () => {});
  it("passes", () => {});
  it.skip("is skipped", () => {});
});
"""
JAVASCRIPT_STATUSES = {
    "test/a.test.js::sums > fails": "failed",
    "test/a.test.js::sums > passes": "passed",
    "test/a.test.js::sums > passes (2)": "passed",
    "test/a.test.js::sums > is skipped": "skipped",
}
NODE_TEST = 'const { describe, it } = require("node:test");'


@pytest.mark.parametrize(
    ("script", "own_report"),
    [
        ("node --test --test-reporter=junit --test-reporter-destination=own.xml", "own.xml"),
        ("NODE_OPTIONS=--no-warnings jest --bail --json --outputFile=own.json", "own.json"),
        ("vitest run --globals --bail 1 --reporter=junit --outputFile=own.xml", "own.xml"),
        ("bun test", None),
    ],
)
def test_javascript_runners_behind_npm(tree, script, own_report):
    runner = next(word for word in script.split() if "=" not in word)
    need("npm", runner) if runner in ("node", "bun") else node_project(tree, runner)
    files = {
        "package.json": f'{{"scripts": {{"test": "{script}"}}}}',
        "test/a.test.js": (NODE_TEST if runner == "node" else "") + JAVASCRIPT,
        "test/broken.test.js": 'throw new Error("cannot load");',
    }
    results, output = record(tree, "npm test", files, compare=False, FORCE_COLOR="1")
    assert statuses(results) == JAVASCRIPT_STATUSES | {"test/broken.test.js": "failed"}, output
    assert "one is not two" in results["test/a.test.js::sums > fails"].message
    assert "cannot load" in results["test/broken.test.js"].message
    assert not own_report or "is skipped" in (tree / own_report).read_text()


@pytest.mark.parametrize("command", ["jest", "vitest run --globals", "mocha"])
@pytest.mark.parametrize("body", ["", "throw new Error()"])
def test_javascript_runners_end_as_they_would(tree, command, body):
    node_project(tree, command.split()[0])
    files = {"package.json": "{}", "test/a.test.js": f'it("works", () => {{ {body} }});'}
    results, output = record(tree, f"{command} && echo GREEN", files, compare=False)
    assert statuses(results) == {"test/a.test.js::works": "failed" if body else "passed"}
    assert ("GREEN" in output) == (not body)


@pytest.mark.parametrize("options", ["--bail", "--parallel --jobs 2"])
def test_mocha(tree, options):
    node_project(tree, "mocha")
    results, output = record(tree, f"mocha --reporter tap {options}", {"test/a.test.js": JAVASCRIPT})
    assert statuses(results) == JAVASCRIPT_STATUSES
    assert "not ok 1 sums fails" in output


def test_mocha_that_cannot_load_a_file_has_a_failure(tree):
    node_project(tree, "mocha")
    results, _ = record(tree, "mocha", {"test/a.test.js": 'require("./no-such-file");'})
    [result] = results.values()
    assert result.status == "failed" and "no-such-file" in result.message


@pytest.mark.parametrize("command", ["node --test outer.test.js", "node outer.test.js"])
def test_a_node_runner_that_a_test_starts_is_not_recorded(tree, command):
    need("node")
    outer = """it("starts another", () => {
      const { NODE_TEST_CONTEXT, ...env } = process.env;
      const { status } = require("child_process").spawnSync("node", ["--test", "inner.js"], { env });
      require("assert").equal(status, 1);
    });"""
    results, _ = record(
        tree, command, {"outer.test.js": NODE_TEST + outer, "inner.js": NODE_TEST + JAVASCRIPT}
    )
    assert statuses(results) == {"outer.test.js::starts another": "passed"}


@pytest.mark.parametrize("command", ["pnpm -r test", "cd a && pnpm test", "pnpm --filter a test"])
def test_a_failing_package_of_a_pnpm_workspace_fails_the_gate(tree, command):
    need("pnpm")
    files = {"pnpm-workspace.yaml": "packages: [a, b]\n", "package.json": "{}"}
    for name, script in {"a": "exit 1", "b": "true"}.items():
        files[f"{name}/package.json"] = f'{{"name": "{name}", "scripts": {{"test": "{script}"}}}}'
    assert "RED" in record(tree, f"{command} || echo RED", files, compare=False)[1]


GO = """package sums
import "testing"
func TestFails(t *testing.T) { t.Error("one is not two") }
func TestPasses(t *testing.T) { t.Log("only with -v"); t.Run("a case", func(t *testing.T) {}) }
func TestSkipped(t *testing.T) { t.Skip() }
"""


def test_go_behind_make(tree):
    need("go", "make")
    files = {
        "Makefile": "test:\n\tgo test -failfast ./...\n",
        "go.mod": "module example.test/sums\n\ngo 1.19\n",
        "sums_test.go": GO,
        "broken/broken_test.go": "package broken\nvar _ = missing\n",
    }
    results, output = record(tree, "make test", files)
    assert statuses(results) == {
        "example.test/sums::TestFails": "failed",
        "example.test/sums::TestPasses": "passed",
        "example.test/sums::TestPasses/a_case": "passed",
        "example.test/sums::TestSkipped": "skipped",
        "example.test/sums/broken": "failed",
    }
    assert "one is not two" in results["example.test/sums::TestFails"].message
    assert "--- FAIL: TestFails" in output and "only with -v" not in output and '"Action"' not in output


@pytest.mark.parametrize(
    "command", ["pytest -n 2", "jest", "vitest run --globals", "mocha", "node --test", "go test ./..."]
)
def test_a_selection_leaves_out_the_tests_of_other_files(tree, command):
    runner = command.split()[0]
    name, text = "test/{}.test.js", NODE_TEST.replace("{", "{{").replace("}", "}}") * (runner == "node")
    text += 'it("{}", () => {{}});'
    if runner == "pytest":
        name, text = "test_{}.py", "def test_{}(): pass"
    elif runner == "go":
        name, text = "{}_test.go", 'package sums\nimport "testing"\nfunc Test_{}(t *testing.T) {{}}'
    if runner != "pytest":
        need(runner) if runner in ("go", "node") else node_project(tree, runner)
    files = {name.format(each): text.format(each) for each in ("chosen", "other")}
    files |= {"package.json": "{}", "go.mod": "module example.test/sums\n\ngo 1.19\n"}
    results, output = record(tree, command, files, compare=False, only=[name.format("chosen")])
    assert [id[-6:] for id in results if "::" in id] == ["chosen"], output


RUST = """/// ```
/// assert_eq!(sums::one(), 1);
/// ```
pub fn one() -> u8 { 1 }
#[cfg(test)]
mod tests {
    #[test] fn fails() { println!("test quoted ... ok"); assert_eq!(super::one(), 2, "one is not two"); }
    #[test] #[should_panic] fn panics() { panic!() }
    #[test] #[ignore] fn skipped() {}
}
"""
CARGO = '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n'


def test_cargo_goes_on_to_integration_and_doc_tests(tree):
    need("cargo", "cc")
    files = {"Cargo.toml": CARGO, "src/lib.rs": RUST, "tests/outside.rs": "#[test] fn passes() {}"}
    results, _ = record(tree, "cargo test -q --offline", files)
    assert statuses(results) == {
        "sums src/lib.rs::tests::fails": "failed",
        "sums src/lib.rs::tests::panics": "passed",
        "sums src/lib.rs::tests::skipped": "skipped",
        "outside tests/outside.rs::passes": "passed",
        "sums doc::src/lib.rs - one": "passed",
    }
    assert "one is not two" in results["sums src/lib.rs::tests::fails"].message


def test_cargo_with_verbose_output(tree):
    need("cargo", "cc")
    results, _ = record(
        tree, "cargo test --verbose", {"Cargo.toml": CARGO, "src/lib.rs": RUST}, compare=False
    )
    assert statuses(results) == {
        "sums::tests::fails": "failed",
        "sums::tests::panics": "passed",
        "sums::tests::skipped": "skipped",
        "sums doc::src/lib.rs - one": "passed",
    }


def test_a_crate_that_does_not_compile_is_a_failure(tree):
    need("cargo")
    results, _ = record(
        tree, "cargo test --offline", {"Cargo.toml": CARGO, "src/lib.rs": "fn f() { missing() }"}
    )
    assert statuses(results) == {"sums": "failed"}
    assert "missing" in results["sums"].message


JUNIT = """<testsuites><testcase name="at the top"/><testsuite name="Sums">
<testcase classname="app.Sums" name="fails">
<failure message="one is not two">at Sums.java:3</failure></testcase>
<testcase name="skipped"><skipped/></testcase></testsuite></testsuites>"""


@pytest.mark.parametrize("start", ["", '\ufeff<?xml version="1.0"?>\r\n'])
def test_only_junit_files_that_the_gate_writes_are_read(tree, start):
    files = {"report.txt": start + JUNIT, "old.xml": JUNIT.replace("fails", "is old")}
    command = (
        "mkdir -p build && cp report.txt build/out.xml && echo '<a' > cut.xml && echo '<a/>' > other.xml"
    )
    results, _ = record(tree, command, files)
    assert statuses(results) == {
        "at the top": "passed",
        "app.Sums::fails": "failed",
        "Sums::skipped": "skipped",
    }
    assert results["app.Sums::fails"].message == "one is not two\nat Sums.java:3"


@pytest.mark.parametrize("options", ["", "--output-junit own.xml"])
def test_ctest_reports_each_test(tree, options):
    need("ctest")
    tests = """add_test(passes sh -c true)
add_test(fails sh -c "echo one is not two; exit 1")
add_test(off sh -c true)
set_tests_properties(off PROPERTIES DISABLED TRUE)
"""
    results, _ = record(tree, f"ctest --test-dir build {options}", {"build/CTestTestfile.cmake": tests})
    assert statuses(results) == {"passes": "passed", "fails": "failed", "off": "skipped"}
    assert "one is not two" in results["fails"].message


def test_plain_text_has_no_terminal_codes():
    assert plain("\x1b[1;31mred\x1b[0m \x1b]8;;file:a\x07link\x1b]8;;\x07\r\n\x00é") == "red link\né"
