"""Conda, Mamba and Micromamba: finding the environment that a file names, and the commands to fill one."""

import os
import re
import shutil
from pathlib import Path

from hive.parsing import table
from swarm.environments.files import read_text
from swarm.environments.manifests import items, load, strings


def find_named(file: Path) -> Path | None:
    name = load(file).get("name")
    listed = [Path(line) for line in read_text(Path.home() / ".conda" / "environments.txt").splitlines()]
    if root := os.environ.get("MAMBA_ROOT_PREFIX"):
        listed.append(Path(root, "envs", str(name)))
    return next((path for path in listed if path.name == name and (path / "conda-meta").is_dir()), None)


def install_command(prefix: Path, file: str) -> list[str]:
    verb = "update" if (prefix / "conda-meta").is_dir() else "create"
    return [_program(), "env", verb, "--prefix", str(prefix), "--file", file]


def remove_command(prefix: Path, names: list[str]) -> list[str]:
    return [_program(), "remove", "--prefix", str(prefix), *names]


def dropped_packages(before: Path, after: Path, prefix: Path) -> list[str]:
    """The installed conda packages that only the first of two environment files names."""
    installed = {path.name.rsplit("-", 2)[0] for path in prefix.glob("conda-meta/*.json")}
    return sorted((_names(before) - _names(after)) & installed - {"python", "pip"})


def pip_requirements(file: Path) -> list[str]:
    return [
        line for each in items(load(file).get("dependencies")) for line in strings(table(each).get("pip"))
    ]


def _names(file: Path) -> set[str]:
    specs = (each.rpartition("::")[2] for each in strings(load(file).get("dependencies")))
    return {found[0].lower() for spec in specs if (found := re.match(r"[\w.-]+", spec))}


def _program() -> str:
    named = (os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE"))
    return next(filter(None, (*named, *map(shutil.which, ("mamba", "micromamba", "conda")))), "conda")


def variables(prefix: Path) -> dict[str, str]:
    # By default a package's files are hard links into the shared cache.
    settings = {f"{tool}_ALWAYS_{what}": "true" for tool in ("CONDA", "MAMBA") for what in ("COPY", "YES")}
    settings["CONDA_REGISTER_ENVS"] = "false"  # in the user's list of environments
    return settings | {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": str(prefix)}
