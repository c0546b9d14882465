"""Python environments as folders: finding the user's, reading them, and making or moving one."""

import base64
import hashlib
import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from hive.parsing import table
from swarm import system
from swarm.environments import files
from swarm.environments.context import Context
from swarm.environments.manifests import load

_USUAL_NAMES = (".venv", "venv", "env", ".env", ".virtualenv")


class LocalPackage(NamedTuple):
    """A package that was installed from a folder."""

    name: str
    version: str
    folder: Path
    is_editable: bool  # and its metadata is in the environment


def normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_environment(prefix: Path) -> bool:
    is_marked = os.path.isfile(prefix / "pyvenv.cfg") or os.path.isdir(prefix / "conda-meta")
    return is_marked and os.path.exists(prefix / "bin" / "python")


def find_in(folder: Path) -> Path | None:
    """The environment in a project's folder. The active one wins, and then the usual names."""
    current = active()
    if current and current.parent == folder:
        return current
    others = (name for name in files.names_in(folder) if "env" in name.lower())
    return next((folder / name for name in (*_USUAL_NAMES, *others) if is_environment(folder / name)), None)


def active() -> Path | None:
    """Conda's base environment does not count: it is active by default, and holds conda itself."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        prefix = Path(os.environ.get(name) or os.devnull)
        if is_environment(prefix) and not (prefix / "condabin").exists():
            return prefix.parent.resolve() / prefix.name
    return None


def of_poetry(folder: Path, name: str) -> Path | None:
    """Poetry names an environment after the project and a hash of its path."""
    from platformdirs import user_cache_path, user_config_path

    config = load(Path(os.environ.get("POETRY_CONFIG_DIR") or user_config_path("pypoetry")) / "config.toml")
    cache = os.environ.get("POETRY_CACHE_DIR") or config.get("cache-dir") or user_cache_path("pypoetry")
    home = os.environ.get("POETRY_VIRTUALENVS_PATH") or table(config, "virtualenvs").get("path")
    home = Path(str(home or "{cache-dir}/virtualenvs").replace("{cache-dir}", str(cache))).expanduser()
    code = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder)).digest()).decode()[:8]
    chosen = table(load(home / "envs.toml"), f"{normal_name(name)[:42]}-{code}").get("minor", "")
    found = [home / entry for entry in files.names_in(home) if f"-{code}-py{chosen}" in entry]
    return max(filter(is_environment, found), key=os.path.getmtime, default=None)


def site_packages(prefix: Path) -> list[Path]:
    return sorted({path.resolve() for path in prefix.glob("lib/py*/site-packages")})


def distributions(prefix: Path) -> list[str]:
    """The metadata entries of what is installed, which hold each name and version."""
    names = (name for folder in site_packages(prefix) for name in files.names_in(folder))
    return [name for name in names if name.endswith((".dist-info", ".egg-info", ".egg-link"))]


def installed_names(prefix: Path) -> set[str]:
    return {_name_of(entry) for entry in distributions(prefix)}


def requirements(prefix: Path, apart_from: set[str]) -> list[str]:
    """What the installed packages need on any platform, without their extras."""
    from importlib import metadata

    found = metadata.distributions(path=list(map(str, site_packages(prefix))))
    kept = (each for each in found if normal_name(each.name or "") not in apart_from)
    needs = (line.partition(";") for each in kept for line in each.requires or ())
    return [requirement for requirement, _, marker in needs if "extra" not in marker]


def _name_of(entry: str) -> str:
    stem, _, kind = entry.rpartition(".")
    return normal_name(stem if kind == "egg-link" else stem.partition("-")[0])


def local_packages(prefix: Path, root: Path) -> list[LocalPackage]:
    """Those that were installed from folders under `root`."""
    found = []
    for packages in site_packages(prefix):
        for entry in files.names_in(packages):
            if entry.endswith(".dist-info") and os.path.exists(f"{packages}/{entry}/direct_url.json"):
                origin = load(packages / entry / "direct_url.json")
                if "dir_info" in origin:
                    folder = Path(unquote(urlsplit(origin.get("url", "")).path)).resolve()
                    version = entry.removesuffix(".dist-info").partition("-")[2]
                    is_editable = bool(table(origin, "dir_info").get("editable"))
                    found.append(LocalPackage(_name_of(entry), version, folder, is_editable))
            elif entry.endswith(".egg-link"):
                folder = Path(*files.read_text(packages / entry).splitlines()[:2]).resolve()
                found.append(LocalPackage(_name_of(entry), "", folder, is_editable=False))
    return [package for package in found if package.folder.is_relative_to(root)]


def named_prefixes(prefix: Path) -> list[Path]:
    """Where the environment says that it lies, which is elsewhere if it was moved or copied."""
    said = re.findall(r"""VIRTUAL_ENV=["']?(/[^"'\n]+)""", files.read_text(prefix / "bin" / "activate"))
    return list(map(Path, said))


def variables(prefix: Path) -> dict[str, str]:
    return {
        "PATH": str(prefix / "bin"),
        "VIRTUAL_ENV": str(prefix),
        "UV_PROJECT_ENVIRONMENT": str(prefix),
        "UV_LINK_MODE": system.UV_LINK_MODE,  # an edit must not reach uv's cache
    }


def repoint(prefix: Path, move: files.Move) -> None:
    """Edit the scripts, path files and editable finders."""
    paths = [*prefix.glob("bin/*"), *prefix.glob("etc/conda/*/*"), prefix / "pyvenv.cfg"]
    for packages in site_packages(prefix):
        for pattern in ("*.pth", "*.egg-link", "*editable*.py", "_*.py", "*.dist-info/direct_url.json"):
            paths += packages.glob(pattern)
    for path in paths:
        move.repoint_file(path)


def create_overlay(context: Context, prefix: Path, folder: str) -> None:
    """An empty environment that also sees the packages of the `python3` on the user's PATH."""
    program = shutil.which("python3") or sys.executable
    script = files.read_text(Path(__file__).with_name("overlay.py"))
    files.make_room(prefix)
    variables = {"PATH": os.environ.get("PATH", ""), "PYTHONPATH": ""}
    context.run([program, "-c", script, str(prefix), str(context.checkout)], folder, variables)
