"""Choosing among all that the sources offer, so that each project is tested and no check runs twice."""

import os
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from swarm.judge.discovery import github, gitlab, just, make, nox, package_scripts, pre_commit, tox
from swarm.judge.discovery.conventions import usual_tests
from swarm.judge.discovery.follow import Follower
from swarm.judge.discovery.pieces import UNCLEAR, Piece, cut
from swarm.judge.discovery.projects import Project, find_projects, is_foreign, python_tests
from swarm.judge.discovery.shell import UNKNOWN
from swarm.judge.discovery.steps import Entry, Kind, Step
from swarm.judge.discovery.tree import Tree, is_within, join, strings, table, upwards

# What contributors run by hand comes first, then what CI runs.
_SOURCES = (make, just, package_scripts, tox, nox, github, gitlab, pre_commit)
_PROGRAM_FOLDERS = {"python": ".venv/bin", "node": "node_modules/.bin"}
# In CI these depend on earlier steps and on a matrix, so the usual command is the safer one.
_BUILT_IN_STAGES = ("maven", "gradle", "cmake", "dotnet")


@dataclass(frozen=True)
class Check:
    command: str  # for `sh -c` at the repository's top, in the workspace's environment
    folder: str  # the project that it covers
    kind: Kind  # "test" if it runs tests, though it may lint too
    why: str
    programs: tuple[str, ...]  # what must be installed; see `missing_programs`


@dataclass(frozen=True)
class Discovery:
    checks: list[Check]
    projects: list[str]  # their folders, where "" is the repository's top
    untested: list[str]  # those that no test check covers
    left_out: list[tuple[str, str]]  # a step, and why


def discover(root: Path, commit: str = "HEAD") -> Discovery:
    with Tree(root, commit) as tree:
        return discover_in(tree)


def discover_in(tree: Tree) -> Discovery:
    chooser = _Chooser(tree)
    follower = Follower(tree)
    folders = list(dict.fromkeys(["", *(project.folder for project in chooser.projects)]))
    for source in _SOURCES:
        for folder in folders:
            for entry in source.entries(tree, folder):
                steps = [step for script in entry.scripts for step in follower.steps(script)]
                chooser.consider(entry, list(cut(steps, is_task=entry.is_task)))
    return chooser.finish()


def missing_programs(check: Check, tree: Path, path: str) -> list[str]:
    """Those of the check's programs that are neither on this PATH nor in its project's own environment."""
    own = [
        str(tree / folder / each) for folder in upwards(check.folder) for each in _PROGRAM_FOLDERS.values()
    ]
    return [name for name in check.programs if not shutil.which(name, path=os.pathsep.join([*own, path]))]


class _Chooser:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.projects = find_projects(tree)
        self.chosen: list[Piece] = []
        self.covered: set[Project] = set()
        self.left_out: dict[str, Piece] = {}

    def consider(self, entry: Entry, pieces: list[Piece]) -> None:
        earlier = [leaf for piece in self.chosen for leaf in piece.step.checks()]
        covered_before = set(self.covered)
        for piece in pieces:
            leaves = piece.step.checks()
            if is_foreign(piece.step.folder) and piece.step.folder not in (p.folder for p in self.projects):
                continue
            if not entry.is_task and any(
                leaf.ecosystem in _BUILT_IN_STAGES for leaf in leaves if leaf.role == "test"
            ):
                continue
            if piece.hazard:
                self.left_out.setdefault(self._command(Piece(piece.step), plain=True), piece)
                continue
            if piece.kind == "test":
                tests = [leaf for leaf in leaves if leaf.role == "test"]
                if not entry.is_task and any(test.is_partial for test in tests):
                    continue
                covers = {project for test in tests for project in self._covered_by(test)}
                if not entry.is_task and not any(test.tool for test in tests):
                    covers = {each for each in covers if not usual_tests(self.tree, each, self.projects)}
                    if not covers:
                        continue
                is_new = (
                    covers - covered_before if covers else not any(self._repeats(t, earlier) for t in tests)
                )
            else:
                covers, is_new = set(), not all(self._repeats(leaf, earlier) for leaf in leaves)
            if is_new and not self._is_chosen(leaves, strictly=entry.is_task):
                self.chosen.append(piece)
                self.covered |= covers

    def _is_chosen(self, leaves: list[Step], *, strictly: bool) -> bool:
        """One task may run a tool twice with different options. A CI job that does so is trying variants."""

        def key(leaf: Step) -> object:
            return (leaf.folder, leaf.command if strictly or not leaf.tool else (leaf.tool, leaf.operands))

        return set(map(key, leaves)) <= {key(leaf) for piece in self.chosen for leaf in piece.step.checks()}

    def _repeats(self, leaf: Step, earlier: list[Step]) -> bool:
        for other in earlier:
            if leaf.role == "test":
                if other.role == "test" and other.folder == leaf.folder:
                    return True
            elif (other.tool or other.command) == (leaf.tool or leaf.command):
                if other.folder == leaf.folder and (not leaf.operands or not other.operands):
                    return True
                reaches_down = leaf.tool and leaf.ecosystem != "go" and "tsc" not in leaf.tool
                if other.folder == leaf.folder or reaches_down:
                    wanted, done = leaf.operands or [leaf.folder], other.operands or [other.folder]
                    if any(
                        is_within(a, b) or (is_within(b, a) and a == other.folder)
                        for a in wanted
                        for b in done
                    ):
                        return True
        return False

    def _covered_by(self, test: Step) -> Iterator[Project]:
        if test.tool == "cargo test" and test.is_partial:
            return
        fitting = [each for each in self.projects if test.ecosystem in ("", each.ecosystem)]
        if not test.tool and not any(each.folder == test.folder for each in fitting):
            fitting = self.projects  # A script in one language may well test a project in another.
        for path in test.operands or [test.folder]:
            owner = next((each for each in upwards(path) if any(p.folder == each for p in fitting)), None)
            yield from (each for each in fitting if each.folder == owner)
            if test.tool:
                below = (each for each in fitting if is_within(each.folder, path) and each.folder != owner)
                yield from (each for each in below if self._reaches(test, each))

    def _reaches(self, test: Step, inner: Project) -> bool:
        """Whether a runner that is started above this project also runs its tests."""
        if inner.ecosystem == "python":
            if test.operands:
                return True
            options = table(self.tree.toml(join(test.folder, "pyproject.toml")), "tool", "pytest")
            paths = strings((table(options, "ini_options") or options).get("testpaths"))
            return any(is_within(join(test.folder, path), inner.folder) for path in paths)
        if inner.ecosystem == "node":
            has_own = "test" in package_scripts.scripts_of(self.tree, inner.folder)
            return inner.workspace is not None and (not has_own or self._lists_projects(test))
        return inner.workspace is not None

    def _lists_projects(self, test: Step) -> bool:
        names = (name for name in self.tree.folders[test.folder] if re.match(r"(vite|vitest|jest)\.", name))
        paths = [join(test.folder, name) for name in names]
        return any(
            "workspace" in path or re.search(r"\b(projects|workspace):", self.tree.text(path))
            for path in paths
        )

    def finish(self) -> Discovery:
        for project in self.projects:
            if project not in self.covered and (step := usual_tests(self.tree, project, self.projects)):
                self.chosen.append(Piece(step))
                self.covered.update([project], self._covered_by(step))
        self._cover_workspaces()
        tested = {project.folder for project in self.covered}
        checks = {}
        for piece in sorted(self.chosen, key=lambda each: each.kind != "test"):
            command = self._command(piece)
            checks[command] = Check(
                command, self._owner(piece.step), piece.kind, piece.step.why, _programs(piece)
            )
            if piece.kind == "test" and not any(
                self.covered & set(self._covered_by(t)) for t in piece.step.checks()
            ):
                tested.add(checks[command].folder)
        folders = sorted({project.folder for project in self.projects} | tested)
        # An unclear form of a check that runs in another form is no loss.
        running = [leaf for piece in self.chosen for leaf in piece.step.checks()]
        left_out = [
            (command, piece.hazard)
            for command, piece in self.left_out.items()
            if piece.hazard != UNCLEAR
            or not all(self._repeats(leaf, running) for leaf in piece.step.checks())
        ]
        left_out += [(path, f"it {why}") for path, why in self.tree.unread.items()]
        return Discovery(
            list(checks.values()), folders, [each for each in folders if each not in tested], left_out
        )

    def _cover_workspaces(self) -> None:
        """A workspace's top is tested by its members, and a Python member without tests by the top's."""
        tops = {(each.folder, each.ecosystem): each for each in self.projects}
        members = [
            (each, tops[each.workspace, each.ecosystem])
            for each in self.projects
            if each.workspace is not None
        ]
        for member, top in members:
            if (
                top in self.covered
                and top.ecosystem == "python"
                and not python_tests(self.tree, member, self.projects)
            ):
                self.covered.add(member)
        self.covered.update([top for member, top in members if member in self.covered])

    def _owner(self, step: Step) -> str:
        folders = {project.folder for project in self.projects}
        common = posixpath.commonpath([leaf.folder.lstrip("/") for leaf in step.checks()])
        return next((each for each in upwards(common) if each in folders), "")

    def _command(self, piece: Piece, *, plain: bool = False) -> str:
        parts, here = [], ""
        for step in (*piece.setup, piece.step):
            if step.folder != here:
                path = posixpath.relpath(f"/{step.folder}", f"/{here}")
                parts.append(f"cd {shlex.quote(f'./{path}' if path.startswith('-') else path)}")
                here = step.folder
                parts += [] if plain else self._reach_environment(step)
            command = step.command.replace(UNKNOWN, "...")
            if step.children and any(leaf.tool == "go test" for leaf in step.leaves()) and not plain:
                command = f'GOFLAGS="$GOFLAGS -count=1" {command}'
            parts.append(command)
        return " && ".join(parts)

    def _reach_environment(self, step: Step) -> list[str]:
        """Only the environment at the repository's top is on PATH already."""
        is_script = step.command.split()[0] in ("npm", "pnpm", "yarn", "bun")
        used = {leaf.ecosystem for leaf in step.leaves()}
        folders = [
            "$PWD/" + "../" * distance + _PROGRAM_FOLDERS[project.ecosystem]
            for distance, folder in enumerate(upwards(step.folder)[:-1])
            for project in self.projects
            if project.folder == folder
            and project.ecosystem in _PROGRAM_FOLDERS
            and used & {"", project.ecosystem}
            if not (is_script if project.ecosystem == "node" else project.workspace is not None)
        ]
        return [f'PATH="{":".join(folders)}:$PATH"'] if folders else []


def _programs(piece: Piece) -> tuple[str, ...]:
    """A step under a condition may never run, so its program is not asked for."""

    def needed(step: Step) -> Iterator[str]:
        if step.exact and step.role != "noise":
            yield from step.programs
            for child in step.children:
                yield from needed(child)

    return tuple(dict.fromkeys(name for step in (*piece.setup, piece.step) for name in needed(step)))
