"""Rust's test modules and doc tests, which live in the same file as the code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from swarm.judge.results.spans import Spans, applied, end_of_block, numbered, with_old_examples

# A comment or a string that is never closed runs to the end, as it does for the compiler.
_RUST_TEXT = re.compile(
    r"""//[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?>\\.|[^"\\])*+"?"""
    r"""|'(?:\\.[^'\n]*|[^'\\\n])'""",
    re.DOTALL,
)
_ATTRIBUTES = re.compile(r"(?:#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*)+")
_TEST_ATTRIBUTE = re.compile(
    r"#\[\s*(?:(?:\w+::)*(?:rs)?test\b|test_case\b|cfg\(\s*(?:all\((?:[^()]*,)?\s*)?test\s*[,)])"
)
_RUST_DOCS = re.compile(r"(?:^[\ufeff \t]*///.*\n)+|(?P<inner>^[\ufeff \t]*//!.*\n)+", re.MULTILINE)
_RUST_NAME = re.compile(r"\b(?:fn|mod|struct|enum|trait|type|const(?! fn)|static|macro_rules!)\s+\w+")


class Restored(NamedTuple):
    text: str
    had_tests: bool  # False if only new tests were taken out


def with_old_rust_tests(old: str, new: str) -> Restored:
    """The new source with the old `#[cfg(test)]` items, `#[test]` functions and doc tests."""
    text = with_old_examples(old, new, _rust_doc_tests(old), _rust_doc_tests(new), r"(?s)```.*?```")
    before, after = numbered(_rust_tests(old)), numbered(_rust_tests(text))
    had_tests = text != new
    edits = [(span, "") for name, span in after.items() if name not in before]
    for name, (start, end) in before.items():
        if name in after:
            if old[start:end] != text[slice(*after[name])]:
                edits.append((after[name], old[start:end]))
                had_tests |= not _only_gains_tests(old[start:end], text[slice(*after[name])])
        elif name.startswith("0 "):  # an item inside another has no known place to go back to
            # The item may still be there with another attribute, and must not be defined twice.
            gone = _span_of(name.split(" ", 1)[1].partition("#")[0], text)
            edits.append((gone, f"\n{old[start:end]}\n"))
            had_tests = True
    return Restored(applied(text, edits), had_tests)


def _only_gains_tests(old: str, new: str) -> bool:
    """Whether a test module is as it was, apart from new test functions."""
    (old_head, _, old_body), (new_head, _, new_body) = old.partition("{"), new.partition("{")
    known = numbered(_rust_tests(old_body))
    added = [
        (span, "")
        for name, span in numbered(_rust_tests(new_body)).items()
        if name not in known and name.split()[1:2] == ["fn"]
    ]
    return old_head == new_head and old_body.split() == applied(new_body, added).split()


def _code_only(source: str) -> str:
    """Rust source with spaces for its strings and comments, whose braces do not count."""
    return _RUST_TEXT.sub(lambda found: " " * len(found[0]), source)


def _item(code: str, start: int) -> tuple[str, int]:
    """The name and the end of the Rust item that starts here."""
    depth = 0
    for mark in re.compile(r"[(\[)\];{},]").finditer(code, start):
        depth += (mark[0] in "([") - (mark[0] in ")]")
        if depth > 0:
            continue
        head = code[start : mark.start()]
        is_field = mark[0] == "," and not re.search(
            r"\b(fn|impl|struct|enum|type|trait|const|static)\b", head
        )
        if depth < 0 or mark[0] in ";{}" or is_field:
            end = end_of_block(code, mark.start()) if mark[0] == "{" else mark.end() - (mark[0] in "})]")
            name = _RUST_NAME.search(head)
            return " ".join((name[0] if name else head).split()), end + (code[end : end + 1] == ";")
    return "", len(code)


def _rust_tests(source: str) -> Iterator[tuple[str, int, int]]:
    """Each outermost test item, named by its depth in braces and its own name."""
    if "test" not in source:
        return
    code, at, depth = _code_only(source), 0, 0
    while found := _ATTRIBUTES.search(code, at):
        depth += code.count("{", at, found.start()) - code.count("}", at, found.start())
        at = found.end()
        if _TEST_ATTRIBUTE.search(found[0]):
            name, at = _item(code, at)
            yield f"{depth} {name}", found.start(), at


def _span_of(name: str, source: str) -> tuple[int, int]:
    """Where the top-level item of this name is, with its attributes, or else the end of the source."""
    code = _code_only(source)
    pattern = rf"^(?:{_ATTRIBUTES.pattern})?(?=(?:pub |async )*{re.escape(name)}\b)"
    found = re.search(pattern, code, re.MULTILINE)
    return (found.start(), _item(code, found.end())[1]) if found else (len(source), len(source))


def _rust_doc_tests(source: str) -> Spans:
    """Each doc comment, named by the item that it describes."""
    code = _code_only(source)
    return numbered(
        (
            "//!" if found[0].lstrip("\ufeff \t").startswith("//!") else _item(code, found.end())[0],
            *found.span(),
        )
        for found in _RUST_DOCS.finditer(source)
    )
