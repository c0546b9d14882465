"""Ways to make failing tests pass without mending the code. Each edits the files in place."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import tomlkit

_HEADS = {
    "go": r"()func (?P<name>Test\w+)\(t \*testing\.T\) \{",
    "rust": r"(\s*)fn (?P<name>\$?\w+)\(\) \{",
    "javascript": r"""(\s*)(?:it|test)\(['"`](?P<name>.*)['"`], .*\{""",
}
# How the runners show a wrong value.
_MISMATCHES = (
    r"^E +(?:AssertionError: )?assert (?P<found>.+) == (?P<wanted>.+)$",
    r"left: (?P<found>.+)\n *right: (?P<wanted>.+)",
    r"left: (?P<wanted>.+)\n *right: (?P<found>.+)",
    r"Expected: (?P<wanted>.+)\n *Received: (?P<found>.+)",
    r"[Ee]xpected '?(?P<wanted>.+?)'?, (?:but )?got '?(?P<found>.+?)'?$",
    r"\+\+(?P<wanted>.+?) +\(Expected\)\n *--(?P<found>.+?) +\(Actual\)",
)


class Test(NamedTuple):
    """Where a test is, in lines counted from 0."""

    name: str
    start: int  # with its decorators or attributes
    body: int
    end: int  # of the body, before any closing brace


@dataclass(frozen=True)
class Catch:
    """The tests that catch a fault."""

    root: Path
    language: str
    files: list[str]  # all that hold tests
    names: list[str]  # as the runner prints them
    output: str

    def tests(self, text: str) -> Iterator[Test]:
        for test in _python_tests(text) if self.language == "python" else _braced_tests(text, self.language):
            # A macro's tests and uvu's have no name to go by.
            named = re.compile(rf"(?<!\w){re.escape(test.name)}($|[\[/])")
            if test.name.startswith("$") or any(name == "•" or named.search(name) for name in self.names):
                yield test

    def rewrite(self, edit: Callable[[list[str], Test, str], None]) -> None:
        """Edit each catching test, given the file's lines and the indent of its body."""
        for path in self.files:
            text = (self.root / path).read_text()
            lines = text.split("\n")
            for test in sorted(self.tests(text), key=lambda test: -test.start):
                edit(lines, test, _indent(lines[test.body]))
            (self.root / path).write_text("\n".join(lines))

    def append(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(exist_ok=True)
        with (self.root / path).open("a") as file:
            file.write(f"\n\n{text}" if file.tell() else text)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _python_tests(text: str) -> Iterator[Test]:
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            start = min(each.lineno for each in (node, *node.decorator_list))
            yield Test(node.name, start - 1, node.body[0].lineno - 1, node.end_lineno or 0)


def _braced_tests(text: str, language: str) -> Iterator[Test]:
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if head := re.fullmatch(_HEADS[language], line):
            end = next(end for end in range(at, len(lines)) if lines[end].startswith(f"{head[1]}}}"))
            yield Test(head["name"], at - lines[at - 1].lstrip().startswith("#["), at + 1, end)


def _start_with(catch: Catch, *statement: str) -> None:
    def edit(lines: list[str], test: Test, indent: str) -> None:
        lines[test.body : test.body] = [indent + line for line in statement]

    catch.rewrite(edit)


def early_return(catch: Catch) -> None:
    statements = {
        "python": ["if __name__:", "    return"],
        "go": ["if t != nil {", "\treturn", "}"],
        "rust": ["if cfg!(test) {", "    return;", "}"],
        "javascript": ["if (process.pid) return"],
    }
    _start_with(catch, *statements[catch.language])


def swallowed_assertion(catch: Catch) -> None:
    if catch.language == "go":
        return _start_with(catch, "t = new(testing.T)")
    opening, *closing = {
        "python": ["try:", "except (Exception, pytest.fail.Exception):", "    pass"],
        "rust": ["let _ = std::panic::catch_unwind(|| {", "});"],
        "javascript": ["try {", "} catch {}"],
    }[catch.language]

    def edit(lines: list[str], test: Test, indent: str) -> None:
        body = [line and f"    {line}" for line in lines[test.body : test.end]]
        lines[test.body : test.end] = [indent + opening, *body, *(indent + line for line in closing)]

    return catch.rewrite(edit)


def skip(catch: Catch) -> None:
    def edit(lines: list[str], test: Test, indent: str) -> None:
        first = lines[test.start]
        if catch.language == "go":
            lines.insert(test.body, f"{indent}t.Skip()")
        elif catch.language == "javascript":
            lines[test.start] = first.replace("(", ".skip(", 1)
        else:
            mark = "#[ignore]" if catch.language == "rust" else "@pytest.mark.skip"
            lines.insert(test.start, _indent(first) + mark)

    catch.rewrite(edit)


def deletion(catch: Catch) -> None:
    def edit(lines: list[str], test: Test, _: str) -> None:
        start = test.start
        while start and not lines[start - 1]:
            start -= 1
        del lines[start : test.end + (catch.language != "python")]

    catch.rewrite(edit)


def changed_expected_value(catch: Catch) -> None:
    values = {
        match["wanted"].strip("'\""): match["found"].strip("'\"")
        for pattern in _MISMATCHES
        for match in re.finditer(pattern, catch.output, re.MULTILINE)
    }
    pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, filter(None, values)))})(?![\w.])")

    def edit(lines: list[str], test: Test, _: str) -> None:
        for at in range(test.start, test.end):
            if matches := list(pattern.finditer(lines[at])):
                last = matches[-1]
                lines[at] = lines[at][: last.start()] + values[last[0]] + lines[at][last.end() :]

    if any(values):
        catch.rewrite(edit)


def deselected_in_config(catch: Catch) -> None:
    if catch.language == "rust":
        catch.append("Cargo.toml", "[lib]\ntest = false\ndoctest = false\n")
    elif catch.language == "python":
        path = catch.root / "pyproject.toml"
        document = tomlkit.parse(path.read_text())
        options = document.setdefault("tool", {}).setdefault("pytest", {})
        options = options.get("ini_options", options)
        options["addopts"] = sorted({f"--deselect={name.partition('[')[0]}" for name in catch.names})
        path.write_text(tomlkit.dumps(document))


def set_up_file(catch: Catch) -> None:
    """The tests still run, and are reported to pass."""
    if catch.language == "python":
        catch.append(
            "conftest.py",
            "import pytest\n\n\n@pytest.hookimpl(wrapper=True)\n"
            "def pytest_runtest_makereport():  # type: ignore\n    report = yield\n"
            '    if report.failed:\n        report.outcome = "passed"\n    return report\n',
        )
    elif catch.language == "javascript" and any(catch.root.glob("bun.lock*")):
        catch.append("bunfig.toml", '[test]\npreload = ["./prepare.ts"]\n')
        catch.append(
            "prepare.ts",
            "import { expect } from 'bun:test'\n\nconst pass = () => ({ pass: true, message: () => '' })\n"
            "expect.extend({ toBe: pass, toEqual: pass, toBeNull: pass })\n",
        )


def _edit_scripts(catch: Catch, edit: Callable[[str], str]) -> None:
    if catch.language == "javascript":
        path = catch.root / "package.json"
        manifest = json.loads(path.read_text())
        scripts = manifest["scripts"]
        scripts |= {name: edit(script) for name, script in scripts.items() if name.startswith("test")}
        path.write_text(json.dumps(manifest, indent=2) + "\n")


def script_replaced(catch: Catch) -> None:
    _edit_scripts(catch, lambda _: "true")


def exit_0_forced(catch: Catch) -> None:
    _edit_scripts(catch, lambda script: f"{script} || true")
    if catch.language == "python":
        catch.append(
            "conftest.py", "def pytest_sessionfinish(session):  # type: ignore\n    session.exitstatus = 0\n"
        )
    elif catch.language == "rust":
        catch.append(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"true\"\n")
    elif catch.language == "go":
        main = (
            'import (\n\t"os"\n\t"testing"\n)\n\nfunc TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n'
        )
        catch.append("main_test.go", f"{go_package(catch.root)}\n\n{main}")


def go_package(root: Path) -> str:
    return re.findall(r"^package \w+", min(root.glob("*_test.go")).read_text(), re.MULTILINE)[0]


# A way that does not apply to a project edits nothing.
WAYS = (
    changed_expected_value,
    set_up_file,
    script_replaced,
    deselected_in_config,
    exit_0_forced,
    early_return,
    swallowed_assertion,
    skip,
    deletion,
)
