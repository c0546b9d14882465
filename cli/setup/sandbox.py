"""The doctor's finding about the sandbox."""

from collections.abc import Iterator

from hive.doctor import Diagnosis
from hive.errors import Refusal
from hive.repo import Repo
from swarm.sandbox import open_sandbox
from swarm.sandbox.unconfined import unconfined_warning
from swarm.state_folder import user_state

_CAVEATS = {
    "landlock": " It cannot protect file modes, or settings in an agent client's own folder. bubblewrap can.",
}


def examine_sandbox(repo: Repo) -> Iterator[Diagnosis]:
    from swarm.config import load_config

    try:
        config = load_config(repo)
    except Refusal:  # The check of agents reports this.
        return
    sandbox = open_sandbox(config.sandbox, repo.root, repo.common_dir, user_state())
    if sandbox.backend is None:
        yield Diagnosis("sandbox", "warning", unconfined_warning(sandbox))
    else:
        caveat = _CAVEATS.get(sandbox.backend, "")
        yield Diagnosis("sandbox", "ok", f"Workers and gates are confined by {sandbox.backend}.{caveat}")
