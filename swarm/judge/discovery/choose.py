"""Choosing among all that the sources offer, so that each project is tested and no check runs twice."""

from collections import defaultdict
from pathlib import Path

from swarm.judge.discovery import github, gitlab, just, make, nox, package_scripts, pre_commit, tox
from swarm.judge.discovery.checks import Discovery, checks_of, describe
from swarm.judge.discovery.conventions import usual_tests
from swarm.judge.discovery.coverage import covered_by, is_sample, repeats, with_workspaces
from swarm.judge.discovery.follow import Follower
from swarm.judge.discovery.pieces import UNCLEAR, Piece, cut
from swarm.judge.discovery.projects import FoundProject, Projects
from swarm.judge.discovery.steps import TaskStep
from swarm.judge.discovery.tree import Tree, upwards

# What contributors run by hand comes first, then what CI runs.
_SOURCES = (make, just, package_scripts, tox, nox, github, gitlab, pre_commit)
# In CI these depend on earlier steps and on a matrix, so the usual command is the safer one.
_BUILT_IN_STAGES = ("maven", "gradle", "cmake", "dotnet")


def discover(root: Path, commit: str = "HEAD") -> Discovery:
    with Tree(root, commit) as tree:
        return discover_in(tree)


def discover_in(tree: Tree) -> Discovery:
    projects = Projects(tree)
    chooser, follower = _Chooser(projects), Follower(tree)
    for source in _SOURCES:
        for folder in dict.fromkeys(["", *projects.by_folder]):
            for entry in source.entries(tree, folder):
                scripts = (script for script in entry.scripts if projects.is_own(script.folder))
                steps = [step for script in scripts for step in follower.steps(script)]
                chooser.consider(list(cut(steps, is_task=entry.is_task)), is_task=entry.is_task)
    return chooser.finish()


class _Chooser:
    def __init__(self, projects: Projects) -> None:
        self._projects = projects
        self._chosen: list[Piece] = []
        self._running: dict[str, list[TaskStep]] = defaultdict(list)  # the chosen programs, by folder
        self._covered: set[FoundProject] = set()
        self._left_out: dict[str, Piece] = {}

    def consider(self, pieces: list[Piece], *, is_task: bool) -> None:
        """Take those checks of one task or job that no earlier one has."""
        taken: dict[object, Piece] = {}
        for piece in pieces:
            folder, leaves = piece.step.folder, piece.step.checks()
            if not self._projects.is_own(folder) or not (is_task or folder in self._projects.tree.folders):
                continue
            if not is_task and any(each.ecosystem in _BUILT_IN_STAGES for each in _tests(piece)):
                continue
            if piece.hazard:
                self._left_out.setdefault(describe(piece.step), piece)
            elif (
                self._adds_tests(piece, is_task=is_task) if piece.kind == "test" else not self._repeats(piece)
            ):
                # A task may run a tool twice with other options. A CI job that does so is trying variants.
                key = [
                    (each.folder, each.operands, (not is_task and each.tool) or each.command)
                    for each in leaves
                ]
                taken.setdefault(tuple(key), piece)
        for piece in taken.values():
            self._take(piece)

    def finish(self) -> Discovery:
        projects = self._projects
        for project in projects.all:
            if project not in self._covered and (step := usual_tests(project, projects)):
                self._take(Piece(step))
        checks = checks_of(self._chosen, projects.all)
        tested = {project.folder for project in with_workspaces(self._covered, projects)}
        tested.update(check.folder for check in checks if check.kind == "test")
        folders = sorted({*projects.by_folder, *tested})
        left_out = [
            (command, piece.hazard)
            for command, piece in self._left_out.items()
            if piece.hazard != UNCLEAR
            or not self._repeats(piece)  # It is no loss if it runs in another form.
        ]
        left_out += [(path, f"it {why}") for path, why in projects.tree.unread.items()]
        return Discovery(checks, folders, [each for each in folders if each not in tested], left_out)

    def _take(self, piece: Piece) -> None:
        self._chosen.append(piece)
        self._covered |= self._covers(piece)
        for leaf in piece.step.checks():
            self._running[leaf.folder].append(leaf)

    def _covers(self, piece: Piece) -> set[FoundProject]:
        covered = {project for test in _tests(piece) for project in covered_by(test, self._projects)}
        # A makefile that never calls CMake is a second build system, which may know none of CMake's tests.
        steps = (step for each in (*piece.setup, piece.step) for step in each.walk())
        uses_cmake = any(step.program in ("cmake", "ctest") for step in steps)
        return {
            project
            for project in covered
            if uses_cmake or project.ecosystem != "cmake" or not usual_tests(project, self._projects)
        }

    def _adds_tests(self, piece: Piece, *, is_task: bool) -> bool:
        tests, covers = _tests(piece), self._covers(piece)
        if any(test.tool == "cargo test" and test.is_partial for test in tests):
            return False  # The usual command runs these and those of every other member.
        if not is_task and any(is_sample(test, self._projects) for test in tests):
            return False
        if not is_task and not any(test.tool and test.exact for test in tests):
            # A script that we cannot see through is only better than nothing.
            return any(not usual_tests(each, self._projects) for each in covers - self._covered)
        return bool(covers - self._covered) if covers else not self._repeats(piece)

    def _repeats(self, piece: Piece) -> bool:
        return all(
            any(repeats(leaf, other) for folder in upwards(leaf.folder) for other in self._running[folder])
            for leaf in piece.step.checks()
        )


def _tests(piece: Piece) -> list[TaskStep]:
    return [leaf for leaf in piece.step.checks() if leaf.role == "test"]
