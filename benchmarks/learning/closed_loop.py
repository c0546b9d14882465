"""Wasted attempts with learning on and off, in real runs that redo a repository's history.

    python -m benchmarks.learning.closed_loop REPOSITORY...

Each run has three subtasks, which are the next three real commits of two to ten files. It starts from the
parent of the first, so nothing later can be known. The planner lists their files, with two mistakes:

- For half of the commits it misses the existing file with the smallest change, or with --miss any, any file
  but the one with the largest.
- Half of the files that several subtasks change, it lists only for the first. For the rest it orders them.

The gate always passes, so that an attempt is wasted only through the plan. With learning off no run depends
on an earlier one, so only the measured runs are made.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks.harness import SWARM, scratch
from hive.git import git
from hive.session import open_session
from learning.choosing.scopes import Scopes
from learning.settings import Settings
from swarm.records.record import Record

RUNS, MEASURED_FROM, SUBTASKS = 20, 10, 3
MISTAKEN = 0.5
AGENT = Path(__file__).with_name("scripted_agent.py")


class Commit(NamedTuple):
    id: str
    title: str
    files: list[str]  # the largest change first
    created: set[str]


def latest_commits(repository, count):
    """Along the first parents, so that a merged pull request is one change."""
    options = ("--first-parent", "-m", "--no-renames", "--numstat", "--summary", f"-{30 * count}")
    found = []
    for entry in git(repository, "log", *options, "--format=%x01%H%x02%s%x02%b%x02").split("\x01")[1:]:
        id, subject, body, changes = entry.split("\x02")
        counted = [line.split("\t") for line in changes.splitlines() if "\t" in line]
        is_plain = all(added != "-" and path[0] != '"' for added, _, path in counted)
        if 2 <= len(counted) <= 10 and is_plain and not re.search("mode 1[26]0", changes):
            counted.sort(key=lambda each: -int(each[0]) - int(each[1]))
            created = {line.split(" ", 4)[4] for line in changes.splitlines() if line.startswith(" create")}
            title = body.partition("\n")[0] if subject.startswith("Merge ") and body.strip() else subject
            found.append(Commit(id, title[:200], [path for _, _, path in counted], created))
    if len(found) < count:
        sys.exit(f"{repository} has only {len(found)} commits of two to ten files, and this takes {count}.")
    return found[:count][::-1]


def plan_for(commits, miss):
    subtasks = []
    for commit in commits:
        dice = random.Random(commit.id)
        missable = [path for path in commit.files[1:] if path not in commit.created]
        missed = None
        if missable and dice.random() < MISTAKEN:
            missed = dice.choice(missable) if miss == "any" else missable[-1]
        files, needs = [], set()
        for path in (path for path in commit.files if path != missed):
            others = {at for at, other in enumerate(subtasks) if path in other["files"]}
            if not (others and path in missable and dice.random() < MISTAKEN):
                files.append(path)
                needs |= others
        description = f"Make the change of commit {commit.id}."
        subtasks.append(
            {"title": commit.title, "description": description, "files": files, "dependencies": sorted(needs)}
        )
    return {"epic": {"title": commits[0].title}, "subtasks": subtasks}


def play(repository, commits, miss, *, learns):
    """How the measured runs' attempts ended, and the share of files that a stray was allowed in."""
    endings, reach = Counter(), []
    with scratch() as folder:
        root, script, config = folder / "project", folder / "script.json", folder / ".config/hiveswarm"
        git(folder, "clone", "--quiet", "--shared", str(Path(repository).resolve()), root.name)
        config.mkdir(parents=True)
        (config / "swarm.toml").write_text(
            f"[agents.scripted]\ncommand = {json.dumps([sys.executable, '-I', str(AGENT), str(script)])}\n"
            f'[worktree]\nsetup = "true"\n[learning]\napply = {json.dumps(learns)}\n'
        )
        for number in range(0 if learns else MEASURED_FROM, RUNS):
            group = commits[number * SUBTASKS :][:SUBTASKS]
            git(root, "checkout", "--quiet", "--force", "-B", "replay", f"{group[0].id}^")
            plan, files = plan_for(group, miss), {commit.id: commit.files for commit in group}
            script.write_text(json.dumps({"plan": plan, "files": files, "swarm": str(SWARM)}))
            if learns and number >= MEASURED_FROM:
                reach += reach_of(root, plan)
            task = "Do these: " + "; ".join(commit.title for commit in group)
            command = [sys.executable, "-m", "hiveswarm", "orchestrate", "ultrawork", task, "--gate=true"]
            done = subprocess.run(
                [*command, "--attempts=6", "--json"],
                cwd=root,
                env=os.environ | {"PYTHONPATH": str(AGENT.parents[2])},
                capture_output=True,
                text=True,
                check=False,
            )
            summary = json.loads(done.stdout or "{}")
            if "run" not in summary:
                sys.exit(f"Run {number + 1} did not start: {done.stdout}{done.stderr}")
            if number >= MEASURED_FROM:
                with open_session(root) as session:
                    attempts = Record(session.store, summary["run"]).attempts
                endings.update(each.ending for each in attempts if each.has_failed)
                if summary["status"] != "completed":
                    endings["unfinished runs"] += 1
                    why = [each.get("question") or each.get("error") for each in summary["subtasks"]]
                    print(f"Run {number + 1} is {summary['status']}: {[*filter(None, why)]}", file=sys.stderr)
    return endings, mean(reach or [0])


def reach_of(root, plan):
    tracked = set(git(root, "ls-files").splitlines())
    with open_session(root) as session:
        scopes = Scopes(session.store, Settings(), session.store.now())
        return [
            len(tracked & scopes.companions(each["files"]).keys()) / len(tracked) for each in plan["subtasks"]
        ]


def wasted(endings):
    return endings.total() - endings["unfinished runs"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--miss", choices=["smallest", "any"], default="smallest")
    options = parser.parse_args()
    print(f"Wasted attempts in runs {MEASURED_FROM + 1} to {RUNS}\n off   on  ratio  reach")
    totals = [0, 0]
    for repository in options.repositories:
        commits = latest_commits(repository, RUNS * SUBTASKS)
        (off, _), (on, reach) = (
            play(repository, commits, options.miss, learns=each) for each in (False, True)
        )
        totals = [totals[0] + wasted(off), totals[1] + wasted(on)]
        figures = f"{wasted(off):4} {wasted(on):4} {wasted(on) / max(wasted(off), 1):6.2f} {reach:6.0%}"
        print(f"{figures}  {repository}  off: {dict(off)}  on: {dict(on)}", flush=True)
    print(
        f"{totals[0]:4} {totals[1]:4} {totals[1] / max(totals[0], 1):6.2f}         all (target: at most 0.50)"
    )
    sys.exit(2 * totals[1] > totals[0])


if __name__ == "__main__":
    main()
