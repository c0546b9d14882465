"""Running one command, and turning a refusal into its output and exit code."""

import atexit
import gc
import os
import sys

from hive.errors import EXPECTED

MANY_MODULES = 100
_modules_seen = 0  # at the last collection


def main() -> None:
    # Searching the imported modules for garbage, as they load and again at exit, is a third of a command.
    gc.set_threshold(100_000)
    gc.callbacks.append(_pass_over_new_modules)
    atexit.register(gc.freeze)
    if "SWARM_WORKSPACE" in os.environ:
        from swarm.gateway.workspace import leave_worker_if_elsewhere

        leave_worker_if_elsewhere()
    if sys.argv[1:2] == ["hook"]:
        _answer_hook(" ".join(sys.argv[2:]))
    is_stdio_server = sys.argv[1:2] == ["mcp"] and {"--role", "--status-wait"}.issuperset(sys.argv[2::2])
    if is_stdio_server and os.environ.get("SWARM_COORDINATOR"):  # a worker's, whose runner has the tools
        from cli import relay

        if relay.serve():
            os._exit(0)  # calls that are still open end with their connections

    from cli.invocation import Invocation
    from cli.tree import root

    invocation = Invocation()
    try:
        root(prog_name="swarm", obj=invocation)
    except EXPECTED as error:
        invocation.show_error(error)
        sys.exit(1)


def _pass_over_new_modules(phase: str, _: object) -> None:
    """Imports make many objects and next to no garbage, so a collection that they bring on is left empty."""
    global _modules_seen
    if phase == "start":
        if len(sys.modules) > _modules_seen + MANY_MODULES:
            gc.freeze()
        _modules_seen = len(sys.modules)


def _answer_hook(caller: str) -> None:
    """A client waits for this around every tool call, so skip click and the teardown."""
    from cli import hook

    if caller in ("", *hook.CALLERS):
        code = hook.run(caller)
        sys.stdout.flush()
        os._exit(code)
