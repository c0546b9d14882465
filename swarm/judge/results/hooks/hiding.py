"""Taking the hooks out of the environment, so that what the tests start is neither changed nor recorded."""

from __future__ import annotations

import os


def hide_hooks(scratch: str) -> dict[str, str]:
    """Returns the variables as they were."""
    ours, before = (f"{scratch}/bin", f"{scratch}/python"), {}
    for name in ("PATH", "PYTHONPATH", "NODE_OPTIONS"):
        old = os.environ.get(name, "")
        if name == "NODE_OPTIONS":
            option = f'--require="{scratch}/node_modules/hiveswarm.cjs"'
            new = old.replace(f"{option} ", "").replace(option, "")
        else:
            new = ":".join(entry for entry in old.split(":") if entry not in ours)
        if new != old:
            before[name] = os.environ.pop(name)
            if new:
                os.environ[name] = new
    return before
