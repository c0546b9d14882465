"""What a change calls for: which tests a worker should run, and whether its security needs reading."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hive.git import try_git
from swarm.judge.results.test_files import TEST_FILES, is_test_file
from swarm.workspace.objects import PathChange, changes_between, git_in, is_binary, output_of, read_objects
from swarm.workspace.patches import MAX_FILE_BYTES

MAX_NAMED_TESTS = 8
MAX_SEARCHED_BYTES = 2_000_000  # of changed code; more than this calls for a security review as it is
BYTES_PER_LINE = 40  # for a file that is too large to compare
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
    tests = TEST_FILES.of(root, commit)
    named = [
        test for test in tests if not set(names).isdisjoint(re.split(r"[._-]", PurePosixPath(test).name))
    ]
    if not tests or len(named) >= MAX_NAMED_TESTS:
        return named[:MAX_NAMED_TESTS]
    patterns = [word for name in names for word in ("-e", name)]
    found = try_git(
        root, "grep", "-lzwFI", *patterns, commit, "--", ":(icase)*test*", ":(icase)*spec*"
    ).stdout
    mentioning = (entry.partition(":")[2] for entry in found.split("\0"))
    return list(dict.fromkeys([*named, *filter(is_test_file, mentioning)]))[:MAX_NAMED_TESTS]


def size_and_sensitivity(root: Path, base: str, commit: str) -> tuple[int, bool]:
    """How many lines it changes, and whether its code touches what an attacker could use."""
    changes = changes_between(root, base, commit)
    paths = filter(_is_code, (path for change in changes for path in (change.old_path, change.path)))
    is_sensitive = any(".github/" in path or _SENSITIVE.search(path) for path in paths)
    large = [each for each in changes if each.old_size + each.size > MAX_FILE_BYTES]
    lines = searched = 0
    for is_code, line in _changed_lines(root, base, commit, large):
        lines += 1
        if is_code and not is_sensitive:
            searched += len(line)
            is_sensitive = searched > MAX_SEARCHED_BYTES or bool(_SENSITIVE.search(os.fsdecode(line)))
    for change in _edited_texts(root, large):
        lines += abs(change.size - change.old_size) // BYTES_PER_LINE + 1
        is_sensitive |= _is_code(change.path)
    return lines, is_sensitive


def _is_code(path: str) -> bool:
    return not (_PROSE.search(path) or is_test_file(path))


def _changed_lines(
    root: Path, base: str, commit: str, large: list[PathChange]
) -> Iterator[tuple[bool, bytes]]:
    """Each line that is added or removed outside the `large` files, and whether its file is code."""
    left_out = {f":(exclude,literal){path}" for change in large for path in (change.old_path, change.path)}
    diff = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "-U0", base, commit, "--", *left_out)
    is_code = in_hunk = False
    with output_of(git_in(root), *diff) as patch:
        for line in patch:
            if line.startswith(b"diff --git "):
                path = re.split(' "?b/', os.fsdecode(line).rstrip('"\n'))[-1]
                is_code, in_hunk = _is_code(path), False
            elif line.startswith(b"@@"):
                in_hunk = True
            elif in_hunk and line.startswith((b"+", b"-")):
                yield is_code, line


def _edited_texts(root: Path, changes: list[PathChange]) -> list[PathChange]:
    edited = {each: each.blob or each.old_blob for each in changes if each.blob != each.old_blob}
    blobs = read_objects(git_in(root), edited.values()) if edited else ()
    binary = {blob.id for blob in blobs if is_binary(next(blob.chunks, b""))}
    return [change for change, blob in edited.items() if blob not in binary]
