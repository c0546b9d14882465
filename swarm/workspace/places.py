"""Where a run's files are. Short commands need these, so this imports little."""

from pathlib import Path

from hive.repo import Repo
from swarm.state_folder import user_state


def pools_folder() -> Path:
    return (user_state() / "workspaces").resolve()


def caches_lock() -> Path:
    """Every live run shares it, so that the caches are not freed under one."""
    return user_state() / "caches.lock"


def log_folder(repo: Repo, run: str) -> Path:
    return repo.state_dir / "runs" / run


def answers_folder(repo: Repo) -> Path:
    return repo.state_dir / "answers"


def turn_log(logs: Path, turn: int) -> Path:
    return logs / f"turn-{turn}.log"


def gate_log(logs: Path, slot: int = 0) -> Path:
    """Runs that overlap write to different files. A failure is always confirmed in the first."""
    return logs / (f"gates-{slot}.log" if slot else "gates.log")
