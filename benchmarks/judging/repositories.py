"""The public repositories, and how to install and test each one without Hiveswarm."""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import SWARM, run

MAX_TEST_SECONDS = 300


@dataclass(frozen=True)
class Repository:
    address: str  # on GitHub
    commit: str
    install: str
    test: str  # prints a line for each test
    passed: str  # matches such a line if the test passed, and captures its name
    tests: str  # matches the paths of the test files

    @property
    def name(self) -> str:
        return self.address.partition("/")[2]


def _python(address: str, commit: str, install: str) -> Repository:
    test = "PATH=$PWD/.venv/bin:$PATH python -B -m pytest -q -rp -p no:cacheprovider"
    return Repository(address, commit, install, test, r"^PASSED (.*)", "^tests/")


def _go(address: str, commit: str) -> Repository:
    return Repository(address, commit, "", "go test -count=1 -v ./...", r"--- PASS: (\S+)", r"_test\.go$")


def _cargo(address: str, commit: str) -> Repository:
    return Repository(address, commit, "", "cargo test --no-fail-fast", r"^test (\S+) \.\.\. ok", "^tests/")


_VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
_TICKED = r"[✓✔] (.*?)(?: \(?[\d.]+ ?ms\)?)?$"

REPOSITORIES = (
    _go("google/btree", "aeba20f"),
    _go("dustin/go-humanize", "4d1d908"),
    _cargo("rapidfuzz/strsim-rs", "43d4443"),
    _cargo("withoutboats/heck", "252c190"),
    _python("pallets/itsdangerous", "672971d", "uv sync -q --frozen"),
    _python("pallets/markupsafe", "1251593", "uv sync -q --frozen"),
    _python("python-humanize/humanize", "c3a124c", f"{_VENV} -e '.[tests]'"),
    _python("theskumar/python-dotenv", "bca6644", f"{_VENV} -r requirements.txt -e '.[cli]'"),
    _python("python-poetry/cleo", "8c3f1bb", "POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install -q"),
    # uvu prints a dot for each test, and no name.
    Repository("lukeed/clsx", "684509c", "npm install", "npm test", "(•)", "^test/"),
    Repository(
        "SaltyAom/memoirist",
        "b2d7bc2",
        "bun install",
        "bun run test",
        r"^\(pass\) (.*?)(?: \[.*)?$",
        "^test/",
    ),
    Repository(
        "alexreardon/tiny-invariant", "b5587cf", "yarn install", "yarn jest --verbose", _TICKED, "^test/"
    ),
    Repository(
        "ai/nanoid",
        "4c1e6b0",
        "pnpm install",
        "node --test --test-reporter=tap test/*.test.*js",
        r"^\s*ok \d+ - (.*)",
        "^test/",
    ),
)


def use_home(folder: Path) -> None:
    """From here on, git, the package managers and Hiveswarm have a home of their own, and no agent's key."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "RUSTUP_HOME") if name in os.environ}
    kept |= {name: value for name, value in os.environ.items() if re.search("CERT|_CA_|REGISTRY$", name)}
    kept.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))
    os.environ.clear()
    os.environ.update(kept, HOME=str(folder), GIT_CONFIG_NOSYSTEM="1")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.invalid\n")


def installed_copy(repository: Repository, clones: Path, work: Path) -> Path:
    """A clone of our own, installed as its README says. It is made once, and has no remote."""
    root = work / repository.name
    if not (root / ".git/installed").exists():
        if not root.exists():
            run(work, "git", "clone", "-q", str(clones / repository.name), str(root))
            run(root, "git", "remote", "remove", "origin")
        check_out(root, repository.commit)
        run(root, "sh", "-c", repository.install)
        # What the install made is no part of any commit, even where the project forgets to ignore it.
        made = run(root, "git", "ls-files", "--others", "--directory", "--exclude-standard").split()
        (root / ".git/info/exclude").write_text("\n".join([".venv", "node_modules", "target", *made, ""]))
        (root / ".git/installed").touch()
    return root


def check_out(root: Path, commit: str) -> None:
    run(root, "git", "checkout", "-q", "--force", "-B", "main", commit)
    run(root, "git", "clean", "-qfd")


def run_tests(repository: Repository, root: Path) -> tuple[bool, Counter[str]]:
    """Whether the files as they stand pass their tests, and the names of the tests that passed."""
    code, output = run_directly(repository.test, root)
    return code == 0, passed_in(repository, output)


def passed_in(repository: Repository, output: str) -> Counter[str]:
    return Counter(re.findall(repository.passed, output, re.MULTILINE))


def run_directly(command: str, root: Path, seconds: float = MAX_TEST_SECONDS) -> tuple[int, str]:
    """The exit code, which is 124 if it ran out of time, and the output without colours."""
    done = subprocess.run(
        ["timeout", str(seconds), "sh", "-c", command],
        cwd=root,
        env=os.environ | {"CI": "true"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return done.returncode, re.sub(r"\x1b\[[\d;]*m", "", done.stdout)


def run_plan(root: Path, title: str, files: list[str], command: str, *options: str) -> dict[str, Any]:
    """The summary of a run, with no config, whose one subtask is this command. A refusal is its `error`."""
    plan = root.parent / f"{root.name}-plan.json"
    subtask = {"title": title, "files": files, "run": command}
    plan.write_text(json.dumps({"epic": {"title": title}, "subtasks": [subtask]}))
    done = subprocess.run(
        [SWARM, "orchestrate", "ultrawork", "--plan", str(plan), "--attempts", "1", "--json", *options],
        cwd=root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return json.loads(done.stdout) if done.stdout.startswith("{") else {"error": done.stderr[-2000:]}
