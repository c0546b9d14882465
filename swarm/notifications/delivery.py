"""Running the notifiers for one event, which comes on standard input.

The person's own `notify` runs as they would run it. A project's comes with a clone, and a run that lands can
change the script that it names, so it gets no more trust than a gate: it runs in the sandbox.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hive.config import config_files, read_toml, user_file
from hive.repo import Repo
from hive.secrets import ProjectSecrets
from swarm.processes import run_process
from swarm.sandbox import UNCONFINED, Sandbox
from swarm.state_folder import user_state
from swarm.workspace.places import log_folder

MAX_SECONDS = 60


def deliver(repo: Repo, event: dict[str, Any], desktop: list[str]) -> None:
    def notify(argv: list[str], folder: Path, sandbox: Sandbox = UNCONFINED) -> None:
        done = run_process(
            argv,
            cwd=folder,
            env={},
            owner="notify",
            log=log_folder(repo, event["run"]) / "notify.log",
            seconds=MAX_SECONDS,
            stop=threading.Event(),
            stdin=json.dumps(event) + "\n",
            sandbox=sandbox,
            secrets=ProjectSecrets(repo).current(),
        )
        if done.ending != "exited":
            print(f"A notifier was stopped after {MAX_SECONDS} seconds.")
        elif done.code:
            print(f"A notifier exited with code {done.code}.")

    def notify_as(file: Path) -> None:
        if command := read_toml(file).get("notify"):
            sandbox = UNCONFINED if file == user_file() else _projects_sandbox(repo)
            notify(["sh", "-c", str(command)], file.parent, sandbox)

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(notify_as, file) for file in config_files(repo)]
        jobs += [pool.submit(notify, desktop, Path("/"))] if desktop else []
    for job in jobs:
        if error := job.exception():
            print(f"A notifier could not run: {error}")


def _projects_sandbox(repo: Repo) -> Sandbox:
    from swarm.config import load_config
    from swarm.sandbox import open_sandbox

    return open_sandbox(load_config(repo).sandbox, repo.root, repo.common_dir, user_state())


if __name__ == "__main__":
    deliver(Repo.find(), **json.load(sys.stdin))
