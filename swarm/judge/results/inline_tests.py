"""Tests that live in the same file as the code: Rust's test modules, and examples in documentation."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from hive.parsing import parse_python

# A comment or a string that is never closed runs to the end, as it does for the compiler.
_RUST_TEXT = re.compile(
    r"""//[^\n]*|/\*(?:/\*.*?(?:\*/|\Z)|.)*?(?:\*/|\Z)|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*+"?"""
    r"""|'(?:\\.[^'\n]*|[^'\\\n])'""",
    re.DOTALL,
)
_ATTRIBUTES = re.compile(r"(?:#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*)+")
_TEST_ATTRIBUTE = re.compile(
    r"#\[\s*(?:(?:\w+::)*(?:rs)?test\b|test_case\b|cfg\(\s*(?:all\((?:[^()]*,)?\s*)?test\s*[,)])"
)
_RUST_DOCS = re.compile(r"(?:^[\ufeff \t]*///.*\n)+|(?P<inner>^[\ufeff \t]*//!.*\n)+", re.MULTILINE)
_RUST_NAME = re.compile(r"\b(?:fn|mod|struct|enum|trait|type|const(?! fn)|static|macro_rules!)\s+\w+")

Spans = dict[str, tuple[int, int]]  # where each part of a text starts and ends, by a name that survives edits


class Restored(NamedTuple):
    text: str
    had_tests: bool  # False if only new tests were taken out


def end_of_block(code: str, start: int) -> int:
    """The position after the brace that closes the one at `start`."""
    depth = 0
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(code)


def with_old_rust_tests(old: str, new: str) -> Restored:
    """The new source with the old `#[cfg(test)]` items, `#[test]` functions and doc tests."""
    text = _swapped(old, new, _rust_doc_tests(old), _rust_doc_tests(new), r"(?s)```.*?```")
    before, after = _numbered(_rust_tests(old)), _numbered(_rust_tests(text))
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
    return Restored(_applied(text, edits), had_tests)


def _only_gains_tests(old: str, new: str) -> bool:
    """Whether a test module is as it was, apart from new test functions."""
    (old_head, _, old_body), (new_head, _, new_body) = old.partition("{"), new.partition("{")
    known = _numbered(_rust_tests(old_body))
    added = [
        (span, "")
        for name, span in _numbered(_rust_tests(new_body)).items()
        if name not in known and name.split()[1:2] == ["fn"]
    ]
    return old_head == new_head and old_body.split() == _applied(new_body, added).split()


def with_old_doctests(old: str, new: str) -> str:
    """The new Python source with the old docstring wherever its examples have changed."""
    if ">>>" not in old:
        return new
    return _swapped(old, new, _docstrings(old), _docstrings(new), r">>>.*(?:\n[ \t]*[^\s].*)*")


def _swapped(old: str, new: str, before: Spans, after: Spans, example: str) -> str:
    """Put back each old comment whose examples are not all in the new one."""

    def examples(text: str) -> list[list[str]]:
        return [found.rstrip("\"'").split() for found in re.findall(example, text)]

    edits = []
    for name in before.keys() & after.keys():
        comment, kept = old[slice(*before[name])], examples(new[slice(*after[name])])
        if any(one not in kept for one in examples(comment)):
            edits.append((after[name], comment))
    return _applied(new, edits)


def _applied(text: str, edits: list[tuple[tuple[int, int], str]]) -> str:
    parts, at = [], 0
    for (start, end), replacement in sorted(edits, key=lambda edit: edit[0]):
        parts += [text[at:start], replacement]
        at = max(at, end)
    return "".join(parts) + text[at:]


def _numbered(parts: Iterator[tuple[str, int, int]]) -> Spans:
    seen: Counter[str] = Counter()
    spans = {}
    for name, start, end in parts:
        seen[name] += 1
        spans[f"{name}#{seen[name]}"] = start, end
    return spans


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
    return _numbered(
        (
            "//!" if found[0].lstrip("\ufeff \t").startswith("//!") else _item(code, found.end())[0],
            *found.span(),
        )
        for found in _RUST_DOCS.finditer(source)
    )


def _docstrings(source: str) -> Spans:
    data = source.encode(errors="surrogateescape")
    try:
        module = parse_python(data)
    except ValueError:
        return {}
    lines = [line.decode(errors="surrogateescape") for line in data.splitlines(keepends=True)]
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))

    def walk(node: ast.AST, name: str) -> Iterator[tuple[str, int, int]]:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            name += f".{getattr(node, 'name', '')}"
            if ast.get_docstring(node) is not None and (doc := node.body[0]).lineno > getattr(
                node, "lineno", 0
            ):
                yield name, starts[doc.lineno - 1], starts[doc.end_lineno or doc.lineno]
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                yield from walk(child, name)

    return _numbered(walk(module, ""))
