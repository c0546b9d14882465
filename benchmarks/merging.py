"""Merging pairs of features that conflict in git, from CooperBench's tasks for click and jinja.

    python -m benchmarks.merging COOPERBENCH CLONES [--only click|jinja] [--runs N]

COOPERBENCH is a copy of cooperbench/CooperBench, and CLONES holds clones of pallets/click and pallets/jinja.
All are only read. Each merge is tested with each feature's own tests, apart from Hiveswarm's judge.

With --runs, some of the pairs also go through real runs: up to N that are red, and N that are green, from
each repository. A red merge must never reach the run's branch.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import SWARM, run, scratch
from benchmarks.judging.repositories import run_directly
from hive.repo import Repo
from swarm.config import load_config
from swarm.workspace.context import open_context
from swarm.workspace.merging import merge_change

GREEN_TO_BEAT = 72  # of the 166 conflicts in both repositories
PROJECTS = ("click", "jinja")
PYTEST = f"PYTHONPATH=src {shlex.quote(sys.executable)} -B -m pytest -qx -p no:cacheprovider -W ignore"


@dataclass(frozen=True)
class Feature:
    name: str
    commit: str  # its code, on the task's base
    tests: str  # a commit with its tests too
    test_files: tuple[str, ...]


class Pair(NamedTuple):
    base: str
    first: Feature
    second: Feature
    outcome: str  # conflict, red or green


def features_of(task: Path, root: Path, base: str) -> Iterator[Feature]:
    for folder in sorted(task.glob("feature*/"), key=lambda path: int(path.name.removeprefix("feature"))):
        run(root, "git", "checkout", "-qf", "--detach", base)
        commits = []
        for patch in ("feature.patch", "tests.patch"):
            run(root, "git", "apply", "--index", "--ignore-whitespace", str(folder / patch))
            run(root, "git", "commit", "-qm", folder.name)
            commits.append(run(root, "git", "rev-parse", "HEAD").strip())
        # These are the files that the task's own script runs.
        files = re.findall(r"tests/test_\w+\.py", (task / "runner.sh").read_text())
        yield Feature(f"{task.name}/{folder.name}", *commits, tuple(dict.fromkeys(files)))


def passes(root: Path, tree: str, feature: Feature) -> bool:
    run(root, "git", "read-tree", "-u", "--reset", tree)
    run(root, "git", "restore", "--source", feature.tests, "--staged", "--worktree", "tests")
    return run_directly(f"{PYTEST} {' '.join(feature.test_files)}", root)[0] == 0


def merge_pairs(task: Path, root: Path) -> Iterator[Pair]:
    """The pairs of one task that git cannot merge."""
    [base] = re.findall(r"git checkout ([0-9a-f]{40})", (task / "Dockerfile").read_text())
    features, repo = list(features_of(task, root, base)), Repo.find(root)
    for feature in features:
        if not passes(root, feature.commit, feature):
            print(f"{feature.name} fails its own tests here, so none of its pairs can be green.")
    with open_context(repo, "merging", load_config(repo)) as context:
        for first, second in combinations(features, 2):
            merged = merge_change(context, first.commit, second.commit)
            if merged.conflicts:
                yield Pair(base, first, second, "conflict")
            elif merged.resolved:
                is_green = all(passes(root, merged.tree, each) for each in (first, second))
                yield Pair(base, first, second, "green" if is_green else "red")


def through_a_run(root: Path, pair: Pair) -> str:
    """Each feature is a subtask that starts from the base, and brings its tests in files of its own."""
    run(root, "git", "checkout", "-qf", "-B", "trial", pair.base)
    subtasks = []
    for name, feature in (("first", pair.first), ("second", pair.second)):
        files = run(root, "git", "diff", "--name-only", pair.base, feature.commit).split()
        copies = [
            f"git show {feature.tests}:{file} > merged/test_{name}_{Path(file).name}"
            for file in feature.test_files
        ]
        steps = [f"git restore --source {feature.commit} {' '.join(files)}", "mkdir -p merged", *copies]
        if name == "second":  # It ends last, so that the merge is the one that was tested.
            steps.append(
                "until git -C $SWARM_CHECKOUT ls-tree swarm/$SWARM_RUN merged | grep -q .; do sleep 0.1; done"
            )
        steps.append(f"git show {pair.base}:tests/conftest.py > merged/conftest.py")
        subtasks.append(
            {
                "title": name,
                "files": [f"merged/test_{name}_*"],
                "shared": [*files, "merged/conftest.py"],
                "run": " && ".join(steps),
            }
        )
    plan = root.parent / "plan.json"
    plan.write_text(json.dumps({"epic": {"title": "Two features"}, "subtasks": subtasks}))
    # Jinja's tests look for their templates beside themselves.
    gate = f"if [ -d merged ]; then ln -sfn ../tests/res merged/res; {PYTEST} merged; fi"
    command = [
        "orchestrate",
        "ultrawork",
        "--plan",
        str(plan),
        "--attempts",
        "1",
        "--timeout",
        "120",
        "--gate",
        gate,
        "--json",
    ]
    summary = json.loads(subprocess.run([SWARM, *command], cwd=root, capture_output=True).stdout)
    merged = [each for each in summary["subtasks"] if each["status"] == "merged"]
    features = (pair.first, pair.second)[: len(merged)]
    if not all(passes(root, summary["branch"], each) for each in features):
        return "landed red"
    return ("merged nothing", "kept out", "landed green")[len(merged)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cooperbench", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", choices=PROJECTS)
    parser.add_argument("--runs", type=int, default=0)
    options = parser.parse_args()
    green = landed_red = 0
    with scratch() as folder:
        settings = folder / ".config" / "hiveswarm" / "swarm.toml"
        settings.parent.mkdir(parents=True)
        # The tests use this interpreter's packages.
        settings.write_text('gates = []\n[worktree]\nsetup = "true"\n')
        for project in [options.only] if options.only else PROJECTS:
            tasks = sorted(options.cooperbench.resolve().glob(f"dataset/pallets_{project}_task/task*/"))
            if not tasks:
                sys.exit(f"{options.cooperbench} has no tasks for {project}. Name a copy of CooperBench.")
            run(folder, "git", "clone", "-q", str(options.clones.resolve() / project), project)
            pairs = [pair for task in tasks for pair in merge_pairs(task, folder / project)]
            counts = Counter(pair.outcome for pair in pairs)
            green += counts["green"]
            print(
                f"{project}: {len(pairs)} conflicts in git. Merged with both features' tests green: "
                f"{counts['green']}. Merged but red: {counts['red']}. Sent back: {counts['conflict']}.",
                flush=True,
            )
            for outcome in ("red", "green") if options.runs else ():
                such = [pair for pair in pairs if pair.outcome == outcome]
                spread = such[:: max(len(such) // options.runs, 1)][: options.runs]
                ends = Counter(through_a_run(folder / project, pair) for pair in spread)
                landed_red += ends["landed red"]
                print(f"  Runs of {len(spread)} {outcome} pairs: {dict(ends)}", flush=True)
    sys.exit(bool(landed_red or (green <= GREEN_TO_BEAT and not options.only)))


if __name__ == "__main__":
    main()
