"""Searching all that is stored for a secret."""

import subprocess


def places_holding(value, project, *others):
    """The git objects, reachable or not, and the files under `.git` and `others` that hold it."""
    wanted = value.lower().encode()
    paths = [each for top in (project.root / ".git", *others) for each in (top, *top.rglob("*"))]
    found = [str(path) for path in paths if path.is_file() and wanted in path.read_bytes().lower()]
    objects = ["git", "cat-file", "--batch", "--batch-all-objects"]
    stored = subprocess.run(objects, cwd=project.root, capture_output=True, check=True).stdout
    return found + [line for line in stored.splitlines() if wanted in line.lower()]
