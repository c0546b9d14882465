"""Conda, Mamba and Micromamba: finding the environment that a file names, and the commands to fill one."""

import os
import shutil
from pathlib import Path

from swarm.environments.files import read_text
from swarm.environments.manifests import load


def find_named(file: Path) -> Path | None:
    name = load(file).get("name")
    listed = [Path(line) for line in read_text(Path.home() / ".conda" / "environments.txt").splitlines()]
    if root := os.environ.get("MAMBA_ROOT_PREFIX"):
        listed.append(Path(root, "envs", str(name)))
    return next((path for path in listed if path.name == name and (path / "conda-meta").is_dir()), None)


def install_command(prefix: Path, file: str) -> list[str]:
    named = (os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE"))
    program = next(filter(None, (*named, *map(shutil.which, ("mamba", "micromamba", "conda")))), "conda")
    verb = "update" if (prefix / "conda-meta").is_dir() else "create"
    return [program, "env", verb, "--prefix", str(prefix), "--file", file]


def variables(prefix: Path) -> dict[str, str]:
    # By default a package's files are hard links into the shared cache.
    settings = {f"{tool}_ALWAYS_{what}": "true" for tool in ("CONDA", "MAMBA") for what in ("COPY", "YES")}
    settings["CONDA_REGISTER_ENVS"] = "false"  # in the user's list of environments
    return settings | {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": str(prefix)}
