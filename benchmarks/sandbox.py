"""What the sandbox adds to a command, and to the start of a run: `python -m benchmarks sandbox`."""

from dataclasses import replace
from functools import partial

from benchmarks.harness import Table, medians, temporary_repository
from swarm.sandbox import UNCONFINED, Sandbox, open_sandbox
from swarm.sandbox.config import SandboxConfig
from swarm.sandbox.opening import BACKENDS, fault_of
from swarm.state_folder import user_state

MAX_ADDED_MS = 20


def start(sandbox: Sandbox) -> None:
    if code := sandbox.popen(["true"]).wait():
        raise RuntimeError(f"`true` exited with code {code} under {sandbox.backend}.")


def main() -> None:
    table = Table()
    with temporary_repository() as root:
        opening = partial(open_sandbox, SandboxConfig(), root, root / ".git", user_state())
        table.value("open and check the sandbox", medians({"it": opening}, 15)["it"] * 1000, "ms")
        for backend in BACKENDS:
            sandbox = replace(opening(), backend=backend)
            if not sandbox.rules or fault_of(sandbox, user_state()):
                print(f"{backend} does not work on this machine.")
                continue
            taken = medians({"it": partial(start, sandbox), "bare": partial(start, UNCONFINED)}, 100)
            added = (taken["it"] - taken["bare"]) * 1000
            table.value(f"added to a command by {backend}", added, "ms", most=MAX_ADDED_MS)
    table.finish()


if __name__ == "__main__":
    main()
