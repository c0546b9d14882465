"""Conflicts in one file: those that are resolved, how, and those that are left to a worker."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm.workspace.resolving.edits import stretches
from swarm.workspace.resolving.text import Sides, merge_text


def both_add(template, ours, theirs):
    return Sides(*(template.replace("@", added) for added in ("", ours, theirs)))


ADDITIONS = {
    "entries": ("CHANGELOG.md", "# Log\n@- old\n", "- a\n", "- b\n", "- a\n- b\n"),
    "one new heading": ("NEWS", "@## 1\n", "## 2\n\n- a\n\n", "## 2\n\n- b\n\n", "## 2\n\n- a\n- b\n\n"),
    "an entry stays in its section": ("a.md", "## A\n- 1\n@", "\n## B\n- b\n", "- 2\n", "- 2\n\n## B\n- b\n"),
    "a new file": ("notes.md", "@", "a\n", "b\n", "a\nb\n"),
    "words in prose": ("a.md", "It reads csv@.\n", ", json", ", xml", ", json, xml"),
    "sorted imports": (
        "a.py",
        "@x = 1\n",
        "import os\nimport sys\n",
        "import os\nimport re\n",
        "import os\nimport re\nimport sys\n",
    ),
    "exports": ("a.py", '__all__ = ["a"@]\n', ', "b"', ', "c"', ', "b", "c"'),
    "an empty list": ("a.py", "__all__ = [@]\n", '"b"', '"c"', '"b", "c"'),
    "imported names": ("a.ts", "import { a@ } from './a';\n", ", b", ", c", ", b, c"),
    "blocks that end alike": (
        "a.js",
        "x()\n@",
        "if (a) {\n  go()\n}\n",
        "if (b) {\n  go()\n}\n",
        "if (a) {\n  go()\n}\nif (b) {\n  go()\n}\n",
    ),
    "blocks that start alike": (
        "a.rs",
        "mod a;\n@",
        "#[test]\nfn a() {}\n",
        "#[test]\nfn b() {}\n",
        "#[test]\nfn a() {}\n#[test]\nfn b() {}\n",
    ),
    "a method stays in its class": (
        "a.py",
        "class A:\n    x = 1\n@",
        "class B: ...\n",
        "    def f(self): ...\n",
        "    def f(self): ...\nclass B: ...\n",
    ),
    "last entries in JSON": (
        "a.json",
        '{\n  "a": 1@\n}\n',
        ',\n  "b": 1',
        ',\n  "c": 1',
        ',\n  "b": 1,\n  "c": 1',
    ),
    "first entries in JSON": (
        "a.json",
        '{\n  "a": {\n@  }\n}\n',
        '    "b": 1\n',
        '    "c": 1\n',
        '    "b": 1,\n    "c": 1\n',
    ),
    "a key stays in its table": ("a.toml", "[a]\nx = 1\n@", "[b]\ny = 1\n", "y = 2\n", "y = 2\n[b]\ny = 1\n"),
    "sections": ("a.ini", "[a]\n@", "[b]\nx = 1\n", "[c]\nx = 2\n", "[b]\nx = 1\n[c]\nx = 2\n"),
    "one new table": ("a.toml", "x = 1\n@", "[b]\ny = 1\n", "[b]\nz = 2\n", "[b]\ny = 1\nz = 2\n"),
    "one new key": ("a.json", '{"a": 1@}\n', ', "b": {"c": 1}', ', "b": {"d": 1}', ', "b": {"c": 1, "d": 1}'),
    "objects in a list": ("a.json", "[1@]\n", ', {"b": [1]}', ', {"b": [2]}', ', {"b": [1]}, {"b": [2]}'),
    "one of two new keys": (
        "a.json",
        '{"a": 1@}',
        ', "b": [1], "c": [2]',
        ', "c": [3]',
        ', "b": [1], "c": [2, 3]',
    ),
    "commands": ("list", "start\n@", "echo a\n", "echo b\n", "echo a\necho b\n"),
}


@pytest.mark.parametrize("saved", [str, lambda text: text.replace("\n", "\r\n")], ids=["LF", "CRLF"])
@pytest.mark.parametrize("case", ADDITIONS)
def test_both_additions_are_kept(case, saved):
    path, *texts = ADDITIONS[case]
    template, ours, theirs, expected = map(saved, texts)
    assert merge_text(path, both_add(template, ours, theirs)) == (template.replace("@", expected), False)


@pytest.mark.parametrize("template", ['\ufeff{"a": 1@}\n', '{"a": 1@}', '{"\udce9": 1@}\n'])
def test_a_mark_a_missing_newline_and_stray_bytes_stay(template):
    merged = merge_text("a.json", both_add(template, ', "b": 2', ', "c": 3'))
    assert merged.text == template.replace("@", ', "b": 2, "c": 3')


@pytest.mark.parametrize(
    ("path", "template", "ours", "theirs"),
    [
        ("app.ini", "[a]\n@", "port = 1\n", "port = 2\n"),
        ("app.ini", "[a]\n@", "[b]\nport = 1\n", "[b]\nport = 2\n"),
        (".env.example", "A=1\n@", "PORT=1\n", "export PORT=2\n"),
        ("requirements.txt", "a\n@", "b==1\n", "b>=2\n"),
        ("a.py", "@", "TIMEOUT = 1\n", "TIMEOUT = 2\n"),
        ("a.py", "x = {1: 1@}\n", ", 2: 2", ", 2: 3"),
        ("a.py", "def f(a@): ...\n", ", b=1", ", b=2"),
        ("a.py", "def f(a@): ...\n", ", b=1", ", c"),
        ("a.py", "x = 1@\n", " + a", " * b"),
        ("a.js", "@", "function f() { return 1 }\n", "function f() { return 2 }\n"),
        ("routes.js", "x = {\n@}\n", '  "/a": one,\n', "  '/a': two,\n"),
        ("a.json", '{"a": 1@}\n', ', "b": 1', ', "b": 2'),
        ("a.yaml", "a: 1\n@", "b: 1\n", "b: 2\n"),
        ("a.toml", "a = 1\n@", "b = 1\n", "b = 2\n"),
        ("VERSION", "1.0@\n", ".1", ".2"),
    ],
)
def test_additions_that_contradict_are_a_conflict(path, template, ours, theirs):
    assert merge_text(path, both_add(template, ours, theirs)) is None


@pytest.mark.parametrize(
    ("path", "sides"),
    [
        ("a.py", Sides("v = (1.0)\n", "v = (2.0)\n", "v = (1.1)\n")),
        ("a.py", Sides("if a < b: ...\n", "if a <= b: ...\n", "if a > b: ...\n")),
        ("a.md", Sides("It is on by default.\n", "It is off by default.\n", "It is on by request.\n")),
        ("a.py", Sides("a()\nb()\n", "if x:\n    a()\n    b()\n", "a()\nc()\nb()\n")),
    ],
)
def test_edits_of_one_thing_are_a_conflict(path, sides):
    assert merge_text(path, sides) is None


def test_a_line_that_both_changed_is_merged_by_token_and_needs_a_gate():
    sides = Sides(
        "def f(a, b=1): ...\n", "def f(\n    a,\n    b=2,\n    c=3,\n): ...\n", "def f(a, b=1, d=4): ...\n"
    )
    merged = merge_text("a.py", sides)
    assert "".join(merged.text.split()) == "deff(a,b=2,c=3,d=4):..."
    assert merged.needs_gate


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('[ "$*" = "merge --git base ours theirs -p ./a.py" ] && echo "x = 3" > "$4"', ("x = 3\n", True)),
        ('echo "x = 3" > "$4"; exit 1', None),
        ('echo "x = = 3" > "$4"', None),
    ],
)
def test_mergiraf_is_asked_last_and_is_checked_too(script, expected, tmp_path, monkeypatch):
    """A script stands in for it, since it is in no registry that CI installs from."""
    (tmp_path / "mergiraf").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "mergiraf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert merge_text("a.py", Sides("x = 0\n", "x = 1\n", "x = 2\n")) == expected
    assert merge_text("a.py", Sides("", "x = 1\n", "x = 2\n")) is None


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("abc", max_size=8), min_size=3, max_size=3))
def test_the_stretches_hold_all_of_each_side_once(sides):
    found = list(stretches(*sides))
    assert ["".join(side[stretch[at]] for stretch in found) for at, side in enumerate(sides)] == sides


def test_a_long_line_of_repeated_tokens_is_merged():
    items = "0, " * 1500
    merged = merge_text("a.js", Sides(f"f(a, {items}z)\n", f"f(b, {items}z)\n", f"f(a, {items}y)\n"))
    assert merged.text == f"f(b, {items}y)\n"


def test_a_list_and_the_new_table_after_it_each_keep_their_items():
    ours = 'needs = [\n  "a",\n  "b",\n]\n\n[groups]\ndev = [\n  "c",\n]\n'
    theirs = 'needs = [\n  "a",\n  "d",\n]\n\n[groups]\ndev = [\n  "e",\n]\n'
    merged = merge_text("a.toml", Sides('needs = ["a"]\n', ours, theirs))
    assert merged.text == 'needs = [\n  "a",\n  "b",\n  "d",\n]\n\n[groups]\ndev = [\n  "c",\n  "e",\n]\n'
    assert merge_text("a.toml", Sides('needs = ["a"]\n', ours, theirs.partition("\n\n")[0] + "\n"))
