"""npm, pnpm, Yarn and Bun."""

import os
import posixpath
import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from hive.git import try_git
from hive.parsing import table
from swarm.environments import files, node_builds, node_managers
from swarm.environments.context import Context, is_sample
from swarm.environments.manifests import NODE_LOCKS, NODE_SETTINGS, load, strings
from swarm.environments.project import Project
from swarm.listings import is_within
from swarm.monorepos import is_member

_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".nitro")
_COPIED_FOLDER = re.compile(r"""(?m)^ *+resolution: \{directory: ['"]?(.+?)['"]?, type: directory""")
_PLUG_AND_PLAY = (
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnp.data.json",
    ".yarn/unplugged",
    ".yarn/install-state.gz",
)


class NodeProject(Project):
    kind = "node"

    def __init__(self, context: Context, folder: str, members: list[str]) -> None:
        self.packages = {name: load(context.tree / name / "package.json") for name in (folder, *members)}
        locks = context.present(folder, *NODE_LOCKS)
        self.manager, lock = node_managers.choose(context, folder, self.packages[folder], locks)
        inputs = [path for name in self.packages for path in context.present(name, "package.json")]
        inputs += [*locks, *context.present(folder, *NODE_SETTINGS)]
        inputs += [path for path in context.manifests if path.endswith(".patch") and is_within(path, folder)]
        super().__init__(context, folder, inputs, lock)
        self.uses_template = self.manager.uses_template

    def places(self) -> list[Path]:
        places = [self.context.tree / name / "node_modules" for name in self.packages]
        if self.manager is node_managers.BERRY:
            places += [self.context.tree / name for name in self._untracked_yarn_files]
        return places

    @cached_property
    def _untracked_yarn_files(self) -> list[str]:
        """Some projects commit Yarn's cache and loader, and those are not ours to replace."""
        names = [posixpath.join(self.folder, name) for name in (*_PLUG_AND_PLAY, ".yarn/cache")]
        tracked = self._listing(names)
        return [name for name in names if f"\t{name}\0" not in tracked]

    def _listing(self, paths: list[str]) -> str:
        return try_git(self.context.repository, "ls-tree", "-z", self.context.commit, "--", *paths).stdout

    def facts(self) -> list[str]:
        node = shutil.which("node")
        facts = [
            self.manager.program,
            *node_managers.variables(self.manager).values(),
            f"{os.path.realpath(node)} {os.stat(node).st_mtime_ns}" if node else "",
        ]
        for theirs in self.originals().values():
            # A package manager replaces a package's folder when it changes the version.
            names = [name for name in files.names_in(theirs) if name not in _CACHES]
            facts += [f"{name} {(theirs / name).lstat().st_mtime_ns}" for name in names]
        # A `file:` dependency in the repository is copied when it is installed.
        local = [
            posixpath.normpath(posixpath.join(folder, spec.removeprefix("file:")))
            for folder, manifest in self.packages.items()
            for spec in node_builds.dependencies(manifest).values()
            if spec.startswith(("file:", "./", "../"))
        ]
        if self.lock and self.manager is node_managers.PNPM:  # so is a sibling that pnpm injects
            injected = _COPIED_FOLDER.findall(files.read_text(self.context.tree / self.lock))
            local += [posixpath.normpath(posixpath.join(self.folder, path)) for path in injected]
        if inside := [path for path in local if not path.startswith(("..", "/")) and "\0" not in path]:
            facts.append(self._listing(inside))
        return facts

    def variables(self) -> dict[str, str]:
        programs = str(self.context.tree / self.folder / "node_modules" / ".bin")
        own = {"PATH": programs} if not self.folder else {}
        return own | node_managers.variables(self.manager)

    def install_locked(self) -> None:
        store = node_managers.shared_store(self.manager, self.context.checkout / self.folder)
        argv = [*node_managers.command(self.manager), *self.manager.locked]
        self.context.run(argv, self.folder, node_managers.INSTALLING | store)
        node_managers.use_own_store(self.context.tree / self.folder / "node_modules")

    def install_unlocked(self) -> None:
        manifest = self.packages[self.folder]  # one that cannot be read is empty, and the manager says why
        if not manifest or node_builds.dependencies(manifest) or len(self.packages) > 1:
            self._run(*self.manager.unlocked)

    def lacks_packages(self) -> bool:
        tree = self.context.tree
        return any(
            not any((tree / above / "node_modules" / name).exists() for above in (folder, self.folder))
            for folder, manifest in self.packages.items()
            for name in table(manifest, "dependencies") | table(manifest, "devDependencies")
        )

    def repoint(self, place: Path, move: files.Move) -> None:
        # pnpm's launchers and state hold absolute paths.
        nested = (Path(entry.path) for entry in files.walk(place / ".pnpm") if "/.bin/" in entry.path)
        for path in (*place.glob(".bin/*"), *place.glob(".pnpm-*"), *nested):
            move.repoint_file(path)
        node_managers.use_own_store(place)

    def follows_commit(self, *, has_output: bool) -> bool:
        unbuilt = (node_builds.needs_build(self.context, folder, self.packages) for folder in self.packages)
        return has_output or bool(self._scripts(just_installed=False)) or any(unbuilt)

    def generate(self, *, just_installed: bool) -> None:
        for folder, script in self._scripts(just_installed=just_installed):
            self._run("run", script, folder=folder)
        for folder in node_builds.in_build_order(self.packages):
            if node_builds.needs_build(self.context, folder, self.packages):
                self._run("run", "build", folder=folder)

    def _scripts(self, *, just_installed: bool) -> list[tuple[str, str]]:
        """The install scripts to run. An install has run them itself."""
        return [
            (folder, script)
            for folder in ([] if just_installed else node_builds.in_build_order(self.packages))
            for script in self.manager.install_scripts
            if node_builds.generates(table(self.packages[folder], "scripts").get(script))
        ]

    def sweep(self) -> None:
        for folder in self.packages:
            empty_caches(self.context.tree / folder / "node_modules")

    def _run(self, *arguments: str, folder: str | None = None) -> None:
        argv = [*node_managers.command(self.manager), *arguments]
        self.context.run(argv, self.folder if folder is None else folder, node_managers.INSTALLING)


def empty_caches(modules: Path) -> None:
    for name in set(_CACHES).intersection(files.names_in(modules)):
        files.remove(modules / name)


def _member_patterns(context: Context, folder: str) -> list[str]:
    if context.present(folder, "pnpm-workspace.yaml"):
        return strings(load(context.tree / folder / "pnpm-workspace.yaml").get("packages"))
    declared: Any = load(context.tree / folder / "package.json").get("workspaces")
    return strings(table(declared).get("packages", declared))


def find_projects(context: Context) -> list[Project]:
    folders = context.folders_with("package.json", "pnpm-workspace.yaml")
    projects: list[Project] = []
    taken: set[str] = set()
    for folder in folders:
        modules = posixpath.join(folder, "node_modules")
        has_committed_packages = any(is_within(path, modules) for path in context.manifests)
        if folder in taken or has_committed_packages:
            continue
        theirs = [name for name in files.names_in(context.checkout / modules) if name not in _CACHES]
        is_installed = bool(theirs) or (context.checkout / folder / ".pnp.cjs").exists()
        if is_sample(folder) and not is_installed:
            continue
        patterns = _member_patterns(context, folder)
        members = [other for other in folders if patterns and is_member(other, folder, patterns)]
        taken.update(members)
        projects.append(NodeProject(context, folder, members))
    return projects
