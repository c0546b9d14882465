"""Real history as one plan: the time that this checkout takes, against release 0.1.0 in the same run.

    python -m benchmarks.history CLONES [--commits N] [--seconds S] [--workers N] [--only NAME]

CLONES holds clones of the repositories in `PROJECTS`, which are only read. Each commit is a subtask that
sleeps and then writes that commit's files. It depends on the last ones that changed the same files. The gate
is the project's own tests, and both engines get the same plan.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import SWARM, Table, run
from benchmarks.judging.replay import latest_commits
from benchmarks.judging.repositories import Repository, check_out, installed_copy, use_home

RELEASE = "93bd98e"
MAX_SHARE = 0.5  # of the release's time


class Project(NamedTuple):
    address: str  # on GitHub
    commit: str  # the last that is replayed
    gate: str
    install: str = ""
    red: tuple[str, ...] = ()  # These fail their own tests. Each is one subtask with the next commit.
    change_tests: tuple[str, ...] = ()  # these change what existing tests expect

    @property
    def repository(self) -> Repository:
        return Repository(self.address, self.commit, self.install, self.gate, passed="", tests="")


PROJECTS = (
    Project("dustin/go-humanize", "4d1d908", "go test -count=1 -vet=off ./...", red=("463a095",)),
    Project("rapidfuzz/strsim-rs", "43d4443", "cargo test", red=("f6a7593",)),
    Project(
        "jd/tenacity",
        "c650fb4",
        "python -m pytest -q",
        "python3 -m venv .venv && .venv/bin/pip install -q pytest tornado typeguard trio",
        change_tests=("4c1b7bc",),
    ),
    Project("more-itertools/more-itertools", "2fe1b2e", "python3 -m unittest", change_tests=("f9cdcb9",)),
)


def subtasks_for(commits: list[dict[str, Any]], project: Project, seconds: float) -> list[dict[str, Any]]:
    subtasks: list[dict[str, Any]] = []
    last_changed: dict[str, int] = {}
    carried: list[str] = []
    for commit in commits:
        files = sorted({*carried, *commit["files"]})
        if commit["commit"].startswith(project.red):
            carried = files
            continue
        subtasks.append(
            {
                "title": commit["subject"][:100],
                # Release 0.1.0 takes this sentence as its leave to change tests, and has no key for that.
                "description": "It may replace existing tests.",
                "changes_tests": bool(carried) or commit["commit"].startswith(project.change_tests),
                "files": files,
                "dependencies": sorted({last_changed[file] for file in files if file in last_changed}),
                "run": f"sleep {seconds}; git restore --source {commit['commit']} -- {shlex.join(files)}",
            }
        )
        last_changed |= dict.fromkeys(files, len(subtasks) - 1)
        carried = []
    return subtasks


def longest_chain(subtasks: list[dict[str, Any]]) -> int:
    lengths: list[int] = []
    for subtask in subtasks:
        lengths.append(1 + max((lengths[need] for need in subtask["dependencies"]), default=0))
    return max(lengths)


def timed_run(
    engine: list[str], root: Path, subtasks: list[dict[str, Any]], workers: int
) -> tuple[float, str]:
    """The seconds that the whole command takes, and its branch. Any result but a verified one raises."""
    if engine != [SWARM]:
        subtasks = [{key: each[key] for key in each if key != "changes_tests"} for each in subtasks]
    plan = root.with_suffix(".json")
    plan.write_text(json.dumps({"epic": {"title": "Replay"}, "subtasks": subtasks}))
    command = [*engine, "orchestrate", "ultrawork", "--plan", str(plan), f"--workers={workers}", "--json"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    taken = time.perf_counter() - start
    if done.returncode or (summary := json.loads(done.stdout))["verification"] != "verified":
        raise RuntimeError(f"{engine[-1]} gave no verified result:\n{done.stdout}{done.stderr[-2000:]}")
    return taken, summary["branch"]


def compare(
    project: Project, engines: dict[str, list[str]], work: Path, options: argparse.Namespace
) -> list[float]:
    repository, times = project.repository, []
    settings = Path.home() / ".config" / "hiveswarm" / "swarm.toml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(f"gates = [{json.dumps(project.gate)}]\n")
    for name, engine in engines.items():
        (work / name).mkdir(exist_ok=True)
        root = installed_copy(repository, options.clones, work / name)
        commits = list(latest_commits(repository, root, options.commits))
        subtasks = subtasks_for(commits, project, options.seconds)
        check_out(root, commits[0]["parent"])
        timed_run(engine, root, subtasks_for(commits, project, 0)[:1], 1)  # This warms the compilers' caches.
        taken, branch = timed_run(engine, root, subtasks, options.workers)
        run(root, "git", "diff", "--quiet", repository.commit, branch)
        times.append(taken)
    chain = longest_chain(subtasks)
    print(
        f"{repository.name}: {len(subtasks)} subtasks of {options.seconds:g} s, {chain} in the longest chain"
    )
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=lambda text: Path(text).resolve())
    parser.add_argument("--commits", type=int, default=30, choices=range(1, 31), metavar="N")
    parser.add_argument("--seconds", type=float, default=2, help="that each worker sleeps")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--only", choices=[project.repository.name for project in PROJECTS])
    options = parser.parse_args()
    table = Table()
    with tempfile.TemporaryDirectory(prefix="hiveswarm-history-", ignore_cleanup_errors=True) as folder:
        work = Path(folder)
        run(Path(__file__).parents[1], "git", "archive", "--prefix=code/", "-o", f"{work}/code.tar", RELEASE)
        run(work, "tar", "-xf", "code.tar")
        use_home(work / "home")
        engines = {"now": [SWARM], "release": [sys.executable, str(work / "code" / "hiveswarm.py")]}
        for project in PROJECTS:
            if options.only in (None, name := project.repository.name):
                now, release = compare(project, engines, work, options)
                table.ratio(f"{name}, {options.commits} commits", now, release, MAX_SHARE)
    table.finish()


if __name__ == "__main__":
    main()
