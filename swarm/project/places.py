"""Where we may write in a person's project."""

import os
from pathlib import Path

from hive.errors import Refusal
from hive.repo import Repo


def inside(repo: Repo, name: str | Path) -> Path:
    """A cloned project's symlink must not steer a write out of the checkout, or into git's own files."""
    path = repo.root / name
    real, root = Path(os.path.realpath(path)), repo.root.resolve()
    if root not in real.parents or ".git" in (part.lower() for part in real.relative_to(root).parts):
        raise Refusal("invalid", f"{path} leads out of the project, to {real}. Remove that symlink first.")
    return path
