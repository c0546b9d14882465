"""Python's examples, in docstrings and in documents."""

import ast
from collections.abc import Iterator

from hive.parsing import parse_python
from swarm.judge.results.spans import Spans, numbered, with_old_examples

DOCUMENTS = (".rst", ".txt", ".md")


def with_old_doctests(path: str, old: str, new: str) -> str:
    """The new text with the old docstring, or the whole old document, wherever examples have changed."""
    if ">>>" not in old:
        return new
    before, after = (
        {"": (0, len(text))} if path.endswith(DOCUMENTS) else _docstrings(text) for text in (old, new)
    )
    return with_old_examples(old, new, before, after, r">>>.*(?:\n[ \t]*[^\s].*)*")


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

    return numbered(walk(module, ""))
