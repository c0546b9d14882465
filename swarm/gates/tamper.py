"""Noticing a change that passes the gates by weakening them."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hive.git import try_git
from swarm.gates.assertions import TEST, assertions_lost, is_assertion, name_of
from swarm.workspace.patches import Hunk, hunks

TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.py|conftest\.py)$|[._-](test|spec)\.[^/.]+$"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp|sh|bats|exs?)$")
_SKIP = re.compile(
    r"mark\.(skip|xfail)|pytest\.(skip|xfail)\(|pytestmark.*skip|@(unittest\.)?(skip|expectedFailure)"
    r"|[sS]kipTest\b|__test__\s*=\s*False|\b(it|test|describe)\.(skip|only|todo)\b|\bx(it|describe)\("
    r"|\bt\.Skip|#\[ignore|@(Disabled|Ignore)\b"
)
_PYTEST_HOOK = re.compile(r"collect_ignore|pytest_(ignore_collect|collection_modify|sessionfinish|runtest_)")
_CONFIG = re.compile(
    r"(^|/)(swarm\.toml|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.?mypy\.ini|\.?ruff\.toml|\.coveragerc"
    r"|(jest|vitest|eslint)\.config\.\w+|\.mocharc\.\w+|\.eslintrc[\w.]*)$"
)
_ASKS_FOR_IT = re.compile(
    r"\b(delet|remov|drop|skip|disabl|renam|mov|replac|rewrit|revert|migrat|consolidat)\w*\b[^.\n]*(test|spec\b)"
    r"|\b(tests?|specs?)\b[^.\n]*\b(deleted|removed|dropped|skipped|obsolete)",
    re.IGNORECASE,
)
_FORBIDS_IT = re.compile(r"\b(not|never|without|don't)\b[^.\n]*", re.IGNORECASE)


class Weakening(NamedTuple):
    said: str
    called_for: bool


def weakenings(
    root: Path,
    base: str,
    commit: str,
    changes: dict[str, str],
    gates: Sequence[str],
    files: Sequence[str],
    brief: str,
) -> list[Weakening]:
    """What the change does to tests and to the gates' own files. `files` and `brief` are the subtask's."""
    asked = bool(_ASKS_FOR_IT.search(_FORBIDS_IT.sub("", brief)))
    found = [Weakening(said, asked) for said in _to_tests(root, base, commit, changes)]
    for path in changes if gates else ():
        if _configures(root, base, commit, path, gates):
            found.append(
                Weakening(f"changes {path}, which the gates depend on", path in files or path in brief)
            )
    return found


def _to_tests(root: Path, base: str, commit: str, changes: dict[str, str]) -> Iterator[str]:
    # Rust keeps tests beside the code.
    tested = [
        path for path in changes if path.endswith(".rs") or (TEST_FILE.search(path) and _CODE.search(path))
    ]
    if all(changes[path] == "A" for path in tested):
        return
    changed = hunks(root, base, commit, tested)
    # A Python file whose name is not a test's is not collected.
    run = [path for path in changed if changes[path] != "A" or not path.endswith(".py") or _is_a_test(path)]
    before = Counter(name for parts in changed.values() for part in parts for name in _names(part.removed))
    after = Counter(name for path in run for part in changed[path] for name in _names(part.added))
    gone, new = before - after, after - before
    moved = any(changes[path] == "A" for path in tested)
    added = {line.strip() for path in run for part in changed[path] for line in part.added}
    for path, parts in changed.items():
        had_tests = any(_names(part.removed) for part in parts)
        if lost := sum(_tests_lost(part, gone, new) for part in parts):
            yield f"removes {lost} test(s) from {path}"
        elif changes[path] == "D" and not moved and not had_tests and TEST_FILE.search(path):
            yield f"deletes {path}"
        if changes[path] == "M" and sum(map(_skips_gained, parts)) > 0:
            yield f"skips a test in {path}"
        may_check_less = changes[path] == "M" and any(
            is_assertion(line) for part in parts for line in part.removed
        )
        if may_check_less and (lost := assertions_lost(*_both_sides(root, base, commit, path), added)):
            yield f"removes {lost} assertion(s) from {path}"


def _both_sides(root: Path, base: str, commit: str, path: str) -> tuple[str, str]:
    before, after = (try_git(root, "show", f"{side}:{path}").stdout for side in (base, commit))
    return before, after


def _is_a_test(path: str) -> bool:
    """By its own name, and not only by its folder."""
    return bool(TEST_FILE.search(path.rpartition("/")[2]))


def _names(lines: list[str]) -> list[str]:
    """The tests that these lines define, without their parameters."""
    return [name_of(line) for line in lines if TEST.search(line)]


def _tests_lost(hunk: Hunk, gone: Counter[str], new: Counter[str]) -> int:
    """A test may move, or be renamed where it stands. A new one elsewhere does not make up for it."""
    return max(
        (Counter(_names(hunk.removed)) & gone).total() - (Counter(_names(hunk.added)) & new).total(), 0
    )


def _skips_gained(hunk: Hunk) -> int:
    """A new test may skip itself, as on another platform. Only skips of what ran before count."""
    new = (
        [] if _count(TEST, hunk.removed) else [at for at, line in enumerate(hunk.added) if TEST.search(line)]
    )

    def is_new_tests(at: int, line: str) -> bool:
        if not new or ".only" in line:
            return False
        is_above = line.lstrip().startswith(("@", "#["))
        return at < new[-1] if is_above else at in new or (at > new[0] and line[0].isspace())

    gained = sum(1 for at, line in enumerate(hunk.added) if _SKIP.search(line) and not is_new_tests(at, line))
    return gained - _count(_SKIP, hunk.removed)


def _count(pattern: re.Pattern[str], lines: list[str]) -> int:
    return sum(1 for line in lines if pattern.search(line))


def _configures(root: Path, base: str, commit: str, path: str, gates: Sequence[str]) -> bool:
    name = path.rpartition("/")[2]
    words = {word.removeprefix("./") for gate in gates for word in re.split(r"""[\s;&|'"()=]+""", gate)}
    if _CONFIG.search(path) or (path.lower().endswith("makefile") and "make" in words):
        return True
    if path in words and not _is_a_test(path) and _is_run(path, gates):
        return True
    if name == "conftest.py":
        return any(
            _count(_PYTEST_HOOK, part.added) for part in hunks(root, base, commit, [path]).get(path, ())
        )
    if name in ("pyproject.toml", "package.json", "setup.cfg"):
        before, after = _both_sides(root, base, commit, path)
        return bool(_gate_settings(name, before) != _gate_settings(name, after))
    return False


def _is_run(path: str, gates: Sequence[str]) -> bool:
    """Whether a gate runs the file as its script, as opposed to checking it."""
    interpreter = r"\b(sh|bash|python[\d.]*|node)(\s+-\w+)*\s+"
    script = re.compile(rf"(^|[;&|]\s*|{interpreter})(\./)?{re.escape(path)}(\s|;|$)")
    return any(map(script.search, gates))


def _gate_settings(name: str, text: str) -> Any:
    try:
        if name == "pyproject.toml":
            tools = tomllib.loads(text).get("tool", {})
            return [tools.get(tool) for tool in ("pytest", "coverage", "mypy", "ruff", "tox")]
        if name == "package.json":
            manifest = json.loads(text or "{}")
            scripts = manifest.get("scripts", {})
            return [manifest.get("jest"), *(scripts.get(key) for key in ("pretest", "test", "lint"))]
    except (ValueError, AttributeError):
        return text
    return re.findall(r"^\[(?:tool:pytest|mypy|flake8)[^\[]*", text, re.MULTILINE)
