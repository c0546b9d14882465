"""`python -m benchmarks.projects FOLDER [NAME...]`: two runs in each project of projects.toml.

FOLDER holds a clone of each, installed as its developer would. One run makes a harmless change, and one adds
a dependency. Both must end verified by the checks that Hiveswarm finds, and leave the checkout as it was.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from benchmarks.harness import SWARM, run
from swarm.environments import conda, venvs
from swarm.environments.pyproject import Pyproject

HARMLESS = "printf 'Thanks to everyone who has helped.\\n' > THANKS"


def contents(root: Path) -> dict[str, object]:
    """The checkout with its ignored files, its environment wherever that lies, and the state of git."""
    outside = (venvs.of_poetry(root, Pyproject(root).name), conda.find_named(root / "environment.yml"))
    found: dict[str, object] = {name: (root / ".git" / name).read_bytes() for name in ("HEAD", "config")}
    found["index"] = run(root, "git", "ls-files", "--stage")
    found["commit"] = run(root, "git", "rev-parse", "HEAD")
    for top in (root, *filter(None, outside)):
        for folder, folders, names in os.walk(top):
            folders[:] = [name for name in folders if Path(folder, name) != root / ".git"]
            for path in (Path(folder, name) for name in (*folders, *names)):
                if path.is_symlink():
                    found[str(path)] = path.readlink()
                else:
                    content = path.read_bytes() if path.is_file() else b""
                    found[str(path)] = (path.stat().st_mode, hashlib.sha256(content).digest())
    return found


def attempt(root: Path, commands: list[str], scratch: Path) -> tuple[bool, str]:
    """Run the commands as a chain of subtasks. Returns whether that went well, and the table's cell."""
    subtasks = [
        {"title": f"Step {index}", "files": ["**"], "run": command, "dependencies": list(range(index))}
        for index, command in enumerate(commands)
    ]
    plan = scratch / "plan.json"
    plan.write_text(json.dumps({"epic": {"title": "Benchmark"}, "subtasks": subtasks}))
    start = time.perf_counter()
    argv = [SWARM, "orchestrate", "ultrawork", f"--plan={plan}", "--attempts=1", "--json"]
    done = subprocess.run(argv, cwd=root, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    taken = time.perf_counter() - start
    summary = json.loads(done.stdout or "{}")
    is_green = all(gate["green"] is not False for gate in summary.get("gates", ()))
    is_good = not done.returncode and summary.get("verification") == "verified" and is_green
    if not is_good:
        print(f"{root.name}: {done.stdout or done.stderr}", file=sys.stderr)
    if is_good:  # a run that went wrong is kept, with its logs
        run(root, SWARM, "orchestrate", "purge", summary["run"], "--force")
    return is_good, f"{'verified' if is_good else '**failed**'}, {taken:.0f} s"


def main() -> None:
    projects = tomllib.loads(Path(__file__).with_name("projects.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    roots = [arguments.folder.resolve() / name for name in arguments.names or projects]
    if missing := [root.name for root in roots if root.name not in projects or not (root / ".git").is_dir()]:
        parser.error(f"These are not in projects.toml, or have no clone in the folder: {', '.join(missing)}")

    print("| Project | Kind | Harmless change | New dependency | Checkout |\n|---|---|---|---|---|")
    failures = 0
    for root in roots:
        project, before = projects[root.name], contents(root)
        with tempfile.TemporaryDirectory(prefix="hiveswarm-bench-") as scratch:
            # The second subtask starts from the merged commit, and so shows that its packages were installed.
            plans = ([HARMLESS], [project["add"], f"({project['use']}) && {HARMLESS}"])
            results = [attempt(root, commands, Path(scratch)) for commands in plans]
        changed = sorted({name for name, _ in before.items() ^ contents(root).items()})
        state = f"**changed**: {', '.join(changed[:3])}" if changed else "unchanged"
        cells = (project["repository"], project["kind"], *(said for _, said in results), state)
        print(f"| {' | '.join(cells)} |", flush=True)
        failures += bool(changed) or not all(is_good for is_good, _ in results)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
