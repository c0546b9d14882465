"""Seatbelt, the sandbox of macOS. This has never been run there, so `open_sandbox` checks it before use."""

import subprocess
from pathlib import Path
from typing import Any

from swarm.sandbox.launcher import find_launcher, require_program
from swarm.sandbox.rules import Rules, boundaries, pinned_folders


def popen(rules: Rules, argv: list[str], **options: Any) -> subprocess.Popen[bytes]:
    launcher = find_launcher("/usr/bin/sandbox-exec")
    require_program(argv[0], options)
    return subprocess.Popen([launcher, *arguments(rules), "--", *argv], **options)


def arguments(rules: Rules) -> list[str]:
    """The profile, in which the last matching rule wins. Paths are parameters, so none needs quoting."""
    lines = ["(version 1)", "(allow default)", "(deny file-write*)"]
    parameters: list[str] = []

    def add(action: str, match: str, path: Path) -> None:
        name = f"PATH_{len(parameters)}"
        parameters.append(f"-D{name}={path}")
        lines.append(f'({action} ({match} (param "{name}")))')

    edges = boundaries(rules)
    for path, writable in edges.items():
        add("allow file-write*" if writable else "deny file-write*", "subpath", path)
    for folder in sorted(pinned_folders(rules)):
        add("deny file-write-unlink", "literal", folder)  # Renaming counts as unlinking.
    return ["-p", "\n".join(lines), *parameters]
