"""The checks that discovery returns, and how a piece of a task is written as one."""

import os
import posixpath
import shlex
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from swarm.judge.discovery.pieces import Piece
from swarm.judge.discovery.projects import FoundProject
from swarm.judge.discovery.shell import UNKNOWN
from swarm.judge.discovery.steps import CheckKind, TaskStep
from swarm.judge.discovery.tree import upwards

_NODE_PROGRAMS = "node_modules/.bin"


@dataclass(frozen=True)
class Check:
    command: str  # for `sh -c` at the repository's top, in the workspace's environment
    folder: str  # the project that it covers
    kind: CheckKind  # "test" if it runs tests, though it may lint too
    why: str
    programs: tuple[str, ...]  # what must be installed; see `missing_programs`


@dataclass(frozen=True)
class Discovery:
    checks: list[Check]  # the tests come first
    projects: list[str]  # their folders, where "" is the repository's top
    untested: list[str]  # those that no test check covers
    left_out: list[tuple[str, str]]  # a step, and why


def missing_programs(check: Check, tree: Path, path: str) -> list[str]:
    """Those of the check's programs that are neither on this PATH nor among its project's packages."""
    own = [str(tree / folder / _NODE_PROGRAMS) for folder in upwards(check.folder)]
    return [name for name in check.programs if not shutil.which(name, path=os.pathsep.join([*own, path]))]


def checks_of(pieces: list[Piece], projects: Collection[FoundProject]) -> list[Check]:
    folders = {project.folder for project in projects}
    packages = {project.folder for project in projects if project.ecosystem == "node"}
    checks: dict[str, Check] = {}
    for piece in sorted(pieces, key=lambda each: each.kind != "test"):
        steps = (*piece.setup, piece.step)
        command = _command(steps, packages)
        common = posixpath.commonpath([leaf.folder.lstrip("/") for leaf in piece.step.checks()])
        folder = next((each for each in upwards(common) if each in folders), "")
        names = [piece.step.program, *(name for step in steps for name in _programs(step))]
        programs = tuple(filter(None, dict.fromkeys(names)))
        checks.setdefault(command, Check(command, folder, piece.kind, piece.step.why, programs))
    return list(checks.values())


def describe(step: TaskStep) -> str:
    """A step that is left out, for a person to recognise."""
    text = f"cd {shlex.quote(step.folder)} && {step.command}" if step.folder else step.command
    return text.replace(UNKNOWN, "...")[:200]


def _command(steps: tuple[TaskStep, ...], packages: set[str]) -> str:
    parts, here = [], ""
    for step in steps:
        if step.folder != here:
            path = posixpath.relpath(f"/{step.folder}", f"/{here}")
            parts.append(f"cd {shlex.quote(f'./{path}' if path.startswith('-') else path)}")
            here = step.folder
        words = [f"{name}={value}" for name, value in step.variables.items()]
        # Only the packages at the repository's top are on PATH already.
        above = [up for up, folder in enumerate(upwards(here)[:-1]) if folder in packages]
        is_script = step.command.split()[0] in ("npm", "pnpm", "yarn", "bun", "node")
        if above and not is_script and step.ecosystem in ("", "node"):
            words.append('PATH="' + "".join(f"$PWD/{'../' * up}{_NODE_PROGRAMS}:" for up in above) + '$PATH"')
        parts.append(" ".join([*words, step.command]))
    return " && ".join(parts)


def _programs(step: TaskStep) -> Iterator[str]:
    """A step under a condition may never run, and an unknown one may be a function of its script."""
    if step.exact and step.role != "noise" and (step.tool or step.call):
        yield step.program
        for child in step.children:
            yield from _programs(child)
