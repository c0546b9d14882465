"""Noticing a test that is still there, but checks less than it did."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

TEST = re.compile(r"^\s*((async )?def test|func Test|(it|test)(\.\w+)?\s*\(|#\[(\w+::)?test\b|@Test\b)")
_END = re.compile(r"[}@]|#\[|((pub|export|async) )*(def|class|func|fn|function|describe)\b")
_COMMENT = re.compile(r"#(?!\[)|//|/\*|\*( |/|$)")
_ASSERTION = re.compile(
    r"\b(assert\w*[ (!.]|(expect|require\.\w+|t\.(Error|Fatal|Fail)\w*|pytest\.(raises|warns|fail))\()"
    r"|\.should\b"
)
_ALWAYS_TRUE = re.compile(  # not `assertEquals(1, found)`, which only names what it expects first
    r"(assert(_?true|!|\.ok)?|expect)[ (]+(true|1)\s*($|[,;)#])|\bor true\b", re.IGNORECASE
)
_CALL = re.compile(r"\w+(?=!?\()")


def is_assertion(line: str) -> bool:
    line = line.strip()
    return bool(_ASSERTION.search(line)) and not (_COMMENT.match(line) or _ALWAYS_TRUE.search(line))


def assertions_lost(before: str, after: str, added: Collection[str]) -> int:
    """How many a file's surviving tests have lost. `added` are the whole change's new lines, stripped.

    An assertion may move to another test. A test that gains an assertion, or calls something new, was
    rewritten, and only a reader can say whether it checks less.
    """
    lost, now = 0, _bodies(after)
    for name, old in _bodies(before).items():
        if (new := now.get(name)) is None:
            continue
        come = new - old
        if not any(map(is_assertion, come)) and _calls(come) <= _calls(old) | {"print"}:
            lost += sum(is_assertion(line) and line not in added for line in (old - new).elements())
    return lost


def _calls(lines: Collection[str]) -> set[str]:
    return {name for line in lines if not _ALWAYS_TRUE.search(line) for name in _CALL.findall(line)}


def _bodies(text: str) -> dict[str, Counter[str]]:
    """Each test's lines of code, by its name. Tests of one name count as one."""
    bodies: dict[str, Counter[str]] = defaultdict(Counter)
    name, depth, is_marked = "", 0, False
    for line in text.split("\n"):
        code, indent = line.strip(), len(line) - len(line.lstrip())
        if not code or _COMMENT.match(code):
            continue
        if indent <= depth and _END.match(code):
            name = ""
        if code.startswith(("@", "#[")):  # in Rust and Java, the name follows the mark
            is_marked |= bool(TEST.search(line))
        elif is_marked or TEST.search(line):
            name, depth, is_marked = name_of(line), indent, False
            bodies[name].update(())
        elif name:
            bodies[name][code] += 1
    return bodies


def name_of(line: str) -> str:
    """The line that defines a test, without its parameters."""
    return re.sub(r"^async |\((?![\"'`]).*", "", line.strip())
