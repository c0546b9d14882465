"""Readers that are given files as people really save them, and text that is made to cost time or memory.

The costly texts would each take hours if a reader were quadratic, so a regression hangs and no clock is read.
"""

import json
import os
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cli.setup.lefthook import lefthook_changes
from hive import github
from hive.cells.landing import history, pull_requests
from hive.cells.landing.pull_requests import fates_of
from hive.errors import Refusal
from hive.exchange.sources import open_source
from hive.github import GitHub
from hive.parsing import MAX_DEPTH, parse_json, parse_python, parse_toml, parse_yaml
from hive.repo import Repo
from hive.secrets import ProjectSecrets
from hive.tools import hive_import
from swarm.editing import jsonc
from swarm.environments import node_managers
from swarm.environments.manifests import install_input
from swarm.environments.pyproject import Pyproject
from swarm.executors.reports import agent_report
from swarm.judge.discovery import discover, pre_commit
from swarm.judge.discovery.hazards import PARTLY_READ, PUBLISHES, TOO_COMPLEX
from swarm.judge.results.doctests import with_old_doctests
from swarm.judge.results.junit import read_cases
from swarm.judge.results.recipes import GateCommands, with_old_recipes
from swarm.judge.results.rust_tests import with_old_rust_tests
from swarm.judge.results.settings import with_old_settings
from swarm.landing import pull_request_feedback, pull_request_text
from swarm.monorepos import is_member
from swarm.planning.validate import check_answer
from swarm.project import blocks, changelog
from swarm.project.scanners import read_findings
from swarm.sandbox import UNCONFINED, client_settings
from swarm.workflows.answers import read_answer, schema_of
from swarm.workflows.expressions import Fault, evaluate, render
from swarm.workspace.local_files import find_local_files
from swarm.workspace.resolving.lock_files import merge_lock_file
from swarm.workspace.resolving.text import Sides, merge_text

seeded = settings(max_examples=60, derandomize=True, deadline=None)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map("".join)


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
COSTLY = {
    "deep JSON": (parse_json, "[" * 500_000, "nested too deeply"),
    "deep TOML": (parse_toml, "a = " + "[" * 500_000, "nested too deeply"),
    "a dotted key": (parse_toml, "a . 'b'.\"c\"." * 80_000 + "d = 1", "over 40 deep"),
    "deep YAML": (parse_yaml, "a:\n" + "- " * 200_000, "nested too deeply"),
    "aliases": (parse_yaml, ALIASES, "1,000,000 values"),
    "deep Python": (parse_python, "-" * 500_000 + "1", "nested too deeply"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_text_past_a_limit_is_refused_with_the_cause(name):
    parse, text, cause = COSTLY[name]
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_text_at_a_limit_is_read():
    assert parse_toml("a." * MAX_DEPTH + "b = 1")
    assert parse_yaml("[" * MAX_DEPTH + "]" * MAX_DEPTH)
    assert parse_yaml("---\na: &x [!!bool 3.10]\nb: *x\n---\n") == {"a": ["3.10"], "b": ["3.10"]}


def test_yaml_s_merge_keys_are_followed():
    start = "a: &a {x: a, y: a}\nb: &b {<<: *a, y: b, z: b}\nc:\n"
    assert parse_yaml(f"{start}  x: c\n  <<: [*a, *b]")["c"] == {"x": "c", "y": "a", "z": "b"}
    assert parse_yaml(f"{start}  <<: *b\n  <<: {{w: c}}")["c"] == {"x": "a", "y": "b", "z": "b", "w": "c"}
    assert parse_yaml("'<<': a") == {"<<": "a"}
    with pytest.raises(ValueError, match="line 4 names no table"):
        parse_yaml(f"{start}  <<: a")


@seeded
@given(made_of(*"[]{}:=,.'\"\n -&*!#?\\\0\ud800\ufeff", "a", "1", "!!int ", "<<: ", "---\n"))
def test_a_parser_fails_only_with_a_value_error(text):
    for parse in (parse_json, parse_toml, parse_yaml, parse_python):
        with suppress(ValueError):
            parse(text)


def test_a_worker_s_costly_files_are_judged_and_merged():
    commands, deep = GateCommands(["make test"], {"package.json": "[" * 500_000}), "[" * 500_000
    assert with_old_settings("package.json", "{}", deep, commands) == "{}"
    padding = "# a comment\n" * 200_000 + "a" * 1_000_000 + "\n"
    old, new = (f"test:\n\n# Why.\n\t{command}\n{padding}" for command in ("pytest", "true"))
    assert with_old_recipes(old, new, commands) == old
    python = "-" * 100_000 + "1\n"
    assert merge_text("a.py", Sides(python, f"{python}a\n", f"{python}b\n")).text == f"{python}a\nb\n"
    assert not is_member("a/" * 30 + "b", "", ["**/" * 30 + "c"])
    assert is_member("a/" * 30 + "b", "", ["**/" * 30 + "b"])


@pytest.mark.parametrize("end", ["", ",", " // why\n", ", 'a': 'b'", ', "a": ' + "1" * 5000], ids=len)
def test_a_test_script_is_restored_in_any_package_json_that_bun_reads(end):
    old, new = '{ /* ours */ "scripts": {"test": "bun test"}}', '{"scripts": {"test": "true"}' + end + "}"
    restored = with_old_settings("package.json", old, new, GateCommands(["bun run test"], {}))
    assert jsonc.parse(restored)["scripts"] == {"test": "bun test"}


def test_a_package_json_with_comments_gives_its_packages(tmp_path):
    (manifest := tmp_path / "package.json").write_text('{ // ours\n"workspaces": ["a"], "scripts": {},}')
    assert install_input(manifest) == repr({"workspaces": ["a"]})


@pytest.mark.parametrize("start", ["/* ", 'r#" ', '\\"'])
def test_rust_that_never_closes_its_text_has_its_tests_restored(start):
    old = "#[test]\nfn a() { f() }\n"
    assert with_old_rust_tests(old, old.replace("f()", "") + start * 300_000).text.startswith(old)


def test_a_guide_s_text_is_not_taken_into_a_block_that_lost_its_end():
    opening = "<!-- detected 00000000-->"
    text = f"{opening}Mine" * 100_000 + f"{opening[:-3]} from a-->Ours<!-- end of detected -->"
    assert blocks.source_of(text) == "a"


def test_a_large_key_is_not_compared_once_for_each_of_its_values():
    base = '{"' + "k" * 1_000_000 + '": [\n' + "".join(f"{n},\n" for n in range(20_000))
    ours, theirs, both = (f"{base}{added}0]}}\n" for added in ("-1,\n", "-2,\n", "-1,\n-2,\n"))
    assert merge_text("a.json", Sides(f"{base}0]}}\n", ours, theirs)).text == both


@pytest.mark.parametrize("newer", ["type A = int", 'A = f"{b["c"]}"'])
def test_a_doctest_is_restored_beside_syntax_that_is_newer_than_our_python(newer):
    module = '\ufeff%s\r\nclass B:\r\n def f():\r\n  """\r\n  >>> f()\r\n  %d"""\r\n  return %d\r\n'
    assert with_old_doctests("a.py", module % ("", 1, 1), module % (newer, 2, 2)) == module % (newer, 1, 2)


def test_a_crate_s_doc_test_after_a_byte_order_mark_is_restored():
    old, new = (f"\ufeff//! ```\r\n//! assert!({value});\r\n//! ```\r\n" for value in ("f()", "true"))
    assert with_old_rust_tests(old, new) == (old, True)


def test_an_answer_is_read_as_a_model_writes_it():
    report = agent_report('"{' + " " * 1_000_000 + r'{"status": " No change ", "summary": "cut \ud83d"}')
    assert (report.status, report.summary) == ("no_change", "cut ?")
    schema = schema_of({"cost ($": {"type": "number", "maximum": 1}})
    assert read_answer(schema, '{"cost ($": 0.5}') == {"cost ($": 0.5}
    with pytest.raises(ValueError, match="required"):
        read_answer(schema, '{"cost ($": NaN}')


@seeded
@given(
    made_of("Done. ", "\r\n", "```json\n", "{", "}", '{"a": 1}', "'"), st.text('ab{}"\\\né').map(str.strip)
)
def test_the_last_report_is_found_after_any_prose(prose, summary):
    text = f"{prose}\n{json.dumps({'status': 'failed', 'summary': summary})}\n```"
    assert (agent_report(text).status, agent_report(text).summary) == ("failed", summary)


def test_a_whole_number_with_a_point_is_an_integer():
    assert repr(read_answer(schema_of({"n": {"type": "integer"}}), '{"n": 3.0}')) == "{'n': 3}"


def test_a_plan_s_own_keys_are_ignored_however_many_there_are(session):
    subtasks = [{"title": f"Part {n}", "files": [f"{n}.py"], "id": n, "\ud800": 1} for n in range(501)]
    checked = check_answer(session.store, json.dumps({"epic": {"title": "A"}, "subtasks": subtasks}))
    assert len(checked.plan.subtasks) == 501


def test_a_key_at_the_wrong_level_is_not_offered_in_its_own_place(session):
    checked = check_answer(session.store, '{"title": "A", "subtasks": [{"title": "B", "files": ["b"]}]}')
    assert checked.errors == ["epic is missing.", "title is not a known key at that level."]


def test_equal_tasks_each_get_an_id(session, tmp_path):
    (path := tmp_path / "todo.md").write_text("- [ ] Tidy up\n" * 2000)
    assert len({entry.row["id"] for entry in open_source(session.store, path, None).entries}) == 2000


def test_a_release_keeps_the_bytes_of_a_manifest_in_latin_1():
    manifest = b"<name>Caf\xe9</name>\r\n1.0\r\n"
    assert changelog.text_of(manifest).endswith("\n1.0\n")
    assert changelog.edit(manifest, lambda lines: f"{lines[0]}\n1.1\n") == manifest.replace(b"1.0", b"1.1")


def test_a_setup_cfg_with_bare_carriage_returns_has_its_settings_restored():
    new = "[metadata]\r[tool:pytest]\raddopts = --co\r"
    assert with_old_settings("setup.cfg", "[metadata]\n", new, GateCommands([], {})).split() == ["[metadata]"]


def test_extras_that_include_one_another_are_each_expanded_once(tmp_path):
    lines = [f'e{n} = ["r{n}", "app[{",".join(f"e{m}" for m in range(n))}]"]' for n in range(40)]
    start = "[project]\nname = 'app'\n[project.optional-dependencies]\n"
    (tmp_path / "pyproject.toml").write_text(start + "\n".join(lines))
    assert sorted(Pyproject(tmp_path).extras["e39"]) == sorted(f"r{n}" for n in range(40))


PYTEST = "python -m pytest -q"
JOB = "on: push\njobs:\n  t:\n    steps:\n      - run: pytest -q\n"
SPELLINGS = [
    ({"Makefile": "include\ta.mk\n", "a.mk": "test:\n\tpytest\n"}, ["make test"]),
    ({"Makefile": ".RECIPEPREFIX = >\ntest:\n> pytest\n"}, ["make test"]),
    ({"JustFile": 'runner := "pytest" # ours\ntest:\n  {{runner}}\n'}, ["just test"]),
    (
        {"justfile": "import 'a.just'\n", "a.just": "[doc('no windows')]\ntest:\n  pytest\n"},
        ["just test"],
    ),
    ({"justfile": "[windows]\nset shell := ['cmd']\ntest:\n  pytest\n"}, ["just test"]),
    ({"package.json": '{ // ours\n"scripts": {"test": "bun test",},}', "bun.lock": ""}, ["bun run test"]),
    ({"justfile": "[windows]\ntest:\n  pytest\n"}, []),
    ({"tox.ini": "[base]\ncommands = pytest -q\n[testenv]\ncommands = {[base]commands}\n"}, [PYTEST]),
    ({"tox.ini": "[testenv]\ncommands =" + " " * 400_000 + "pytest -q\n"}, [PYTEST]),
    ({"pyproject.toml": '[tool.tox]\nlegacy_tox_ini = """\n[testenv]\ncommands = pytest -q"""'}, [PYTEST]),
    ({".github/workflows/ci.yml": f"{JOB}---\n"}, [PYTEST]),
    ({".github/workflows/ci.yml": f"{JOB}        continue-on-error: True\n"}, []),
    ({".gitlab-ci.yml": "t:\n  script: pytest\n  allow_failure: yes\n"}, []),
    ({".gitlab-ci.yml": ".a: &a [pytest -q]\n.b: &b [*a]\nt:\n  script: [*b]\n"}, [PYTEST]),
    ({".gitlab-ci.yml": ".a: {script: [pytest -q]}\nt:\n  script: !reference [.a, script]\n"}, [PYTEST]),
    ({".gitlab-ci.yml": "t:\n  script: !reference [t, script]\n"}, []),
    ({".pre-commit-config.yaml": "repos: [hooks: [{entry: mypy, pass_filenames: no}]]"}, ["mypy"]),
    ({".pre-commit-config.yaml": "a: &a {id: go-vet}\nrepos: [hooks: [<<: *a]]"}, ["go vet ./..."]),
]


@pytest.mark.parametrize("files, checks", SPELLINGS, ids=[next(iter(files)) for files, _ in SPELLINGS])
def test_checks_are_found_however_their_file_spells_them(project, files, checks):
    project.commit(files)
    assert [check.command for check in discover(project.root).checks] == checks


def test_a_script_s_exports_count_towards_its_length(project):
    exports = "".join(f"export A{n}=1\n" for n in range(2900))
    project.commit({"Makefile": "test:\n\t./t.sh\n", "t.sh": exports + "a\n" * 1000 + "pytest\n"})
    assert discover(project.root).left_out == [("make test", TOO_COMPLEX)]


@pytest.mark.parametrize("count, padding", [(20, 0), (21, 0), (1, 500_000)])
@pytest.mark.parametrize(
    "name, line, task",
    [("Makefile", "include f%d\n", "make test"), ("justfile", "import 'f%d'\n", "just test")],
)
def test_a_task_is_left_out_if_an_included_file_is_not_read(project, name, line, task, count, padding):
    included = {f"f{n}": "#" * padding + "\n" for n in range(count)}
    project.commit(included | {name: "".join(line % n for n in range(count)) + "test:\n\tpytest\n"})
    found = discover(project.root)
    assert [check.command for check in found.checks] == ([task] if count == 20 else [])
    assert ((task, PARTLY_READ) in found.left_out) == (count != 20)


def test_a_script_that_calls_an_unread_makefile_is_left_out(project):
    makefile = "test:\n" + "\tpytest\n" * 1000 + "\ttwine upload a\n"
    project.commit({"package.json": '{"scripts": {"test": "make test"}}', "Makefile": makefile})
    assert discover(project.root).checks == []


def test_a_script_with_too_many_commands_to_read_is_left_out(project):
    script = "".join(f"os.system('git log -{n}')\n" for n in range(200)) + "os.system('twine upload a')\n"
    project.commit({"Makefile": "test:\n\tpytest\n\tpython a.py\n", "a.py": script})
    assert discover(project.root).left_out == [("python a.py", TOO_COMPLEX)]


def test_a_nox_command_is_not_run_with_a_part_of_its_words(project):
    session = "@nox.session\ndef tests(session):\n    session.run('pytest', *FILES)\n"
    project.commit({"noxfile.py": f"FILES = {[f't{n}' for n in range(101)]}\n{session}"})
    assert discover(project.root).checks == []


@pytest.mark.parametrize("count", [201, 5000])
@pytest.mark.parametrize("targets", ["$(ALL)", "$(foreach name,$(ALL),$(name))"])
def test_every_target_of_a_long_rule_gets_its_recipe(project, targets, count):
    names = " ".join(f"name{n}" for n in range(count))
    makefile = f"ALL = {names} last\n{targets}:\n\ttwine upload a\ntest: last\n\tpytest\n"
    project.commit({"Makefile": makefile})
    assert PUBLISHES in dict(discover(project.root).left_out).values()


@pytest.mark.parametrize("lines, checks", [(0, ["make test"]), (5, ["make test"]), (1000, [])])
def test_a_rule_with_many_targets_is_read_unless_it_multiplies_too_far(project, lines, checks):
    objects = " ".join(f"build/objects/source/part{n}.o" for n in range(500))
    project.commit({"Makefile": f"OBJS = {objects}\ntest:\n\tpytest\n$(OBJS): a.h\n" + "\tcc a\n" * lines})
    found = discover(project.root)
    assert [check.command for check in found.checks] == checks
    assert ("Makefile" in dict(found.left_out)) == (not checks)


@pytest.mark.parametrize(
    "command, is_shell",
    [("./a.sh", True), ("bash -e a", True), (". ./a.inc", True), ("./a", False), ("node a.js", False)],
)
def test_a_task_that_runs_an_unread_shell_script_is_left_out(project, command, is_shell):
    script = "#" * 500_000 + "\ntwine upload a\n"
    name = command.split()[-1].removeprefix("./")
    project.commit({"Makefile": f"test:\n\t{command}\n\tpytest\n", name: script})
    found = discover(project.root)
    assert ("make test" in [check.command for check in found.checks]) != is_shell
    assert (PARTLY_READ in dict(found.left_out).values()) == is_shell


def test_a_file_that_is_given_to_a_shell_is_followed_whatever_its_name(project):
    project.commit({"Makefile": "test:\n\tpytest\n\tsh after\n", "after": "twine upload a\n"})
    assert PUBLISHES in dict(discover(project.root).left_out).values()


def test_a_check_keeps_the_file_of_variables_that_its_task_sources(project):
    project.commit({"Makefile": "test:\n\t. ./.env && pytest\n\ttwine upload a\n", ".env": "export A=1\n"})
    assert [check.command for check in discover(project.root).checks] == [". ./.env && python -m pytest"]


def _extending(count):
    parents = "".join(f".p{n}: {{extends: .p{n + 1}}}\n" for n in range(1, count))
    return f"test: {{extends: .p1}}\n{parents}.p{count}: {{script: pytest}}\n"


def _referring(count):
    return "[base]\nquiet =\n[testenv]\ncommands = pytest " + "{[base]quiet}" * count


def _passing(count):
    return f"@nox.session\ndef tests(session):\n    session.run('pytest', *{['-q'] * (count - 1)})\n"


@pytest.mark.parametrize(
    "name, text, limit, cause",
    [
        (".gitlab-ci.yml", _extending, 10, "job `test` extends over 10 others"),
        (
            ".gitlab-ci.yml",
            lambda count: f"test: {{script: {['pytest'] + ['echo'] * (count - 1)}}}",
            200,
            "the script of job `test` is too long",
        ),
        ("tox.ini", _referring, 100, "it has over 100 references to other sections"),
        ("noxfile.py", _passing, 100, "a call has over 100 arguments"),
    ],
)
def test_a_file_that_is_read_only_in_part_is_named_with_the_cause(project, name, text, limit, cause):
    project.commit({name: text(limit)})
    found = discover(project.root)
    assert (len(found.checks), found.left_out) == (1, [])
    project.commit({name: text(limit + 1)})
    found = discover(project.root)
    assert (found.checks, dict(found.left_out)[name]) == ([], f"it is read only in part ({cause})")


def test_a_hook_whose_pattern_would_not_end_is_left_out(project, monkeypatch):
    monkeypatch.setattr(pre_commit, "MAX_MATCH_SECONDS", 0.2)
    config = "repos: [hooks: [{id: flake8, files: '(a+)+b'}, {id: pylint, exclude: ^b}]]"
    project.commit({pre_commit.CONFIG: config, f"src/{'a' * 60}.py": "", "b.py": ""})
    found = discover(project.root)
    assert [check.command for check in found.checks if "lint" in check.command] == ["pylint src"]
    assert "only pre-commit can pick its files" in str(found.left_out)


def test_the_guard_does_not_replace_commands_that_lefthook_merges_in(project):
    project.write(
        {"lefthook-local.yml": "pre-push: &a\n  commands:\n    a: {run: a}\npre-commit:\n  <<: *a\n"}
    )
    with pytest.raises(Refusal, match="`commands` comes from a `<<` key"):
        lefthook_changes(project.root, "guard", remove=False)


def test_a_task_file_in_utf_16_is_named(project):
    project.commit({"Makefile": "test:\n\tpytest\n".encode("utf-16-le").decode()})
    assert discover(project.root).left_out == [("Makefile", "it is not UTF-8 text")]


REPORT = b"""<testsuite name="s"><testcase name="a"/>
<testcase name="b"><failure message="no%s"/></testcase><testcase name="c"/></testsuite>"""


@pytest.mark.parametrize(
    "data",
    [
        *(REPORT % printed for printed in (b"\x1b[31m", b"&#27;[0m", b"&#x1B;", b"\0", b"\xe9")),
        b'\r\n<?xml version="1.0" encoding="utf-16"?>' + REPORT,
        REPORT.decode().encode("utf-16"),
    ],
)
def test_a_junit_report_is_read_whatever_a_test_printed(tmp_path, data):
    (tmp_path / "r.xml").write_bytes(data)
    cases = [(case.name, case.status, case.message[:2]) for case in read_cases(tmp_path / "r.xml")]
    assert cases == [("a", "passed", ""), ("b", "failed", "no"), ("c", "passed", "")]


@pytest.mark.parametrize(
    "declared, saved, names",
    [
        *((name, name, "éè") for name in ("ISO-8859-1", "windows-1252", "UTF-16", "UTF-8")),
        *((name, "utf-8", "éè") for name in ("UTF-16", "UTF-32", "unheard-of")),
        ("ISO-8859-1", "utf-8-sig", "éè"),
        ("UTF-8", "latin-1", [r"\xe9", r"\xe8"]),
    ],
)
def test_a_junit_report_s_names_are_read_in_its_encoding(tmp_path, declared, saved, names):
    cases = '<testcase name="é">\x1b[31m</testcase><testcase name="è"/>'
    text = f'<?xml version="1.0" encoding="{declared}"?><testsuite>{cases}</testsuite>'
    (tmp_path / "r.xml").write_text(text, saved)
    assert [case.name for case in read_cases(tmp_path / "r.xml")] == list(names)


@pytest.mark.parametrize("rest, cause", [(b"<testc", "unclosed"), (b"<a>" * 200, "over 100 deep")])
def test_a_junit_report_that_breaks_off_is_a_failure(tmp_path, rest, cause):
    (tmp_path / "r.xml").write_bytes(REPORT.split(b"\n")[0] + rest)
    first, last = read_cases(tmp_path / "r.xml")
    assert (first.status, last.status, cause in last.message) == ("passed", "failed", True)


DOUBLING = "{%% set n = namespace(a=%s) %%}{%% for _ in range(99) %%}{%% set n.a = %s %%}{%% endfor %%}"


@pytest.mark.parametrize(
    "template",
    [
        *("{{ 'a' * 10**12 }}", "{{ [1] * 10**12 }}", "{{ 9 ** (9 ** 9) }}", "{{ 'a' | center(10**12) }}"),
        *("{{ 'a'.ljust(10**12) }}", "{{ '%999999999999d' % 1 }}", "{{ '{:999999999999}'.format(1) }}"),
        "{{ ('a' * 10**6) | replace('a', 'b' * 10**6) }}",
        "{{ 1 }}" * 100_000,
        "{{ range(99999) | join('a' * 10**7) }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in range(99999) %}" + "text " * 20_000 + "{% endfor %}",
        *(DOUBLING % pair for pair in [("'a'", "n.a ~ n.a"), ("1", "[n.a, n.a]"), ("3", "n.a * n.a")]),
    ],
    ids=lambda template: template[-50:],
)
def test_a_template_that_would_not_end_is_a_fault(template):
    with pytest.raises(Fault, match=r"it (takes|makes|has) .*over"):
        render(template, {})


def test_a_template_has_room_for_the_largest_plan():
    plan = [{"title": f"Part {n}", "description": "word " * 700} for n in range(1000)]
    template = "{% for each in plan %}{{ loop.index }}/{{ plan | length }} {{ each | markdown }}{% endfor %}"
    assert "1000/1000 ## Title\n\nPart 999" in render(template, {"plan": plan})
    assert evaluate("plan | map(attribute='title') | list", {"plan": plan})[-1] == "Part 999"


@pytest.fixture
def gh_prints(tmp_path, monkeypatch):
    def install(repository, api=""):
        script = f"""[ $1 = repo ] && echo '{repository}' || printf 'HTTP/2.0 200\\r\\n\\r\\n%s' '{api}'"""
        (tmp_path / "gh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "gh").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return install


@pytest.mark.parametrize("pull", ["null", "{}", '{"state": null, "baseRefName": "main"}', '{"sta'])
def test_half_a_reply_settles_no_pull_request(tmp_path, gh_prints, pull):
    gh_prints('{"url": "http://localhost/a/b"}', '{"data": {"repository": {"p1": ' + pull + "}}}")
    with pytest.raises(Refusal, match=r"reply has no `|unexpected reply"):
        fates_of(GitHub(tmp_path), ["http://localhost/a/b/pull/1"])


@pytest.mark.parametrize("wrong", [{"baseRefName": 1}, {"mergeCommit": "a"}, {"mergeCommit": {"oid": ["a"]}}])
def test_a_value_of_the_wrong_type_settles_no_pull_request(tmp_path, gh_prints, wrong):
    pull = {"state": "MERGED", "baseRefName": "main", "mergeCommit": None, "headRefOid": "a"} | wrong
    gh_prints('{"url": "http://localhost/a/b"}', json.dumps({"data": {"repository": {"p1": pull}}}))
    with pytest.raises(Refusal, match=r"unexpected reply.*(baseRefName|mergeCommit|oid)"):
        fates_of(GitHub(tmp_path), ["http://localhost/a/b/pull/1"])


@pytest.mark.parametrize("printed", ["<html>Sign in</html>", "", "[]", '{"url": null}', '{"url": ""}'])
def test_a_reply_of_gh_that_is_not_github_s_is_quoted(tmp_path, gh_prints, printed):
    gh_prints(printed)
    with pytest.raises(Refusal, match="unexpected reply") as refusal:
        GitHub(tmp_path)
    assert printed in refusal.value.message


def test_an_issue_in_an_unknown_state_is_not_taken_for_closed(session, tmp_path):
    (tmp_path / "issues.json").write_text('[{"number": 1, "title": "A", "state": "opened"}]')
    with pytest.raises(Refusal, match="state: Input should be 'open'"):
        hive_import(session, str(tmp_path / "issues.json"))


@pytest.mark.parametrize(
    "data",
    [
        "PASS=quinceLantern\r\n".encode("utf-16"),
        b"A=1\n" + "PASS=quinceLantern\r\n".encode("utf-16-le"),
        "A=1\n\ufeffPASS=quinceLantern\n".encode(),
        b'NAME="shop\nPASS=quinceLantern\nB="x"\n',
        *(b"PASS: quinceLantern", b"PASS=`quinceLantern`", b"PASS=quinceLantern#old"),
        *(b'export PASS="quinceLantern";', b"export PASS=quinceLantern;", b"export PASS=quinceLantern B=1"),
        b'PASS="${PASS:-quinceLantern}"',
    ],
)
def test_a_secret_is_masked_however_its_env_file_is_written(project, data):
    (project.root / ".env").write_bytes(data + b"\n# Secret key: generate one\n")
    secrets = ProjectSecrets(Repo.find(project.root)).current()
    assert secrets.mask("generate quinceLantern") == "generate [redacted]"


def test_a_secret_in_a_utf_16_settings_file_is_masked(project):
    (project.root / "a.json").write_text('{"password": "quinceLantern"}', "utf-16")
    secrets = ProjectSecrets(Repo.find(project.root), ["a.json"]).current()
    assert secrets.mask("quinceLantern") == "[redacted]"


def test_a_finding_in_no_file_costs_no_other_finding(tmp_path):
    places = [None, [{"logicalLocations": []}], [{"physicalLocation": {"artifactLocation": {"index": 0}}}]]
    results = [{"message": {"text": "bad"}, "locations": each} for each in places]
    run = {"artifacts": [{"location": {"uri": "a.py"}}], "results": results}
    for around in ("%s", "\n> app@1.0.0 scan\n> scan --sarif\n\n%s\nDone in 1s.\n"):
        assert list(read_findings(around % json.dumps({"runs": [run]}), tmp_path)) == [("a.py", 1, "bad")]


def test_a_huge_lock_file_is_refused_unread(tmp_path):
    (lock := tmp_path / "yarn.lock").touch()
    os.truncate(lock, 200_000_001)
    with pytest.raises(Refusal, match=r"yarn\.lock is over 200,000,000 bytes"):
        install_input(lock)


@pytest.mark.parametrize(
    "ours, merged",
    [
        ("\ufeffa v1 h\r\n", "a v1 h\r\nb v1 h\r\n"),
        ("a v1 h \n  \n", "a v1 h\nb v1 h\n"),
        ("<<<<<<< x\na v1 h\n=======\n>>>>>>> y\n", None),
    ],
)
def test_go_s_checksums_are_merged_as_they_were_saved(ours, merged):
    assert merge_lock_file(None, "go.sum", Sides("", ours, "b v1 h\n"), "", None) == merged


def test_an_env_file_too_large_to_search_is_not_given_to_workers(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": "#" * 1_000_001})
    with pytest.raises(Refusal, match="over 1,000,000 bytes"):
        find_local_files(project.root, None)
    project.write({".worktreeinclude": "!.env\n"})
    assert find_local_files(project.root, None) == []


def test_a_junit_report_that_is_too_large_counts_as_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr("swarm.judge.results.junit.MAX_REPORT_BYTES", 10)
    report = tmp_path / "report.xml"
    report.write_text('<testsuite name="s"><testcase name="a"/>' + "\n" * 3_000_000 + "</testsuite>")
    (other := tmp_path / "other.xml").write_text("<coverage></coverage>")
    assert [case.status for case in read_cases(report)] == ["passed", "failed"]
    assert list(read_cases(other)) == []


@pytest.mark.parametrize(
    "form, written",
    [
        ("a: 1\nstoreDir: %s/o'neil \"1/v10\nb: 2\n", "o'neil \"1"),
        ("\ufeffstoreDir: '%s/o''neil #1/v10'\r\n", "o'neil #1"),
        ('{\n  "storeDir": "%s/a\\"b/v10",\n  "b": 2\n}', 'a"b'),
    ],
)
def test_pnpm_s_store_is_read_and_replaced_however_it_is_quoted(tmp_path, home, form, written):
    (home / written).mkdir()
    (state := tmp_path / "node_modules/.modules.yaml").parent.mkdir()
    state.write_text(form % home + "\n#" + "storeDir: /" * 500_000)
    key = "pnpm_config_store_dir"
    assert node_managers.shared_store(node_managers.PNPM, tmp_path)[key] == str(home / written)
    node_managers.use_own_store(state.parent)
    assert (
        parse_yaml(state.read_text())["storeDir"] == f"{node_managers.variables(node_managers.PNPM)[key]}/v10"
    )


def test_no_patch_is_made_of_a_large_file_to_recognise_a_landing(project):
    commits = [project.commit({"a": line * history.MAX_TEXT_BYTES}) for line in ("a\n", "b\n", "c\n")]
    assert len(history._diffs(project.root, commits, "-p")) < 2000
    assert len(set(history._patch_ids(project.root, commits).values())) == 3


@pytest.mark.parametrize("bottom, state", [("main", "merged"), ("swarm/60", "closed")])
def test_a_stack_of_pull_requests_is_followed_to_its_end_but_not_round_a_circle(monkeypatch, bottom, state):
    def pull(number):
        base = f"swarm/{number - 1}" if number else bottom
        merged = {"state": "MERGED", "mergedAt": "1", "mergeCommit": {"oid": "a"}}
        return merged | {"baseRefName": base, "headRefOid": "b"}

    monkeypatch.setattr(pull_requests, "pull_requests_from", lambda _, base, __: [pull(int(base[6:]))])
    assert pull_requests._fate(None, "url", pull(60)).state == state


def test_a_pull_request_s_template_is_used_whole_or_not_at_all(project):
    template = "<!--".ljust(pull_request_text.MAX_TEMPLATE - 3) + "-->"
    for text, used in [(template, template), (f" {template}", "")]:
        commit = project.commit({".github/pull_request_template.md": text})
        assert pull_request_text._template(project.root, commit) == used


def test_a_reviewer_s_comment_says_that_it_was_cut(monkeypatch):
    comment = {"id": "1", "author": {"__typename": "User", "login": "a"}, "body": "x" * 4010}
    comment |= {"isMinimized": False, "viewerDidAuthor": True}
    pull = {"headRefOid": "a", "mergeable": "MERGEABLE", "commits": {"nodes": []}}
    monkeypatch.setattr(pull_request_feedback, "_comments", lambda *_: [(comment, "", True)])
    api = SimpleNamespace(repository=lambda _: {"pullRequest": pull})
    said = pull_request_feedback.read_feedback(api, 1, []).comments["1"]
    assert said.endswith("x\n[Cut. The comment has 10 more characters.]")


def test_a_change_to_settings_that_are_too_large_to_copy_is_still_named(home):
    (settings := home / ".claude/settings.json").parent.mkdir()
    settings.write_text(" " * (client_settings.MAX_BYTES + 1))
    watch = client_settings.SettingsWatch(UNCONFINED, ["claude"], lambda name: os.environ.get(name, ""))
    assert watch.warning() == ""
    settings.write_text(" " * (client_settings.MAX_BYTES + 2))
    assert f"{settings} (it was too large to keep a copy)" in watch.warning()


@pytest.mark.parametrize("header", ["retry-after", "x-ratelimit-reset"])
@pytest.mark.parametrize("digits", [13, 5000])
def test_a_rate_limit_ends_within_a_day(monkeypatch, header, digits):
    monkeypatch.setattr(github, "time", SimpleNamespace(time=lambda: 1000.0))
    refusal = github._failure("", 429, {"x-ratelimit-remaining": "0", header: "9" * digits})
    assert refusal.details["retry_at"] == 87_400
