"""The package managers' caches, which commands share with the person.

A cache that the person does not have yet is pointed at a folder of ours, so their home folder gains nothing.
"""

import os
import re
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Cache(NamedTuple):
    variable: str  # moves the folder
    default: str  # from the home folder
    # What is writable in a folder that also holds programs or settings. A folder's name ends with a slash.
    parts: tuple[str, ...] = ("./",)
    setting: tuple[str, str] | None = None  # a file in the home folder, and its key that moves the folder


@dataclass
class Caches:
    writable: list[Path] = field(default_factory=list)
    protected: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def make_path(folder: Path, part: str) -> Path:
    """Create the file or folder if it is missing, since only what exists can be made writable."""
    path = folder / part
    if not os.path.lexists(path):
        with suppress(OSError):  # Then the person could not write there either.
            (path if part.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            path.touch()
    return path


def xdg_folder(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def find_caches(spare: Path, repository: Collection[Path]) -> Caches:
    """`spare` holds the caches that are missing, and those that lie in the person's repository."""
    found = Caches(writable=[make_path(spare, "./")])
    general = _general_cache()
    for cache in _known(general):
        named = _named(cache)
        folder = named or Path.home() / cache.default
        in_repository = Path.home() not in repository and any(map(folder.is_relative_to, repository))
        if in_repository or not (named or os.path.isdir(folder) or folder.is_relative_to(general)):
            found.variables[cache.variable] = str(spare / cache.variable.lower())
        elif named or os.path.isdir(folder) or os.path.isdir(_poetry_environments(general)):
            found.writable += [make_path(folder, part) for part in cache.parts]
    found.writable += [make_path(general, "./"), xdg_folder("XDG_CACHE_HOME", ".cache")]
    found.writable += [Path.home() / folder for folder in _IF_PRESENT]
    found.writable += [Path(os.environ[name]) for name in _IF_SET if os.path.isabs(os.environ.get(name, ""))]
    found.protected.append(_poetry_environments(general))
    return found


def _general_cache() -> Path:
    return (
        Path.home() / "Library/Caches" if sys.platform == "darwin" else xdg_folder("XDG_CACHE_HOME", ".cache")
    )


def _poetry_environments(general: Path) -> Path:
    cache = os.environ.get("POETRY_CACHE_DIR") or general / "pypoetry"
    return Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))


def _known(general: Path) -> list[Cache]:
    data = xdg_folder("XDG_DATA_HOME", "Library" if sys.platform == "darwin" else ".local/share")
    pnpm = os.environ.get("PNPM_HOME") or data / "pnpm"
    gopath = os.environ.get("GOPATH", "").partition(os.pathsep)[0] or "go"
    cargo = ("registry/", "git/", ".package-cache", ".package-cache-mutate", ".global-cache")
    gradle = ("caches/", "wrapper/", "daemon/", "native/", "jdks/", "notifications/", "workers/", ".tmp/")
    return [
        Cache("npm_config_cache", ".npm", setting=(".npmrc", "cache")),
        Cache("pnpm_config_store_dir", f"{pnpm}/store", setting=(".npmrc", "store-dir")),
        Cache("YARN_GLOBAL_FOLDER", ".yarn/berry"),
        Cache("BUN_INSTALL_CACHE_DIR", f"{os.environ.get('BUN_INSTALL') or '.bun'}/install/cache"),
        Cache("CARGO_HOME", ".cargo", cargo),
        Cache("GOMODCACHE", f"{gopath}/pkg/mod", setting=(".config/go/env", "GOMODCACHE")),
        Cache("GRADLE_USER_HOME", ".gradle", gradle),
        Cache("NUGET_PACKAGES", ".nuget/packages"),
        Cache("PUB_CACHE", ".pub-cache"),
        Cache("UV_CACHE_DIR", f"{general}/uv"),
        Cache("PIP_CACHE_DIR", f"{general}/pip"),
        Cache("POETRY_CACHE_DIR", f"{general}/pypoetry", ("cache/", "artifacts/")),
        Cache("GOCACHE", f"{general}/go-build", setting=(".config/go/env", "GOCACHE")),
        Cache("PRE_COMMIT_HOME", f"{general}/pre-commit"),
    ]


_IF_PRESENT = (".m2/repository", ".m2/wrapper", ".ivy2/cache", ".conda/pkgs", "go/pkg/sumdb")
_IF_SET = ("YARN_CACHE_FOLDER", "COREPACK_HOME", "CONDA_PKGS_DIRS", "CCACHE_DIR", "SCCACHE_DIR", "DENO_DIR")


def _named(cache: Cache) -> Path | None:
    """Where the person has moved it."""
    value = os.environ.get(cache.variable) or os.environ.get(cache.variable.upper(), "")
    if not value and cache.setting:
        file, key = cache.setting
        with suppress(OSError):
            text = (Path.home() / file).read_text("utf-8-sig", "replace")
            value = "".join(re.findall(rf"^\s*{key}\s*=(.*)", text, re.MULTILINE)[-1:]).strip().strip("\"'")
    path = os.path.expanduser(os.path.expandvars(value))
    return Path(path) if os.path.isabs(path) else None
