"""Where the gates run on a copy of the user's checkout."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hive.locks import locked
from hive.store import Store
from swarm.workspace.site import Site, open_site, require_usable_git

if TYPE_CHECKING:
    from swarm.config import Config


@contextmanager
def open_bench(store: Store) -> Iterator[tuple[Site, "Config"]]:
    """This checkout's place to run gates, for one caller at a time."""
    from swarm.config import load_config
    from swarm.engine.recovery import put_away
    from swarm.workspace.linked_worktrees import move_into_workspaces

    repo = store.repo
    require_usable_git(repo)
    config, name = load_config(repo), f"hosted-{hashlib.sha256(os.fsencode(repo.root)).hexdigest()[:8]}"
    with locked(repo.state_dir / f"{name}.lock"), open_site(repo, name, config) as site:
        move_into_workspaces(site)
        try:
            yield site, config
        finally:
            put_away(site, set())
