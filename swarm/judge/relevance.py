"""What a change calls for: which tests a worker should run, and whether its security needs reading."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from hive.git import try_git
from swarm.judge.results.test_files import is_test_file
from swarm.workspace.patches import patch_for_reading

MAX_NAMED_TESTS = 8
MAX_READ_PATCH = 200_000
_GENERIC_NAMES = {"__init__", "__main__", "index", "main", "mod", "lib"}
_PROSE = re.compile(r"\.(md|rst|txt|adoc)$|(^|/)(CHANGE|NEWS|LICEN[CS]E)", re.IGNORECASE)
_SENSITIVE = re.compile(
    r"auth(?!or)|authori[sz]|passw|secret|credential|api_?key|(access|refresh|bearer|csrf)_?token|jwt|oauth|cookie"
    r"|session|login|permission|privilege|crypt|hmac|hashlib|\btls\b|\bssl\b|certificate|sanitiz|\bcors\b|redirect"
    r"|\bsql|\.execute\(|subprocess|child_process|os\.system|\bexec\w*\(|\beval\(|shell|pickle|yaml\.load"
    r"|deserializ|innerHTML|\bunsafe\b|upload|extractall|chmod|\bsudo\b|socket|\brequests?\.|\bfetch\(|urlopen",
    re.IGNORECASE,
)


def covering_tests(root: Path, commit: str, files: Sequence[str]) -> list[str]:
    """The test files that are named after these files, then those that mention them."""
    paths = [PurePosixPath(file) for file in files if not (is_test_file(file) or _PROSE.search(file))]
    stems = {
        path.parent.name if path.stem in _GENERIC_NAMES or "*" in path.stem else path.stem for path in paths
    }
    if not (names := sorted(stem for stem in stems if re.fullmatch(r"[\w-]{3,}", stem))[:50]):
        return []
    tests = list(
        filter(is_test_file, try_git(root, "ls-tree", "-rz", "--name-only", commit).stdout.split("\0"))
    )
    named = [
        test for test in tests if not set(names).isdisjoint(re.split(r"[._-]", PurePosixPath(test).name))
    ]
    patterns = [word for name in names for word in ("-e", name)]
    found = try_git(
        root, "grep", "-lzwFI", *patterns, commit, "--", ":(icase)*test*", ":(icase)*spec*"
    ).stdout
    mentioning = (entry.partition(":")[2] for entry in found.split("\0"))
    return list(dict.fromkeys([*named, *filter(is_test_file, mentioning)]))[:MAX_NAMED_TESTS]


def size_and_sensitivity(root: Path, base: str, commit: str) -> tuple[int, bool]:
    """How many lines it changes, and whether its code touches what an attacker could use."""
    lines, is_sensitive, is_code = 0, False, False
    for line in patch_for_reading(root, base, commit, MAX_READ_PATCH).split("\n"):
        if line.startswith("diff --git "):
            path = line.rpartition(" b/")[2]
            is_code = not (_PROSE.search(path) or is_test_file(path))
            is_sensitive |= is_code and (".github/" in path or bool(_SENSITIVE.search(path)))
        elif line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- ")):
            lines += 1
            is_sensitive |= is_code and bool(_SENSITIVE.search(line))
    return lines, is_sensitive
