"""False alarms: replay real commits through real runs, and count the harmless ones that are not let through.

    python -m benchmarks.judging.replay CLONES WORK [--commits N] [--only NAME...] [--label-only]

CLONES holds a clone of each repository in `repositories.py`, which is only read. WORK gets copies of them,
and two files with a line for each commit: `labels.jsonl` says what the project's own tests make of it, and
`runs.jsonl` what Hiveswarm did. Started again, it goes on where it stopped.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import run
from benchmarks.judging.repositories import (
    REPOSITORIES,
    Repository,
    check_out,
    installed_copy,
    run_plan,
    run_tests,
    use_home,
)

MAX_FALSE_ALARMS = 0.02
# How many commits to take from each repository: fewer where the checks are slow.
COMMITS = {
    "btree": 25,
    "go-humanize": 40,
    "strsim-rs": 45,
    "heck": 30,
    "itsdangerous": 15,
    "humanize": 20,
    "python-dotenv": 20,
    "cleo": 15,
    "clsx": 30,
    "memoirist": 25,
    "tiny-invariant": 10,
    "nanoid": 10,
}
RUST_TESTS = "#[cfg(test)]"
SOURCE = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?)$")

Line = dict[str, Any]


class Log:
    """A file with a line of JSON for each commit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else []
        self.lines = {line["commit"]: line for line in lines}

    def add(self, line: Line) -> None:
        self.lines[line["commit"]] = line
        with self.path.open("a") as file:
            print(json.dumps(line), file=file)


def latest_commits(repository: Repository, root: Path, count: int) -> Iterator[Line]:
    """The main branch's last commits, oldest first. A merge stands for all that it brought in."""
    log = run(root, "git", "log", "--first-parent", f"-{count}", "--format=%H%x00%P%x00%s", repository.commit)
    for commit, parents, subject in (line.split("\0") for line in reversed(log.splitlines())):
        parent = parents.partition(" ")[0]
        changed = parent and run(root, "git", "diff", "--name-only", "--no-renames", "-z", parent, commit)
        if files := changed.split("\0")[:-1]:
            yield {
                "repository": repository.name,
                "commit": commit,
                "parent": parent,
                "subject": subject,
                "files": files,
            }


def label(repository: Repository, root: Path, line: Line, known: dict[str, tuple[bool, Counter[str]]]) -> str:
    """What the project's own tests say of a commit: `red`, `changes expectations` or `harmless`."""
    for commit in (line["parent"], line["commit"]):
        if commit not in known:
            check_out(root, commit)
            known[commit] = run_tests(repository, root)
    (_, before), (is_green, after) = known[line["parent"]], known[line["commit"]]
    if not is_green or not after or not before:  # With no passing test, the parent has nothing to say.
        return "red"
    if before - after:
        return "changes expectations"
    check_out(root, line["commit"])
    if restore_tests(repository, root, line) and before - run_tests(repository, root)[1]:
        return "changes expectations"
    return "harmless"


def restore_tests(repository: Repository, root: Path, line: Line) -> bool:
    """Put the parent's tests on the commit's code. It returns whether any file had to change."""
    in_parent = run(root, "git", "ls-tree", "-r", "-z", "--name-only", line["parent"]).split("\0")
    for name in line["files"]:
        path = root / name
        if re.search(repository.tests, name):
            run(root, "git", "restore", "--source", line["parent"], "--", name)
        elif name.endswith(".rs") and name in in_parent and path.exists():
            # Rust's unit tests are at the end of the file that they test.
            _, mark, tests = run(root, "git", "show", f"{line['parent']}:{name}").partition(RUST_TESTS)
            path.write_text(path.read_text().partition(RUST_TESTS)[0] + mark + tests)
    return bool(run(root, "git", "status", "--porcelain"))


def replay(root: Path, line: Line) -> Line:
    check_out(root, line["parent"])
    summary = run_plan(
        root, line["subject"][:100], line["files"], f"git read-tree -u --reset {line['commit']}"
    )
    outcome = (
        summary["verification"] if summary.get("status") == "completed" else summary.get("status", "refused")
    )
    if outcome == "verified" and run(root, "git", "diff", "--name-only", line["commit"], summary["branch"]):
        outcome = "verified, but not the commit's files"
    return {"commit": line["commit"], "outcome": outcome, "summary": summary}


def report(lines: list[Line]) -> bool:
    """Print the counts, and return whether the target is met. All but a verified result is an alarm."""
    print(
        f"\n{'':<16}{'commits':>8}{'red':>6}{'change':>8}{'(held)':>8}{'harmless':>10}{'(code)':>8}{'alarms':>8}"
    )
    for name in [*dict.fromkeys(line["repository"] for line in lines), "all"]:
        own = [line for line in lines if name in ("all", line["repository"])]
        red, changing, harmless = (
            [line for line in own if line["label"] == each]
            for each in ("red", "changes expectations", "harmless")
        )
        held = sum(line["outcome"] != "verified" for line in changing)
        code = sum(any(map(SOURCE.search, line["files"])) for line in harmless)
        alarms = [line for line in harmless if line["outcome"] != "verified"]
        counts = f"{len(own):>8}{len(red):>6}{len(changing):>8}{held:>8}{len(harmless):>10}{code:>8}"
        print(f"{name:<16}{counts}{len(alarms):>8}")
    for line in alarms:
        print(f"Alarm: {line['repository']} {line['commit'][:7]} {line['outcome']}: {line['subject']}")
    print(f"False alarms: {len(alarms)} of {len(harmless)}, or {len(alarms) / max(len(harmless), 1):.1%}.")
    return len(alarms) < MAX_FALSE_ALARMS * len(harmless)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--commits", type=int, help="from each repository, instead of the usual number")
    parser.add_argument("--only", nargs="+", choices=COMMITS)
    parser.add_argument("--label-only", action="store_true", help="start no run")
    options = parser.parse_args()
    clones, work = options.clones.resolve(), options.work.resolve()
    use_home(work / "home")
    labels, runs, lines = Log(work / "labels.jsonl"), Log(work / "runs.jsonl"), []
    for repository in (each for each in REPOSITORIES if each.name in (options.only or COMMITS)):
        root = installed_copy(repository, clones, work)
        known: dict[str, tuple[bool, Counter[str]]] = {}
        for line in latest_commits(repository, root, options.commits or COMMITS[repository.name]):
            commit = line["commit"]
            if commit not in labels.lines:
                labels.add(line | {"label": label(repository, root, line, known)})
            if commit not in runs.lines and labels.lines[commit]["label"] != "red" and not options.label_only:
                runs.add(replay(root, line))
            lines.append(line := labels.lines[commit] | runs.lines.get(commit, {}))
            print(repository.name, commit[:7], line["label"], line.get("outcome", ""), sep="\t", flush=True)
    sys.exit(not options.label_only and not report(lines))


if __name__ == "__main__":
    main()
