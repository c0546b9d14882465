"""Telling tests and their set-up from code, to run the old tests against the new code."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from swarm.judge.results import recipes, settings
from swarm.judge.results.c_assertions import with_old_assertions
from swarm.judge.results.cmake_tests import with_old_cmake_tests
from swarm.judge.results.doctests import DOCUMENTS, with_old_doctests
from swarm.judge.results.rust_tests import with_old_rust_tests
from swarm.listings import Listing, raw_diff
from swarm.workspace.objects import git_in, read_objects

MAX_RUNNERS = 500  # manifests, makefiles and scripts that are read to see what the gates run

_TEST_FILE = re.compile(
    r"(^|/)(?i:tests?|specs?|e2e|testdata|test[-_](data|utils?|helpers?|fixtures)|(unit|integration)[-_]?tests?)/"
    r"|(^|/)(__(tests?|snapshots|mocks|fixtures)__|[^/]+\.Tests?)/|^(testing|fixtures|cypress)/|(^|/)src/\w+Test/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](tests?|spec|test-d)\.(?!ya?ml$|json$|md$|txt$|toml$)\w+$|\.(snap|ambr|golden|bats)$"
    r"|[a-z0-9](Tests?|IT)\.(java|kt|scala|cs|php|swift)$"
)
_NOT_TESTS = re.compile(
    r"^\.git(hub|lab)/|(^|/)(requirements[^/]*\.(txt|in)|go\.(mod|sum)|[^/]*[.-]lock(\.(json|ya?ml|toml|hcl))?)$"
)
_SETUP = re.compile(
    r"(^|/)((conftest|sitecustomize|usercustomize|noxfile)\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|\.coveragerc"
    r"|\.?mypy\.ini|\.?ruff\.toml|\.flake8|\.?pylintrc|pyrightconfig\.json|\.pre-commit-config\.yaml"
    r"|(jest|vitest|ava|eslint|playwright)\.([\w-]+\.)?(config|workspace|projects)\.[\w.]+|biome\.jsonc?"
    r"|\.(mocharc|eslintrc|nycrc|c8rc|taprc)[\w.]*|\.eslintignore|mocha\.opts|bunfig\.toml|\.npmrc"
    r"|(?i:(jest|vitest|mocha|tests?)[._-]?setup|setup[._-]?(tests?|jest|vitest))\.[cm]?[jt]sx?|__mocks__/.*"
    r"|\.cargo/config(\.toml)?|\.config/nextest\.toml|\.?clippy\.toml|\.golangci\.\w+|\.rspec"
    r"|(?i:rakefile)(\.rb)?|phpunit\.xml(\.dist)?|junit-platform\.properties|\.mvn/(maven|jvm)\.config"
    r"|[^/]*\.runsettings|xunit\.runner\.json)$"
    r"|^(pytest|unittest)(\.py|/__(init|main)__\.py)$"  # `python -m` would run these in the runner's place
)
_TEST_CASE = re.compile(r"^[ \t]*+((async )?def test|(it|test|describe)(\.\w+)?[( ]['\"`])", re.MULTILINE)
_GO_SETUP = re.compile(r"^func (TestMain|init)\(", re.MULTILINE)
_CMAKE = ("CMakeLists.txt", ".cmake")
_REGULAR = ("100644", "100755")
_RUNNERS = Listing(recipes.may_hold_commands)


def is_test_file(path: str) -> bool:
    """Whether the file is a test, or a helper, fixture or snapshot that belongs to tests."""
    return bool(_TEST_FILE.search(path)) and not _NOT_TESTS.search(path)


TEST_FILES = Listing(is_test_file)


def with_old_tests(
    root: Path, old: str, new: str, gates: Sequence[str], reported: Collection[str] = ()
) -> dict[str, bytes | None]:
    """The edits that turn commit `new` into its code with the tests and test set-up of commit `old`.

    Maps each path to its content, or to None to delete it. Empty if the change only adds tests.

    Args:
        reported: the files in which the gates have found tests, whatever their names.
    """
    words = raw_diff(root, old, new).split("\0")
    blobs: dict[str, tuple[str, str]] = {}
    for line, path in zip(words[::2], words[1::2], strict=False):
        old_mode, new_mode, old_id, new_id, _ = line.removeprefix(":").split()
        if old_id != new_id and old_mode in (*_REGULAR, "000000") and new_mode != "160000":
            blobs[path] = old_id if int(old_mode) else "", new_id if int(new_mode) else ""
    if not blobs:
        return {}
    commands = _commands(root, old, gates)
    scripts = commands.scripts(blobs)
    whole = {
        path
        for path in blobs
        if _SETUP.search(path) or path in scripts or (is_test_file(path) and not settings.is_mixed(path))
    }
    read = [path for path in blobs if path in whole or path in reported or _is_partly_tests(path, commands)]
    texts = _texts(root, (blob for path in read for blob in blobs[path]))

    restored: dict[str, str | None] = {}
    added: dict[str, str | None] = {}
    for path in read:
        before, after = (texts.get(blob) for blob in blobs[path])
        if path in whole or (path in reported and _is_written_as_tests(before or "")):
            is_new_test = before is None and not _is_setup(root, old, path, after or "")
            (added if is_new_test else restored)[path] = before
        elif path.endswith(".rs"):
            if after is not None and (mixed := with_old_rust_tests(before or "", after)).text != after:
                (restored if mixed.had_tests else added)[path] = mixed.text
        elif (text := _with_old_part(path, before, after, commands)) != after:
            restored[path] = text
    # New tests may need the new helpers, so they go too.
    edits = added | restored if restored else {}
    return {path: None if text is None else os.fsencode(text) for path, text in edits.items()}


def _is_written_as_tests(text: str) -> bool:
    """Doctests and linters' plug-ins report code too, and putting that back would hide the change."""
    return bool(_TEST_CASE.search(text)) and "import.meta.vitest" not in text


def _is_partly_tests(path: str, commands: recipes.GateCommands) -> bool:
    if path.endswith(_CMAKE):
        return True
    if path.endswith((".py", *DOCUMENTS)):
        return commands.run_doctests
    return path.endswith(".rs") or settings.is_mixed(path) or recipes.has_recipes(path)


def _with_old_part(
    path: str, before: str | None, after: str | None, commands: recipes.GateCommands
) -> str | None:
    if path.endswith(_CMAKE):
        return after and with_old_assertions(before or "", with_old_cmake_tests(before or "", after))
    if path.endswith((".py", *DOCUMENTS)):
        return with_old_doctests(path, before, after) if before and after else after
    if recipes.has_recipes(path):
        if not commands.use(path):
            return after
        if before is None and posixpath.basename(path) in ("GNUmakefile", "makefile"):
            return None  # make prefers these to a Makefile
        if not (before and after):
            return before or after
        return with_old_assertions(before, recipes.with_old_recipes(before, after, commands))
    if not settings.is_mixed(path):
        return after
    text = settings.with_old_settings(path, before or "", after or "", commands)
    if text == (after or ""):
        return after
    return before if after is None else text


def _is_setup(root: Path, old: str, path: str, text: str) -> bool:
    """Whether a new file runs before or around tests that were there already."""
    if _SETUP.search(path) or not is_test_file(path):
        return True
    folder, name = posixpath.split(path)
    runs_first = (
        _GO_SETUP.search(text) if name.endswith("_test.go") else name == "__init__.py" and text.strip()
    )
    return bool(runs_first) and folder in map(posixpath.dirname, TEST_FILES.of(root, old))


def _commands(root: Path, commit: str, gates: Sequence[str]) -> recipes.GateCommands:
    """What the gates run in the commit."""
    blobs = [(path, entry.id) for path, entry in _RUNNERS.of(root, commit).items() if entry.mode in _REGULAR]
    runners = sorted(blobs, key=lambda blob: blob[0].count("/"))[:MAX_RUNNERS]
    return _commands_in(root, tuple(runners), tuple(gates))


@lru_cache(maxsize=4)  # most changes leave these files alone
def _commands_in(
    root: Path, runners: tuple[tuple[str, str], ...], gates: tuple[str, ...]
) -> recipes.GateCommands:
    texts = _texts(root, (blob for _, blob in runners))
    return recipes.GateCommands(gates, {path: texts.get(blob, "") for path, blob in runners})


def _texts(root: Path, blobs: Iterable[str]) -> dict[str, str]:
    """The blobs by id, decoded so that `os.fsencode` gives their bytes back."""
    wanted = set(filter(None, blobs))
    found = read_objects(git_in(root), wanted) if wanted else ()
    return {each.id: os.fsdecode(b"".join(each.chunks)) for each in found}
