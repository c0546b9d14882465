"""Running one command, and turning a refusal into its output and exit code."""

import atexit
import gc
import os
import sys

from hive.errors import EXPECTED, as_refusal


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

    from cli import dispatch, output
    from cli.tree import root

    wants: dict[str, bool] = {}
    try:
        root(prog_name="swarm", obj=wants)
    except EXPECTED as error:
        refusal = as_refusal(error)
        if wants.get("json"):
            print(dispatch.to_json(refusal.as_json()))
        else:
            output.say(f"Error: {refusal}", err=True)
        sys.exit(1)


def _answer_hook(caller: str) -> None:
    """A client waits for this around every tool call, so skip click and the teardown."""
    from cli import hook

    if caller in ("", *hook.CALLERS):
        code = hook.run(caller)
        sys.stdout.flush()
        os._exit(code)
