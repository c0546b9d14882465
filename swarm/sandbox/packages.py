"""Keeping workers from the caches that are the person's installed packages, or are linked to them.

Installs and gates use those caches as the person does. A worker, which may edit a dependency to see what it
does, gets folders of ours in their place.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from swarm.sandbox.caches import Caches, general_cache
from swarm.sandbox.places import make_folder
from swarm.sandbox.rules import existing, pinned_folders
from swarm.sandbox.sandbox import Sandbox


def with_packages_apart(sandbox: Sandbox, caches: Caches, spare: Path, opened: Collection[Path]) -> Sandbox:
    """Say what `Sandbox.for_worker` changes. What is `opened` stays writable, even if it is a cache."""
    packages = [path for path in caches.packages if path not in opened]
    # `mvn install` would put unfinished work where the person's own builds find it.
    maven = f"{os.environ.get('MAVEN_OPTS', '')} -Dmaven.install.skip=true".lstrip()
    variables = caches.stand_ins | {"MAVEN_OPTS": maven}
    if cargo := caches.cargo_home:
        # Cargo reads the settings of each `.cargo` above the workspace, and would add their lists up twice.
        is_read_anyway = cargo.name == ".cargo" and spare.is_relative_to(cargo.parent)
        settings = [cargo / "config", cargo / "config.toml"] if is_read_anyway else []
        variables["CARGO_HOME"] = str(_mirror(cargo, spare / "cargo", [*packages, *settings]))
    general = general_cache()
    pinned = pinned_folders(existing(sandbox.protecting(*packages).rules))
    # Landlock refuses new entries beside something protected, and tools make their own folders there.
    if sandbox.backend == "landlock" and general.resolve() in pinned:
        variables["XDG_CACHE_HOME"] = str(_mirror(general, spare / "beside-packages", packages))
    return replace(sandbox, packages=tuple(packages), worker_variables=variables)


def _mirror(theirs: Path, ours: Path, left_out: Collection[Path]) -> Path:
    """Fill a folder with links to what theirs holds. New entries and those left out are then its own."""
    with suppress(OSError):  # Another run is doing the same.
        for link in make_folder(ours).iterdir():
            if not link.exists() or (link.is_symlink() and link.readlink() in left_out):
                link.unlink()
    for entry in theirs.glob("*"):
        if entry in left_out:
            continue
        if any(entry in path.parents for path in left_out):
            _mirror(entry, ours / entry.name, left_out)
        else:
            with suppress(OSError):  # It is there already.
                (ours / entry.name).symlink_to(entry)
    return ours
