"""Which files describe a project's packages, and what in them matters to an install."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hive.parsing import parse_toml, parse_yaml, table
from swarm.editing import jsonc
from swarm.environments.files import read_text
from swarm.listings import Listing, is_within

NODE_LOCKS = (
    "pnpm-lock.yaml",
    "bun.lock",
    "bun.lockb",
    "yarn.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
)
CONDA_FILES = ("environment.yml", "environment.yaml")
_LOCKS = {
    "package.json": NODE_LOCKS,
    "pnpm-workspace.yaml": ("pnpm-lock.yaml",),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
    "Pipfile": ("Pipfile.lock",),
    "Cargo.toml": ("Cargo.lock",),
    "go.mod": ("go.sum", "go.work.sum"),
    "go.work": ("go.work.sum",),
    "Gemfile": ("Gemfile.lock",),
    "composer.json": ("composer.lock",),
    "mix.exs": ("mix.lock",),
    **dict.fromkeys(CONDA_FILES, ("conda-lock.yml",)),
}
NODE_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "pnpm-workspace.yaml", "bunfig.toml")
PYTHON_SETTINGS = ("setup.py", "setup.cfg", "uv.toml", "poetry.toml", ".python-version")
_NAMES = frozenset({*_LOCKS, *NODE_SETTINGS, *PYTHON_SETTINGS, ".pnp.cjs"}.union(*_LOCKS.values()))
_OTHERS = re.compile(r"requirements.*\.txt$|patches/.*\.patch$|\.po$|\.yarn/cache/\.gitignore$")
_NODE_KEYS = re.compile(
    r"(?is).*dependencies.*|name|version|bin|workspaces|overrides|resolutions|pnpm|catalogs?"
)


def is_manifest(path: str) -> bool:
    """Lock files and install settings count too."""
    return path.rpartition("/")[2] in _NAMES or bool(_OTHERS.search(path))


_MANIFESTS = Listing(is_manifest)


def list_manifests(repository: Path, commit: str) -> dict[str, str]:
    """The commit's manifests, lock files and install settings, each with its object id."""
    return {path: entry.id for path, entry in _MANIFESTS.of(repository, commit).items()}


def lock_files_of(path: str, changed: Collection[str]) -> list[str]:
    """Those of `changed` that are lock files of the manifest `path`, in its folder or at a root above it."""
    folder, name = posixpath.split(path)
    locks = _LOCKS.get(name, ())
    return [
        other
        for other in changed
        if (posixpath.basename(other) in locks and is_within(folder, posixpath.dirname(other)))
        or (name.endswith(".in") and "requirements" in path and other == f"{path[:-3]}.txt")
    ]


def is_lock_file(path: str) -> bool:
    return any(posixpath.basename(path) in locks for locks in _LOCKS.values())


def load(path: Path) -> dict[str, Any]:
    """A JSON, TOML or YAML manifest. A broken one is empty here, and its package manager says why."""
    text = read_text(path)
    try:
        if path.suffix in (".yml", ".yaml"):
            return table(parse_yaml(text))
        return table(jsonc.parse(text) if path.suffix == ".json" else parse_toml(text))
    except ValueError:
        return {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def strings(value: object) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def install_input(path: Path, *, is_top: bool = False) -> str:
    """What an install reads in the file. A new script or linter setting is no reason to install again."""
    if path.name == "package.json" and (manifest := load(path)):
        unread = "version" if is_top else ""  # no package depends on the top one
        return repr({key: manifest[key] for key in manifest if _NODE_KEYS.fullmatch(key) and key != unread})
    if path.name == "pyproject.toml" and (manifest := load(path)):
        tools = ("uv", "poetry", "pdm", "hatch", "flit", "setuptools", "setuptools_scm", "maturin")
        tables = [table(manifest, name) for name in ("project", "dependency-groups", "build-system")]
        return repr([*tables, *(table(manifest, "tool", name) for name in tools)])
    return read_text(path).replace("\r\n", "\n")
