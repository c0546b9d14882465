"""Running one command, and turning a refusal into its output and exit code."""

import atexit
import gc
import os
import sys

from hive.errors import EXPECTED


def main() -> None:
    # Searching the imported modules for garbage, as they load and again at exit, is a third of a command.
    gc.set_threshold(100_000)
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


def _answer_hook(caller: str) -> None:
    """A client waits for this around every tool call, so skip click and the teardown."""
    from cli import hook

    if caller in ("", *hook.CALLERS):
        code = hook.run(caller)
        sys.stdout.flush()
        os._exit(code)
