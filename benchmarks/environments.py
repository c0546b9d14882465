"""Making a workspace, with the sandbox on, against the package manager's own warm install.

It installs real packages once, so it needs the npm registry and PyPI. Name managers to run only those.
"""

import json
import shutil
import statistics
import sys
import threading
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import Table, make_repository, run, scratch, seconds
from hive.repo import Repo
from swarm.config import Config
from swarm.workspace.context import open_context
from swarm.workspace.pool import Pool
from swarm.workspace.saving import put_away
from swarm.workspace.workspace import Workspace

ROUNDS = 3
NODE = {
    "@mui/material": "5",
    "@emotion/react": "11",
    "@emotion/styled": "11",
    "react": "18",
    "react-dom": "18",
    "aws-sdk": "2",
    "date-fns": "3",
    "lodash": "4",
    "rxjs": "7",
    "three": "0.160",
    "eslint": "8",
    "jest": "29",
    "prettier": "3",
    "typescript": "5",
    "vite": "5",
    "webpack": "5",
}
PYTHON = ["django", "mypy", "pandas", "pytest", "requests", "scipy", "sqlalchemy"]
FILES = {
    "package.json": json.dumps({"name": "app", "private": True, "dependencies": NODE}),
    "pyproject.toml": f'[project]\nname = "app"\nversion = "1"\ndependencies = {PYTHON}',
}


class Case(NamedTuple):
    manifest: str
    folder: str
    first_install: str
    install: str


_PIP = f"python3 -m venv .venv && .venv/bin/pip install {' '.join(PYTHON)}"
CASES = {
    "npm": Case("package.json", "node_modules", "npm install", "npm ci --prefer-offline --no-audit"),
    "pnpm": Case("package.json", "node_modules", "pnpm install", "pnpm install --frozen-lockfile"),
    "pip": Case("pyproject.toml", ".venv", _PIP, _PIP),
    "uv": Case("pyproject.toml", ".venv", "uv sync", "uv sync --locked"),
    # By default these two make hard links into their caches, which a workspace must not have.
    "pnpm-copy": Case(
        "package.json",
        "node_modules",
        "pnpm install",
        "pnpm install --frozen-lockfile --package-import-method=copy",
    ),
    "uv-copy": Case("pyproject.toml", ".venv", "uv sync", "uv sync --locked --link-mode=copy"),
}


def reset_seconds(root: Path, count: int) -> list[float]:
    """The time until each workspace of a new run is ready. Work in the background ends between them."""
    commit, taken, notes = run(root, "git", "rev-parse", "HEAD").strip(), [], []

    def reset(workspace: Workspace) -> None:
        notes.extend(workspace.reset(commit, context.logs / "log", threading.Event()))

    with open_context(Repo.find(root), "r-bench", Config()) as context:
        for number in range(count):
            taken.append(seconds(partial(reset, Workspace(context, number))))
            for thread in threading.enumerate():  # a template is being saved
                if not thread.daemon and thread is not threading.current_thread():
                    thread.join()
        put_away(context, ())
    psutil.wait_procs(psutil.Process().children())  # the packages are being checked
    if notes:
        raise RuntimeError(f"The install did not go as planned: {notes}")
    return taken


def measure(table: Table, name: str, case: Case, folder: Path) -> None:
    root = make_repository(folder / name)
    (root / case.manifest).write_text(FILES[case.manifest])
    (root / ".gitignore").write_text(f"{case.folder}\n")
    run(root, "sh", "-c", f"{case.first_install} && git add -A && git commit -qm Install")
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(root / case.folder)
        own = seconds(lambda: run(root, "sh", "-c", case.install))
        rounds.append((own, *reset_seconds(root, 2), *reset_seconds(root, 1)))
        run(root, "rm", "-rf", str(Pool.of(Repo.find(root)).folder))
    own, first, second, later = map(statistics.median, zip(*rounds, strict=True))
    table.value(f"{name}: {case.folder}", int(run(root, "du", "-sk", case.folder).split()[0]) / 1000, "MB")
    table.ratio(f"{name}: a first workspace", first, own, 1.2)
    table.ratio(f"{name}: a second workspace", second, own)
    table.ratio(f"{name}: a later run's workspace", later, own, 0.2)


def main() -> None:
    table = Table()
    for name in sys.argv[1:] or CASES:
        if name not in CASES:
            sys.exit(f"There is no case {name!r}. Choose from: {', '.join(CASES)}.")
        if not shutil.which(CASES[name].install.split()[0]):
            print(f"{name} is not installed, so it is left out.")
            continue
        with scratch() as folder:
            measure(table, name, CASES[name], folder)
    table.finish()


if __name__ == "__main__":
    main()
