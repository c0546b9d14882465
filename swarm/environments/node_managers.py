"""How each of Node's package managers is recognised and called."""

import json
import os
import posixpath
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hive.parsing import parse_yaml
from swarm import system
from swarm.environments.context import Context
from swarm.environments.files import is_direct, read_text, write
from swarm.state_folder import caches_folder, user_state

# pnpm writes YAML or JSON. Only this line is read, since the rest lists every package.
_STORE = re.compile(r"""(?m)^ *+"?storeDir"?: (["']?/.*/(v\d++)["']?)""")


@dataclass(frozen=True)
class Manager:
    program: str
    locks: tuple[str, ...]
    marker: str  # what it leaves in node_modules
    locked: tuple[str, ...]
    unlocked: tuple[str, ...]
    uses_template: bool = False
    install_scripts: tuple[str, ...] = ("install", "postinstall", "prepare")


NPM = Manager(
    "npm",
    ("npm-shrinkwrap.json", "package-lock.json"),
    ".package-lock.json",
    ("ci", "--include=dev", "--prefer-offline", "--no-audit", "--no-fund"),
    ("install", "--include=dev", "--no-package-lock", "--no-audit", "--no-fund"),
    uses_template=True,
)
PNPM = Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    ".modules.yaml",
    ("install", "--frozen-lockfile", "--prefer-offline"),
    ("install", "--no-frozen-lockfile", "--config.confirm-modules-purge=false"),
    uses_template=True,
)
YARN = Manager(
    "yarn",
    ("yarn.lock",),
    ".yarn-integrity",
    ("install", "--frozen-lockfile", "--prefer-offline", "--non-interactive", "--production=false"),
    ("install", "--no-lockfile", "--non-interactive", "--production=false"),
    uses_template=True,
)
BERRY = Manager(
    "yarn",
    ("yarn.lock",),
    ".yarn-state.yml",
    ("install", "--immutable"),
    ("install", "--no-immutable"),
    install_scripts=("install", "postinstall"),
)
_BUN_BACKEND = f"--backend={system.BUN_BACKEND}"
BUN = Manager(
    "bun",
    ("bun.lock", "bun.lockb"),
    ".bun",
    ("install", "--frozen-lockfile", _BUN_BACKEND),
    ("install", "--no-save", _BUN_BACKEND),
)
_MANAGERS = (PNPM, BUN, YARN, NPM)
# Tests need the development packages, and git hooks are not an install's business here.
INSTALLING = {"NODE_ENV": "development", "HUSKY": "0", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0"}
# pnpm leaves a core idle, which suits making links. Copying needs them all.
INSTALLING["PNPM_MAX_WORKERS"] = os.environ.get("PNPM_MAX_WORKERS") or str(os.cpu_count() or 1)


def choose(context: Context, folder: str, manifest: dict[str, Any], locks: list[str]) -> tuple[Manager, str]:
    """The project's package manager, and its lock file if it has one."""
    declared, _, version = str(manifest.get("packageManager", "")).partition("@")
    names = {posixpath.basename(path): path for path in locks}
    theirs = context.checkout / folder

    def evidence(manager: Manager) -> tuple[bool, ...]:
        return (
            manager.program == declared,
            any(name in names for name in manager.locks),
            (theirs / "node_modules" / manager.marker).exists(),
            any((theirs / name).exists() for name in manager.locks),
            manager is PNPM and bool(context.present(folder, "pnpm-workspace.yaml")),
            manager is NPM,
        )

    manager = max(_MANAGERS, key=evidence)
    lock = next((names[name] for name in manager.locks if name in names), "")
    if manager is YARN:
        is_new = declared == "yarn" and not version.startswith("1.")
        if is_new or is_from_berry(read_text(context.tree / folder / "yarn.lock")):
            manager = BERRY
    return manager, lock


def is_from_berry(yarn_lock: str) -> bool:
    return "\n__metadata:" in yarn_lock[:500]


def command(manager: Manager) -> list[str]:
    if not shutil.which(manager.program) and manager is not BUN and shutil.which("corepack"):
        return ["corepack", manager.program]
    return [manager.program]


def variables(manager: Manager) -> dict[str, str]:
    """Settings under which an install copies from the shared cache. An edit would reach it through a link."""
    if manager is BERRY:
        return {"YARN_NM_MODE": "classic"}
    if manager is BUN:
        options = f"{os.environ.get('BUN_OPTIONS', '')} {_BUN_BACKEND}".strip()
        return {"BUN_OPTIONS": options, "BUN_INSTALL_GLOBAL_STORE": "0"}
    if manager is not PNPM:
        return {}
    return _pnpm_settings(
        package_import_method="clone-or-copy", enable_global_virtual_store="false", store_dir=_own_store()
    )


def shared_store(manager: Manager, theirs: Path) -> dict[str, str]:
    """Settings under which our install takes packages from the person's store, which workers cannot write."""
    is_shared = manager is PNPM and os.path.isdir(store := _pnpm_store(theirs))
    return _pnpm_settings(store_dir=store) if is_shared else {}


def use_own_store(modules: Path) -> None:
    """pnpm refuses to add a package from another store than the one that it installed from."""
    state = modules / ".modules.yaml"
    if is_direct(state) and (used := _STORE.search(text := read_text(state))):
        own = json.dumps(f"{_own_store()}/{used[2]}", ensure_ascii=False)
        write(state, (text[: used.start(1)] + own + text[used.end(1) :]).encode())


def _own_store() -> str:
    return str(caches_folder(user_state()) / "pnpm-store")


def _pnpm_settings(**settings: str) -> dict[str, str]:
    return {
        f"{prefix}_config_{name}": value for prefix in ("npm", "pnpm") for name, value in settings.items()
    }


def _pnpm_store(theirs: Path) -> str:
    """Where pnpm cannot link to its store, as in the sandbox, it would start an empty one in the project."""
    if used := _STORE.search(read_text(theirs / "node_modules" / ".modules.yaml")):
        with suppress(ValueError):  # a damaged line names no store
            store = Path(str(parse_yaml(used[1]))).parent
            if store.is_relative_to(Path.home()) and not store.is_relative_to(theirs):
                return str(store)
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / system.DATA_FOLDER
    home = os.environ.get("PNPM_HOME") or Path(data) / "pnpm"
    return str(Path(home) / "store")
