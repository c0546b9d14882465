"""Getting the hooks into the processes that a gate starts, through its environment alone.

Python and Node load a hook at start-up. Go, Cargo, Bun and CTest have none, so a shim on PATH stands in
for them. A process that misses its hook runs as it always did, and yields no results.
"""

import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

HOOKS = Path(__file__).with_name("hooks")

WRAPPED = ("go", "cargo", "bun")

# A script that sets one of these variables drops our hook. Shims for these programs put it back.
RESTORED = {
    "PYTHONPATH": ("python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "pipenv", "hatch"),
    "NODE_OPTIONS": ("node",),
}

_SITECUSTOMIZE = """import os, sys
if sys.version_info >= (3, 7):
    folder = os.path.dirname(__file__)
    with open(os.path.join(folder, "..", "hiveswarm_hooks", "startup.py"), "rb") as source:
        hook = {"__name__": __name__}
        exec(compile(source.read(), "<hiveswarm>", "exec"), hook)
    hook["start"](folder)
"""
_WRAPPER = """import os, sys
scratch = os.path.dirname(__file__)
sys.path.append(scratch)
from hiveswarm_hooks.programs import main
main(scratch, sys.argv[1], sys.argv[2:])
"""
_SHIM = """#!/bin/sh
shims={shims}
real=$(PATH=${{PATH##*"$shims":}}; command -v {program}) || {{ echo "{program}: not found" >&2; exit 127; }}
{action}
exec "$real" "$@"
"""
_WRAP = """case " $* " in *" test "* | *" t "*)
    [ -x {python} ] && exec {python} -I -S {script} "$real" "$@"
esac"""
# The project's own report is kept. CTest has had the option since 3.21, and older ones pass over it.
_CTEST = """case " $* " in *" --output-junit"* | *" --build-and-test "* | *" -S "*) ;;
    *) set -- --output-junit {records}/$$.ctest "$@"
esac"""
_RESTORE = (
    """case ${name} in *{value}*) ;; *) export {name}={value}"${{{name}:+{separator}${name}}}" ;; esac"""
)


def inject(scratch: Path, inherited: Mapping[str, str], scripts: Iterable[str]) -> dict[str, str]:
    """Install the hooks in `scratch` and return the variables to set. The gate may run `scripts`."""
    if ":" in str(scratch):
        return {}  # no search path can name such a folder
    python, shims = scratch / "python", scratch / "bin"
    # Coverage tools leave out whatever lies in node_modules.
    node = scratch / "node_modules" / "hiveswarm.cjs"
    for folder in (python, shims, node.parent, scratch / "records"):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(HOOKS / "node.cjs", node)
    (python / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    shutil.copytree(
        HOOKS, scratch / "hiveswarm_hooks", ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True
    )
    (scratch / "wrap.py").write_text(_WRAPPER)
    additions = {
        "PYTHONPATH": (str(python), ":"),
        "NODE_OPTIONS": (f"--require={json.dumps(str(node), ensure_ascii=False)}", " "),
    }

    wrap = _WRAP.format(python=shlex.quote(sys.executable), script=shlex.quote(str(scratch / "wrap.py")))
    actions = dict.fromkeys(WRAPPED, wrap)
    actions["ctest"] = _CTEST.format(records=shlex.quote(str(scratch / "records")))
    text = "\n".join(scripts)
    for name, (value, separator) in additions.items():
        if re.search(rf"\b{name}\s*[:?]?=", text):
            restore = _RESTORE.format(name=name, value=shlex.quote(value), separator=separator)
            actions |= dict.fromkeys(RESTORED[name], restore)
    path = inherited.get("PATH", "")
    for program, action in actions.items():
        if shutil.which(program, path=path):
            shim = shims / program
            shim.write_text(_SHIM.format(shims=shlex.quote(str(shims)), program=program, action=action))
            shim.chmod(0o755)
    if path:
        additions["PATH"] = (str(shims), ":")
    return {
        name: value + separator + inherited[name] if inherited.get(name) else value
        for name, (value, separator) in additions.items()
    }
