"""Opening a pull request for a run's result, with the person's own `gh`."""

import shutil
import subprocess

from hive.errors import Refusal
from hive.git import environment, git
from swarm.judge.evidence import unverified_because
from swarm.records.record import Record


def open_pull_request(record: Record, base: str, remote: str) -> str:
    run, root = record.run, record.store.repo.root
    if not shutil.which("gh"):
        raise Refusal("unavailable", "--pr needs GitHub's `gh` on PATH. Install it and run `gh auth login`.")
    git(root, "push", "-q", "--", remote, f"{run.head}:refs/heads/{run.branch}")
    doubt = unverified_because(record).reason
    gates = ", ".join(f"`{gate.command}`" for gate in run.gates)
    parts = [
        run.description,
        "\n".join(f"- {each.title} ({each.id}): {each.status}" for each in record.subtasks.values()),
        f"Unverified: {doubt}." if doubt else f"Passes {gates}.",
    ]
    title = run.goal.splitlines()[0][:200]
    done = subprocess.run(
        ["gh", "pr", "create", f"--head={run.branch}", f"--base={base}", f"--title={title}", "--body-file=-"],
        cwd=root,
        env=environment(),
        input=record.store.secrets.mask("\n\n".join(filter(None, parts))),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        said = " ".join(done.stderr.split())
        raise Refusal("unavailable", f"{run.branch} is pushed, but `gh pr create` failed: {said}")
    return done.stdout.strip().rpartition("\n")[2]
