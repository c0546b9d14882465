"""Readers that are given files as people really save them, and text that is made to cost time or memory.

The costly texts would each take hours if a reader were quadratic, so a regression hangs and no clock is read.
"""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hive.parsing import MAX_DEPTH, parse_json, parse_python, parse_toml, parse_yaml
from swarm.environments.manifests import is_member
from swarm.executors.reports import agent_report
from swarm.judge.results.inline_tests import with_old_rust_tests
from swarm.judge.results.recipes import Commands, with_old_recipes
from swarm.judge.results.settings import with_old_settings
from swarm.workflows.answers import read_answer, schema_of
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


@seeded
@given(made_of(*"[]{}:=,.'\"\n -&*!#?\\\0\ud800\ufeff", "a", "1", "!!int ", "<<: ", "---\n"))
def test_a_parser_fails_only_with_a_value_error(text):
    for parse in (parse_json, parse_toml, parse_yaml, parse_python):
        with suppress(ValueError):
            parse(text)


def test_a_worker_s_costly_files_are_judged_and_merged():
    commands, deep = Commands(["make test"], {"package.json": "[" * 500_000}), "[" * 500_000
    assert with_old_settings("package.json", "{}", deep, commands) == deep
    padding = "# a comment\n" * 200_000 + "a" * 1_000_000 + "\n"
    old, new = (f"test:\n\n# Why.\n\t{command}\n{padding}" for command in ("pytest", "true"))
    assert with_old_recipes(old, new, commands) == old
    python = "-" * 100_000 + "1\n"
    assert merge_text("a.py", Sides(python, f"{python}a\n", f"{python}b\n")).text == f"{python}a\nb\n"
    assert not is_member("a/" * 30 + "b", "", ["**/" * 30 + "c"])
    assert is_member("a/" * 30 + "b", "", ["**/" * 30 + "b"])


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
