"""Undoing a project's set-up. Whatever it changes is copied first, so that not even an edit is lost."""

import time
from pathlib import Path

from cli.setup.changes import FileChange
from cli.setup.install import GUARD, set_up
from hive.errors import Refusal
from hive.repo import Repo
from hive.store import Store
from hive.tool import Result
from swarm.agents.places import HOOK_FILES
from swarm.editing import files
from swarm.engine.prompts import WORKER_FILE
from swarm.project.blocks import MAX_BYTES, without_block
from swarm.project.places import inside
from swarm.records.liveness import true_status
from swarm.records.lookup import run_ids
from swarm.records.record import Record
from swarm.workspace.pool import Pool


def reset(store: Store, *, dry_run: bool) -> Result:
    repo, targets = store.repo, [*HOOK_FILES, GUARD]
    for run in run_ids(store):
        if true_status(Record(store, run)) == "running":
            step = f"Wait for it, or stop it with `swarm orchestrate cancel {run}`."
            raise Refusal("conflict", f"Run {run} is under way, and its workers need the set-up. {step}")
    instructions = _instructions(repo)
    rows = set_up(targets, repo.root, remove=True, dry_run=True)["files"]
    rows = [{"path": row["path"], "action": row["action"]} for row in rows]
    if instructions.action != "unchanged":
        rows.append({"path": WORKER_FILE, "action": instructions.action})
    pool = Pool.of(repo)
    spare, backup = pool.spare(), None
    if not dry_run:
        backup = _copy(repo, [repo.root / row["path"] for row in rows])
        set_up(targets, repo.root, remove=True, dry_run=False)
        instructions.make()
        pool.evict(spare)
    return {"dry_run": dry_run, "files": rows, "caches": len(spare), "backup": backup and str(backup)}


def _instructions(repo: Repo) -> FileChange:
    path = inside(repo, WORKER_FILE)
    before = files.read(path, MAX_BYTES)
    return FileChange(path, before, files.edited(before, lambda text: text and (without_block(text) or None)))


def _copy(repo: Repo, paths: list[Path]) -> Path | None:
    folder = repo.state_dir / "resets" / f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**9:09}"
    for path in filter(Path.is_file, paths):
        name = path.relative_to(repo.root if path.is_relative_to(repo.root) else path.anchor)
        files.write(folder / name, path.read_bytes(), 0o600)  # a client's config may hold a key
    return folder if folder.exists() else None
