"""The planner and the workers of `closed_loop`. Neither takes any advice from its prompt.

A worker makes one real commit's change. It reserves a file outside its plan only once it is sent back.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def version(commit, path):
    shown = subprocess.run(["git", "cat-file", "blob", f"{commit}:{path}"], capture_output=True, check=False)
    return None if shown.returncode else shown.stdout


def apply(commit, path):
    """A three-way merge that keeps both sides, as the commits of one run were not always neighbours."""
    ours, before, after = version("HEAD", path), version(f"{commit}^", path), version(commit, path)
    if after is None:
        Path(path).unlink(missing_ok=True)
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(after if ours is None else ours)
    if ours is not None:
        with tempfile.TemporaryDirectory() as folder:
            sides = [Path(folder, "before"), Path(folder, "after")]
            for side, content in zip(sides, (before or b"", after), strict=True):
                side.write_bytes(content)
            subprocess.run(["git", "merge-file", "--union", path, *sides], check=True)


def main():
    script, prompt = json.loads(Path(sys.argv[1]).read_text()), sys.stdin.read()
    if os.environ["SWARM_ROLE"] == "planner":
        print(json.dumps(script["plan"]))
        return
    commit = re.search(r"Make the change of commit (\w+)", prompt)[1]
    if strays := re.search(r"It changed files outside its own: (.*)\. Undo", prompt):
        reserve = [script["swarm"], "mail", "reserve", *strays[1].split(", "), "--wait-seconds", "30"]
        subprocess.run(reserve, capture_output=True, check=False)
    for path in script["files"][commit]:
        apply(commit, path)
    print(json.dumps({"status": "done", "summary": "Done."}))


if __name__ == "__main__":
    main()
