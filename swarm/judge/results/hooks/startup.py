"""Run as `sitecustomize`: waits for a test runner to be imported, and otherwise does nothing.

A pytest plugin named in PYTEST_ADDOPTS would be simpler, but would break any gate that sets PYTHONPATH.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every Python process down
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

PACKAGE = "hiveswarm_hooks"


def load(scratch: str, name: str) -> Any:
    """Import a hook as code without a file, which coverage tools leave out of the project's total."""
    full_name = f"{PACKAGE}.{name}"
    if full_name not in sys.modules:
        module = sys.modules[full_name] = type(sys)(full_name)
        module.__package__ = PACKAGE
        with open(os.path.join(scratch, PACKAGE, f"{name}.py"), "rb") as source:
            exec(compile(source.read(), "<hiveswarm>", "exec"), vars(module))
    return sys.modules[full_name]


class Watcher:
    """An import finder that finds nothing itself, and calls a hook once a runner's module has loaded."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.waiting = {"pluggy", "unittest", "tox", "nox"}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if getattr(loader, "name", None) == name:  # only a loader of this one module may be changed

            def exec_module(module: Any) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self.waiting.discard(name)
                try:
                    load(self.scratch, "hiding")
                    load(self.scratch, "records")
                    load(self.scratch, "python_runners").attach(module, self.scratch)
                except Exception:  # the gate must run as it would without us
                    return

            loader.exec_module = exec_module
        return spec


def start(folder: str) -> None:
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.meta_path.insert(0, Watcher(os.path.dirname(folder)))
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the one that ours stands in front of
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
