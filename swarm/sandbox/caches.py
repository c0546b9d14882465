"""The package managers' caches, which commands share with the person.

A cache that cannot be shared, or that the person does not have, is pointed at a folder of ours. So their home
folder gains nothing from tools that they do not use.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from swarm import system
from swarm.sandbox.places import lies_in, make_folder
from swarm.state_folder import xdg_folder


class Cache(NamedTuple):
    variable: str  # moves the folder
    default: str | Path | None  # from the home folder; None if another entry covers the default
    parts: tuple[str, ...] = (".",)  # the writable folders in one that also holds programs or settings
    locks: tuple[str, ...] = ()  # and the writable files
    setting: tuple[str, str] | None = None  # a file in the home folder, and its key that moves the folder
    is_linked: bool = False  # whether installed packages are its files, or hard links to them


@dataclass
class Caches:
    writable: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    packages: list[Path] = field(default_factory=list)  # where an edit would change the person's packages
    stand_ins: dict[str, str] = field(default_factory=dict)  # variables that move those to folders of ours
    cargo_home: Path | None = None  # if it is shared


def find_caches(spare: Path, repository: Collection[Path], protected: Collection[Path]) -> Caches:
    """`spare` is the folder of ours that stands in for caches."""
    general = general_cache()
    found = Caches(
        [make_folder(spare), *(folder for folder in _others(repository) if not lies_in(folder, repository))]
    )
    found.packages += _conda_caches()
    if lies_in(general, repository):
        found.variables["XDG_CACHE_HOME"] = str(make_folder(spare / "general"))
    else:
        found.writable.append(make_folder(general))
    # Tools make their own folders in the general cache. Landlock stops that if it holds something protected.
    makes_its_own = not any(path.is_relative_to(general) and os.path.exists(path) for path in protected)
    for cache in _known(general):
        named = _named(cache)
        folder = named or (Path.home() / cache.default if cache.default else None)
        spellings = {cache.variable} | ({cache.variable.upper()} & os.environ.keys())
        moved = dict.fromkeys(spellings, str(spare / cache.variable.lower()))
        if cache.is_linked:
            found.stand_ins |= moved
            found.packages += [folder] if folder else []
        if folder is None:
            continue
        parts = [Path(os.path.realpath(folder / part)) for part in cache.parts]
        holds_protected = any(path.is_relative_to(part) for path in protected for part in parts)
        if (named or os.path.isdir(folder)) and not (holds_protected or lies_in(folder, repository)):
            found.writable += [*map(make_folder, parts), *(_make_file(folder / name) for name in cache.locks)]
            if cache.variable == "CARGO_HOME":  # Its downloads can be shared, but not what it unpacks.
                found.cargo_home = folder
                found.packages += [folder / "registry/src", folder / "git/checkouts"]
        elif named or not (makes_its_own and folder.is_relative_to(general)):
            found.variables |= moved
    return found


def poetry_environments() -> Path:
    """They lie in Poetry's cache, but they are the person's installed packages."""
    cache = os.environ.get("POETRY_CACHE_DIR") or general_cache() / "pypoetry"
    return Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))


def general_cache() -> Path:
    return xdg_folder("XDG_CACHE_HOME", system.CACHE_FOLDER)


def _known(general: Path) -> list[Cache]:
    data = xdg_folder("XDG_DATA_HOME", ".local/share")
    xdg_cache = xdg_folder("XDG_CACHE_HOME", ".cache")  # Some tools use it on macOS too.
    pnpm = Path(os.environ.get("PNPM_HOME") or xdg_folder("XDG_DATA_HOME", system.DATA_FOLDER) / "pnpm")
    bun = Path(os.environ.get("BUN_INSTALL") or ".bun")
    gradle = ("caches", "daemon", "jdks", "native", "notifications", "workers", "wrapper", ".tmp")
    cargo = ("git", "git/db", "registry", "registry/cache", "registry/index")
    go_settings = ".config/go/env"
    return [
        Cache("npm_config_cache", ".npm", setting=(".npmrc", "cache")),
        Cache("PNPM_HOME", pnpm, (".tools",)),
        Cache("npm_config_store_dir", pnpm / "store", setting=(".npmrc", "store-dir"), is_linked=True),
        Cache(
            "pnpm_config_store_dir", pnpm / "store", setting=(".config/pnpm/rc", "store-dir"), is_linked=True
        ),
        Cache("YARN_GLOBAL_FOLDER", ".yarn/berry"),
        Cache("YARN_CACHE_FOLDER", None),
        Cache("BUN_INSTALL_CACHE_DIR", bun / "install/cache", is_linked=True),
        Cache("UV_CACHE_DIR", xdg_cache / "uv", setting=(".config/uv/uv.toml", "cache-dir"), is_linked=True),
        Cache("UV_PYTHON_INSTALL_DIR", data / "uv/python", parts=()),
        Cache("PIP_CACHE_DIR", general / "pip"),
        Cache("POETRY_CACHE_DIR", general / "pypoetry", ("artifacts", "cache")),
        Cache("PRE_COMMIT_HOME", xdg_cache / "pre-commit"),
        Cache("CARGO_HOME", ".cargo", cargo, (".package-cache", ".package-cache-mutate")),
        Cache("GOPATH", "go", ("pkg/mod", "pkg/sumdb"), setting=(go_settings, "GOPATH")),
        Cache("GOMODCACHE", None, setting=(go_settings, "GOMODCACHE")),
        Cache("GOCACHE", general / "go-build", setting=(go_settings, "GOCACHE")),
        Cache("CONDA_PKGS_DIRS", next(filter(os.path.isdir, _conda_caches()), ".conda/pkgs"), is_linked=True),
        Cache("GRADLE_USER_HOME", ".gradle", gradle),
        Cache("NUGET_PACKAGES", ".nuget/packages"),
        Cache("NUGET_HTTP_CACHE_PATH", data / "NuGet/http-cache"),
        Cache("PUB_CACHE", ".pub-cache", ("git", "hosted", "hosted-hashes", "_temp"), is_linked=True),
        *(Cache(name, None) for name in ("CCACHE_DIR", "COREPACK_HOME", "DENO_DIR", "SCCACHE_DIR")),
    ]


def _conda_caches() -> Iterator[Path]:
    if conda := os.environ.get("CONDA_EXE") or shutil.which("conda"):
        yield Path(conda).parent.parent / "pkgs"
    for root in (os.environ.get("MAMBA_ROOT_PREFIX"), ".local/share/mamba", "micromamba", ".mamba", ".conda"):
        if root:
            yield Path.home() / root / "pkgs"


def _others(repository: Collection[Path]) -> Iterator[Path]:
    """Caches that no variable moves."""
    home = Path.home()

    def project_has(*names: str) -> bool:
        return any(os.path.exists(folder / name) for folder in repository for name in names)

    if project_has("environment.yml", "environment.yaml"):
        # micromamba fails if this list is missing, though not if it is read-only.
        _make_file(make_folder(home / ".conda") / "environments.txt")
    yield from _conda_caches()
    yield from (xdg_folder("XDG_CACHE_HOME", ".cache"), home / ".ivy2/cache", home / ".ccache")
    if os.getuid() == 0:
        yield Path("/usr/local/share/.cache/yarn")
    if os.path.isdir(home / ".m2") or project_has("pom.xml"):
        yield from (make_folder(home / ".m2" / name) for name in ("repository", "wrapper"))


def _named(cache: Cache) -> Path | None:
    """Where the person has moved it. Of a list of folders, tools write to the first."""
    value = os.environ.get(cache.variable) or os.environ.get(cache.variable.upper(), "")
    if not value and cache.setting:
        file, key = cache.setting
        with suppress(OSError):
            text = (Path.home() / file).read_text("utf-8-sig", "replace")
            value = (
                "".join(re.findall(rf"^[ \t]*{key}\s*=([^#;\n]*)", text, re.MULTILINE)[-1:])
                .strip()
                .strip("\"'")
            )
    path = os.path.expanduser(os.path.expandvars(re.split("[:,]", value)[0]))
    return Path(path) if os.path.isabs(path) else None


def _make_file(path: Path) -> Path:
    with suppress(OSError):
        path.touch(exist_ok=False)
    return path
