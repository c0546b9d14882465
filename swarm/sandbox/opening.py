"""Making a run's sandbox, with the first backend that proves to confine."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from swarm import system
from swarm.sandbox.caches import find_caches, poetry_environments
from swarm.sandbox.packages import with_packages_apart
from swarm.sandbox.places import lies_in, make_folder, personal_folders, repository_folders, temporary_folders
from swarm.sandbox.rules import rules_for
from swarm.sandbox.sandbox import Backend, Sandbox
from swarm.state_folder import NESTED_STATE, caches_folder

if TYPE_CHECKING:
    from swarm.sandbox.config import SandboxConfig

BACKENDS: tuple[Backend, ...] = system.SANDBOXES
CHECK_SECONDS = 20


def open_sandbox(config: "SandboxConfig", checkout: Path, common_dir: Path, state: Path) -> Sandbox:
    """`state` is our own folder, which is protected apart from what `Sandbox.allowing` adds."""
    if not config.enabled:
        return Sandbox(why_not="`sandbox.enabled` is false in swarm.toml.")
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    repository = rules_for(repository_folders(checkout, common_dir), writable=False)
    protected = repository | rules_for([*personal_folders(), poetry_environments(), state], writable=False)
    spare = caches_folder(state)
    caches = find_caches(spare, repository, protected)
    temporary = [folder for folder in temporary_folders() if not lies_in(folder, repository)]
    opened = [make_folder(Path(os.path.expanduser(path))) for path in config.write]
    sandbox = (
        Sandbox(variables=caches.variables | {NESTED_STATE: str(spare / "hiveswarm")})
        .allowing(*temporary, *caches.writable)
        .protecting(*protected)
        .allowing(*opened)
    )
    faults = []
    for backend in BACKENDS:
        candidate = replace(sandbox, backend=backend)
        if not (fault := fault_of(candidate, state)):
            return with_packages_apart(candidate, caches, spare, [*temporary, *opened])
        faults.append(f"{backend}: {fault}")
    step = " Install bubblewrap, and allow it user namespaces." if "bubblewrap" in BACKENDS else ""
    return Sandbox(why_not=f"None works on this machine ({'; '.join(faults)}).{step}")


def fault_of(sandbox: Sandbox, state: Path) -> str:
    """Try one write that must work and one that must fail. Returns what went wrong, if anything did."""
    with TemporaryDirectory(prefix="check-", dir=state) as name:
        allowed, protected = Path(name, "allowed"), Path(name, "protected")
        allowed.mkdir()
        protected.mkdir()
        trial = sandbox.allowing(Path(name)).protecting(protected)
        argv = ["/bin/sh", "-c", "echo > allowed/file; echo > protected/file"]
        try:
            with trial.popen(argv, cwd=name, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
                try:
                    said = process.communicate(timeout=CHECK_SECONDS)[1].decode(errors="replace")
                finally:
                    process.kill()
        except (OSError, subprocess.TimeoutExpired) as error:
            return str(error)
        if (protected / "file").exists():
            return "it let a forbidden write through"
        if not (allowed / "file").exists():
            return said.strip().partition("\n")[0] or "it did not start"
        return ""
