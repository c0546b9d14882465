"""Finding a project's checks from what it has committed."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable

from hive.git import try_git
from hive.repo import Repo
from swarm.config import Config

_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_HAS_PYTEST = "import importlib.util as u; raise SystemExit(not u.find_spec('pytest'))"
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")


def project_gates(repo: Repo, config: Config) -> list[str]:
    return detect_gates(repo) if config.gates is None else config.gates


def detect_gates(repo: Repo, commit: str = "HEAD") -> list[str]:
    files = set(try_git(repo.root, "ls-tree", "-r", "-z", "--name-only", commit).stdout.split("\0"))

    def read(name: str) -> str:
        return try_git(repo.root, "show", f"{commit}:{name}").stdout.lstrip("\ufeff") if name in files else ""

    # A project that has a `test` or `check` target has said how it is tested.
    for target in ("test", "check"):
        if any(re.search(rf"^{target}\s*:(?!=)", read(name), re.MULTILINE) for name in MAKEFILES):
            return [f"make {target}"]
    found = [
        _python(repo, files, read),
        _node(files, read("package.json")),
        "cargo test" if "Cargo.toml" in files else None,
        "go test ./..." if "go.mod" in files else None,
    ]
    return [gate for gate in found if gate]


def _python(repo: Repo, files: set[str], read: Callable[[str], str]) -> str | None:
    tests = sorted(filter(_PYTHON_TEST.search, files))
    if not tests:
        return None
    if (repo.root / ".venv/bin/pytest").exists() or files & {"uv.lock", "poetry.lock"}:
        return "python -m pytest -q"
    # With -m, tests can import from the root of a project that is not installed.
    if (
        shutil.which("python3")
        and subprocess.run(["python3", "-c", _HAS_PYTEST], cwd=repo.root, capture_output=True).returncode == 0
    ):
        return "python3 -m pytest -q"
    if shutil.which("pytest") or not all("unittest" in read(name) for name in tests[:5]):
        return "pytest -q"
    folder = tests[0].rpartition("/")[0]
    plain_folder = re.fullmatch(r"[\w/.-]+", folder) and f"{folder}/__init__.py" not in files
    return "python3 -m unittest discover" + (f" -s {folder}" if plain_folder else "")


def _node(files: set[str], manifest: str) -> str | None:
    try:
        script = json.loads(manifest)["scripts"]["test"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if "no test specified" in str(script):  # what `npm init` writes
        return None
    return next((manager for lock, manager in _NODE_LOCKS.items() if lock in files), "npm") + " test"
