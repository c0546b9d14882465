"""The test settings that a Maven or Gradle file holds beside its dependencies."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from swarm.judge.results.spans import applied, end_of_block

Part = tuple[str, int, int]  # its kind, and where it starts and ends

_XML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_XML_START = re.compile(r"<([\w.-]+)(?:\s[^<>/]*)?>")
_TEST_PLUGIN = re.compile(r"<artifactId>\s*(maven-(?:surefire|failsafe)-plugin)\s*<")
_TEST_PROPERTY = re.compile(r"argLine|enableAssertions|skip(Tests|ITs)|(maven\.test|surefire|failsafe)\..+")
_COMMENT_OR_STRING = re.compile(r"""//[^\r\n]*|/\*.*?(?:\*/|\Z)|"[^"\r\n]*"?|'[^'\r\n]*'?""", re.DOTALL)
_TEST_TASK = re.compile(
    r"""(?:^|(?<=[{;\r]))[ \t]*+((?:(?:tasks\.)?test(?:ing)?\b|tasks\.withType\W++Test\b"""
    r"""|tasks(?:\.\w++(?:<\w++>)?\(|\[)["']test["'])[^\r\n{};]*+)""",
    re.MULTILINE,
)


def with_old_maven_tests(old: str, new: str) -> str:
    """Surefire's and Failsafe's settings come back, with the properties that they read."""
    plugins = " ".join(old[start:end] for _, start, end in _maven_parts(old, set()))
    read = set(re.findall(r"[$@]\{([\w.-]+)\}", plugins))
    return _with_old_parts(old, new, _maven_parts(old, read), _maven_parts(new, read))


def with_old_gradle_tests(old: str, new: str) -> str:
    return _with_old_parts(old, new, _gradle_parts(old), _gradle_parts(new))


def _maven_parts(text: str, properties: set[str]) -> Iterator[Part]:
    code, end = _XML_COMMENT.sub(_blank, text), 0
    for tag in _XML_START.finditer(code):
        name, start = tag[1], tag.start()
        if start < end or not (name == "plugin" or name in properties or _TEST_PROPERTY.fullmatch(name)):
            continue
        if (closing := code.find(f"</{name}>", start)) < 0:
            return
        end = closing + len(f"</{name}>")
        if name != "plugin":
            yield name, start, end
        elif plugin := _TEST_PLUGIN.search(code, start, end):
            yield plugin[1], start, end


def _gradle_parts(text: str) -> Iterator[Part]:
    """Each statement that sets up a test task, with its block."""
    code = _COMMENT_OR_STRING.sub(lambda found: found[0] if found[0][1:-1] == "test" else _blank(found), text)
    end = 0
    while found := _TEST_TASK.search(code, end):
        end = end_of_block(code, found.end()) if code.startswith("{", found.end()) else found.end()
        yield "test", found.start(1), end


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _with_old_parts(old: str, new: str, before: Iterable[Part], after: Iterable[Part]) -> str:
    """A part that is gone has no place to go back to, so then the whole old file does."""
    olds = [(kind, old[start:end]) for kind, start, end in before]
    lost = Counter("".join(text.split()) for _, text in olds)
    added = []
    for kind, start, end in after:
        if lost[words := "".join(new[start:end].split())]:
            lost[words] -= 1
        else:
            added.append((kind, (start, end)))
    replaced: defaultdict[str, list[str]] = defaultdict(list)
    for kind, text in reversed(olds):
        if lost[words := "".join(text.split())]:
            lost[words] -= 1
            replaced[kind].append(text)
    edits = [(span, replaced[kind].pop() if replaced[kind] else "") for kind, span in added]
    return old if any(replaced.values()) else applied(new, edits)
