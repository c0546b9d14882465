"""A set of rules together with the backend that enforces them."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from swarm.sandbox.rules import Rules, rules_for

Backend = Literal["bubblewrap", "landlock", "seatbelt"]


@dataclass(frozen=True)
class Sandbox:
    backend: Backend | None = None  # None confines nothing
    why_not: str = ""  # for the person, when there is no backend
    rules: Rules = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)  # replace those that a command inherits
    packages: tuple[Path, ...] = ()  # the caches that a worker cannot write
    worker_variables: Mapping[str, str] = field(default_factory=dict)  # name the folders that replace them

    def for_worker(self) -> "Sandbox":
        return replace(self.protecting(*self.packages), variables={**self.variables, **self.worker_variables})

    def allowing(self, *paths: Path) -> "Sandbox":
        """Also let commands write to these files and folders, which must exist when a command starts."""
        return replace(self, rules={**self.rules, **rules_for(paths, writable=True)})

    def protecting(self, *paths: Path) -> "Sandbox":
        return replace(self, rules={**self.rules, **rules_for(paths, writable=False)})

    def popen(self, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """Like `subprocess.Popen`. Under bubblewrap, death by signal N gives 128 + N, as in a shell."""
        if self.backend is None:
            return subprocess.Popen(argv, **options)
        env = options["env"] = dict(os.environ if options.get("env") is None else options["env"])
        for name, value in self.variables.items():
            if env.get(name) == os.environ.get(name):  # The caller's own choice stands.
                env[name] = value
        backend = import_module(f"swarm.sandbox.{self.backend}")
        process: subprocess.Popen[bytes] = backend.popen(self.rules, argv, **options)
        return process


UNCONFINED = Sandbox()
