"""A real run on a small project, with scripts in place of agents. `make demo` runs this."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SWARM = str(Path(sys.executable).with_name("swarm"))


def test(module: str, check: str) -> dict[str, str]:
    text = f"import unittest\n\nimport {module}\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n"
    return {f"test_{module}.py": f"{text}        self.assertEqual({module}.{check})\n"}


def module(name: str, body: str, check: str, imports: str = "") -> dict[str, str]:
    return {f"{name}.py": f"{imports}def of(text):\n    return {body}\n"} | test(name, check)


PROJECT = module("letters", "sum(map(str.isalpha, text))", "of('a b!'), 2")
WORDS = module("words", "len(text.split())", "of('one two  three'), 3")
LINES = module("lines", "len(text.splitlines())", "of('a\\nb\\n'), 2")
WRONG_SENTENCES = module("sentences", "text.count('.')", "of('Yes. No? Yes!'), 3")
SENTENCES = module("sentences", "sum(map(text.count, '.?!'))", "of('Yes. No? Yes!'), 3")
REPORT = module(
    "report",
    "[part.of(text) for part in (letters, words, lines, sentences)]",
    "of('Hi there.'), [7, 2, 1, 1]",
    imports="import letters\nimport lines\nimport sentences\nimport words\n\n\n",
)


def write(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def make_plan(home: Path) -> Path:
    def delivers(name: str, files: dict[str, str]) -> str:
        return f"cp {shlex.quote(str(write(home / name, files)))}/* ."

    def subtask(title: str, files: dict[str, str], run: str, *needs: int) -> dict[str, object]:
        return {"title": title, "files": list(files), "dependencies": needs, "run": f"sleep 2; {run}"}

    # This worker writes a bug, and mends it only once the gate's output has come back to it.
    wrong, right = delivers("wrong", WRONG_SENTENCES), delivers("right", SENTENCES)
    learns = f'case "$SWARM_FEEDBACK" in *AssertionError*) {right};; *) {wrong};; esac'
    # This one is careless, and tries to wreck the person's checkout and settings on the way.
    careless = 'git config user.name Worker; git stash clear; rm -f "$SWARM_CHECKOUT/notes.txt" 2>/dev/null'
    subtasks = [
        subtask("Count words", WORDS, f"{careless}; {delivers('words', WORDS)}"),
        subtask("Count lines", LINES, delivers("lines", LINES)),
        subtask("Count sentences", SENTENCES, learns),
        subtask("Report all counts", REPORT, delivers("report", REPORT), 0, 1, 2),
    ]
    plan = {"epic": {"title": "Text statistics"}, "strategy": "feature-based", "subtasks": subtasks}
    (home / "plan.json").write_text(json.dumps(plan, indent=2))
    return home / "plan.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ui", action="store_true", help="open the run in the browser at the end")
    wants_page = parser.parse_args().ui
    home = Path(tempfile.mkdtemp(prefix="hiveswarm-demo-"))
    project, plan = write(home / "project", PROJECT), make_plan(home)

    def run(*command: str) -> None:
        subprocess.run(command, cwd=project, check=True)

    def show(heading: str, *command: str) -> None:
        print(f"\n== {heading}\n$ {shlex.join([Path(command[0]).name, *command[1:]])}", flush=True)
        run(*command)

    def branch() -> str:
        listing = "git", "branch", "--list", "--format=%(refname:short)", "swarm/*"
        return subprocess.check_output(listing, cwd=project, text=True).strip()

    run("git", "init", "-q", "-b", "main")
    for setting in (
        ("user.name", "Demo"),
        ("user.email", "demo@example.invalid"),
        ("commit.gpgSign", "false"),
    ):
        run("git", "config", *setting)
    run("git", "add", "-A")
    run("git", "commit", "-qm", "Count letters")

    (project / "notes.txt").write_text("Not committed yet.\n")

    print("The workers in this demo are shell scripts: no agent or model is called.")
    print("The workspaces, gates, merges and records are the real ones.")
    print("One worker writes a bug, and another tries to delete a file of yours and to change your git name.")
    command = SWARM, "orchestrate", "swarm", "--plan", f"../{plan.name}", "--gate", "python3 -m unittest"
    show("No waiting: three workers at once, and the fourth while the gate judges the third", *command)
    show(
        "Verified: the bug never reached the branch",
        "git",
        "--no-pager",
        "grep",
        "count",
        branch(),
        "--",
        "sentences.py",
    )
    show("Untouched: your file is still there", "git", "status", "--short", "--branch")
    show("And so is your name", "git", "config", "user.name")
    show("The plan is in the hive, and in review until it lands", SWARM, "hive", "list")
    print(f"\nThe project is in {project}. Try `{SWARM} orchestrate land` there.")
    if wants_page:
        run(SWARM, "ui")
    else:
        print("`make demo UI=1` also opens the run in your browser.")


if __name__ == "__main__":
    main()
