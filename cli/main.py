"""Running one command, and turning a refusal into its output and exit code."""

import sys

from hive.errors import EXPECTED, as_refusal


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from cli import hook

        if (caller := " ".join(sys.argv[2:])) in ("", *hook.CALLERS):
            sys.exit(hook.run(caller))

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
