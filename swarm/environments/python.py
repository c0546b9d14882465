"""uv, Poetry, pip and conda."""

import os
import posixpath
import re
import shutil
from fnmatch import fnmatch
from functools import cached_property
from itertools import chain
from pathlib import Path

from swarm.environments import conda, files, venvs
from swarm.environments.context import CommandFailed, Context, is_sample
from swarm.environments.manifests import CONDA_FILES, PYTHON_SETTINGS
from swarm.environments.project import Project
from swarm.environments.pyproject import Pyproject, chosen, required_names
from swarm.listings import is_within
from swarm.monorepos import is_member

_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry"}


class PythonProject(Project):
    """One environment, and the project folders that share it."""

    kind = "python"

    def __init__(self, context: Context, folder: str, members: list[str], theirs: Path | None) -> None:
        self.folders = [folder, *members]
        self.theirs = theirs
        locks = context.present(folder, *_LOCKS)
        if len(locks) > 1 and theirs and "\nuv = " not in files.read_text(theirs / "pyvenv.cfg"):
            locks.reverse()
        lock = locks[0] if locks else ""
        self.manager = _LOCKS.get(posixpath.basename(lock), "pip")
        self.conda_file = "" if lock else next(iter(context.present(folder, *CONDA_FILES)), "")
        self.is_conda = not lock and ((theirs / "conda-meta").is_dir() if theirs else bool(self.conda_file))
        self.requirement_files = [p for p in context.manifests if _requirements_folder(p) in self.folders]
        names = ["pyproject.toml", *PYTHON_SETTINGS]
        if theirs and self.manager != "uv":  # only uv would use another interpreter than the user's
            names.remove(".python-version")
        inputs = [path for name in self.folders for path in context.present(name, *names)]
        inputs += [lock] if lock else self.requirement_files
        if self.conda_file and not lock:
            inputs.append(self.conda_file)
        super().__init__(context, folder, inputs, lock)
        self.uses_template = self.manager != "uv" and not self.is_conda

        # Scripts may name the user's folder, so ours lies at the same place if that is in the checkout.
        if theirs and theirs.is_relative_to(context.checkout):
            self.prefix = context.tree / theirs.relative_to(context.checkout)
        elif self.manager == "uv":
            self.prefix = context.tree / folder / ".venv"
        else:
            self.prefix = context.outside / f"python-{files.digest(folder)[:6]}"
        self._python = str(self.prefix / "bin" / "python")
        self._just_built: set[str] = set()

    @cached_property
    def _declared(self) -> dict[str, Pyproject]:
        return {folder: Pyproject(self.context.tree / folder) for folder in self.folders}

    @cached_property
    def _their_names(self) -> set[str] | None:
        return venvs.installed_names(self.theirs) if self.theirs else None

    def places(self) -> list[Path]:
        return [self.prefix]

    def originals(self) -> dict[Path, Path]:
        return {self.prefix: self.theirs} if self.theirs else {}

    def former_places(self) -> dict[Path, Path]:
        """The user's environment may have been made for another checkout, whose code must not be tested."""
        if not self.theirs:
            return {}
        folders = {venvs.normal_name(each.name): each.folder for each in self._declared.values()}
        packages = venvs.local_packages(self.theirs, Path("/"))
        places = {package.folder: folders[package.name] for package in packages if package.name in folders}
        return places | dict.fromkeys(venvs.named_prefixes(self.theirs), self.prefix)

    def facts(self) -> list[str]:
        theirs = venvs.distributions(self.theirs) if self.theirs else []
        interpreter = str(self.theirs / "bin" / "python") if self.theirs else shutil.which("python3") or ""
        return [self.prefix.name, os.path.realpath(interpreter), *theirs]

    def variables(self) -> dict[str, str]:
        variables = venvs.variables(self.prefix)
        if self.is_conda:
            variables |= conda.variables(self.prefix)
        if not self.theirs and not self.lock:  # the project is not installed, so its code must be found
            roots = [each for each in self._declared.values() if not (each.folder / "__init__.py").exists()]
            if roots:
                variables["PYTHONPATH"] = os.pathsep.join(str(each.source_root) for each in roots)
        return variables

    def _choices(self, folder: str) -> tuple[list[str], list[str]]:
        """The extras and the groups to install."""
        ours, theirs = self._declared[folder], Pyproject(self.context.checkout / folder)
        return (
            chosen(ours.extras, theirs.extras, self._their_names),
            chosen(ours.groups, theirs.groups, self._their_names),
        )

    def install_locked(self) -> None:
        if self.manager == "uv":
            # uv's cache may hold an earlier wheel, and then nothing would be built in the work tree.
            built = (each.name for each in self._declared.values() if each.name and each.builds_files)
            self._uv_sync(set(map(venvs.normal_name, built)))
            return
        base = os.path.realpath(self.theirs / "bin" / "python") if self.theirs else shutil.which("python3")
        self._run([base or "python3", "-m", "venv", "--without-pip", str(self.prefix)])
        extras, groups = self._choices(self.folder)
        options = [*(f"--extras={name}" for name in extras), *(f"--with={name}" for name in groups)]
        self._run(["poetry", "install", "--no-interaction", "--no-ansi", *options])

    def _uv_sync(self, rebuilt: set[str]) -> None:
        members = [
            f for f in self.folders if is_member(f, self.folder, self._declared[self.folder].uv_members)
        ]
        names = {venvs.normal_name(self._declared[folder].name) for folder in members}
        has_all = bool(members) and (self._their_names is None or bool(names & self._their_names))
        argv = ["uv", "sync", "--locked", *(f"--reinstall-package={name}" for name in sorted(rebuilt))]
        if has_all:
            argv.append("--all-packages")
        for folder in [self.folder, *(members if has_all else [])]:
            extras, groups = self._choices(folder)
            argv += [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        for rivals in self._declared[self.folder].uv_conflicts:
            unwanted = [option for option in rivals if option in argv][1:]
            argv = [option for option in argv if option not in unwanted]
        if self.theirs and not self.context.present(self.folder, ".python-version"):
            argv.append(f"--python={os.path.realpath(self.theirs / 'bin' / 'python')}")
        self._run(list(dict.fromkeys(argv)))
        self._just_built = rebuilt

    def create_empty(self) -> None:
        if self.is_conda:
            try:
                self._run(conda.install_command(self.prefix, posixpath.basename(self.conda_file)))
                return
            except CommandFailed as failure:
                self.context.notes.append(f"The workspace has no conda environment, because {failure}")
        venvs.create_overlay(self.context, self.prefix, self.folder)

    def lacks_packages(self) -> bool:
        if self._their_names is None:
            return False
        requirements = list(self._declared[self.folder].requirements)
        requirements += files.read_text(self.context.tree / self.folder / "requirements.txt").splitlines()
        return not required_names(requirements) <= self._their_names

    def install_unlocked(self) -> None:
        changed = self.changed_inputs()
        if self.is_conda and self.theirs and self.conda_file in changed:
            self._update_conda(self.conda_file)
        if self.theirs and (dropped := self._dropped_packages()):
            self._pip("uninstall", *dropped)
            changed = []  # Everything is installed again, since another package's extra may need one of them.
        arguments = []
        for path in self.requirement_files:
            if self._uses(path) and (path in changed or not changed):
                arguments += ["-r", str(self.context.tree / path)]
        local = {package.folder for package in self._local_packages()}
        for folder, declared in self._declared.items():
            if changed and not set(changed) & set(
                self.context.present(folder, "pyproject.toml", *PYTHON_SETTINGS)
            ):
                continue
            extras, groups = self._choices(folder)
            if declared.folder in local:
                arguments += ["-e", f"{declared.folder}[{','.join(extras)}]".removesuffix("[]")]
            elif folder == self.folder:
                arguments += declared.requirements + [r for name in extras for r in declared.extras[name]]
            arguments += [r for name in groups for r in declared.groups[name] if not r.endswith(";")]
        if arguments:
            self._pip("install", *arguments)

    def _update_conda(self, file: str) -> None:
        """Removing a package also removes those that need it, and the update brings them back."""
        if dropped := conda.dropped_packages(
            self.context.checkout / file, self.context.tree / file, self.prefix
        ):
            self._run(conda.remove_command(self.prefix, dropped))
        self._run(conda.install_command(self.prefix, posixpath.basename(file)))

    def _dropped_packages(self) -> list[str]:
        """Those that only the user's manifests need. With them, the tests would pass on a broken commit."""
        checkout = self.context.checkout
        theirs = conda.pip_requirements(checkout / self.conda_file) if self.conda_file else []
        for path in self.requirement_files:
            theirs += files.read_text(checkout / path).splitlines()
        for declared in (Pyproject(checkout / folder) for folder in self.folders):
            theirs += chain(declared.requirements, *declared.extras.values(), *declared.groups.values())
        ours = " ".join(files.read_text(self.context.tree / path) for path in self.inputs)
        still_named = set(map(venvs.normal_name, re.findall(r"[\w.-]+", ours)))
        if not (dropped := (required_names(theirs) - still_named) & venvs.installed_names(self.prefix)):
            return []
        gone = dropped | {package.name for package in self._local_packages()}
        return sorted(dropped - required_names(venvs.requirements(self.prefix, apart_from=gone)))

    def _uses(self, path: str) -> bool:
        """Whether the user has installed this requirements file. Others may be for docs or production."""
        needed = required_names(files.read_text(self.context.checkout / path).splitlines())
        if posixpath.basename(path) == "requirements.txt" and _requirements_folder(path) == self.folder:
            return True
        if self._their_names is None:
            return any(word in path for word in ("dev", "test", "base"))
        return needed <= self._their_names

    def repoint(self, place: Path, move: files.Move) -> None:
        venvs.repoint(place, move)

    def _local_packages(self) -> list[venvs.LocalPackage]:
        found = venvs.local_packages(self.prefix, self.context.tree)
        return [package for package in found if package.folder.is_dir()]

    def _built_packages(self) -> list[venvs.LocalPackage]:
        """Those whose install holds something that was made from the source."""
        return [
            package
            for package in self._local_packages()
            if not package.is_editable
            or (declared := Pyproject(package.folder)).builds_files
            or declared.names_another_version(package.version)
        ]

    def follows_commit(self, *, has_output: bool) -> bool:
        return not all(map(self._only_needs_its_version, self._built_packages()))

    def _only_needs_its_version(self, package: venvs.LocalPackage) -> bool:
        """Whether its build only writes a version, which is too slow to repeat for each commit."""
        declared = Pyproject(package.folder)
        return (
            package.is_editable
            and declared.builds_only_the_version(package.version)
            and all((package.folder / name).exists() for name in declared.version_files)
        )

    def generate(self, *, just_installed: bool) -> None:
        if self.prefix.is_dir() and not files.read(self.prefix / ".gitignore"):
            files.write(self.prefix / ".gitignore", b"*\n")
        packages = [package for package in self._built_packages() if package.name not in self._just_built]
        if not packages or (just_installed and self.manager == "poetry"):
            return
        try:
            if self.manager == "uv":
                self._uv_sync({package.name for package in packages})
                return
            arguments = ["--no-deps", "--force-reinstall", *(f"--editable={p.folder}" for p in packages)]
            try:
                self._pip("install", *arguments)
            except CommandFailed:  # with no network, the build tools may be in the environment
                self._pip("install", "--no-build-isolation", *arguments)
        except CommandFailed:
            for package in packages:
                self._stand_in_for_build(package)
            raise

    def _stand_in_for_build(self, package: venvs.LocalPackage) -> None:
        """Put the workspace's source before an installed copy, and borrow what holds only a version."""
        declared = Pyproject(package.folder)
        theirs = self.context.checkout / package.folder.relative_to(self.context.tree)
        for name in declared.version_files:
            ours = Path(os.path.normpath(package.folder / name))
            if ours.is_relative_to(self.context.tree) and (theirs / name).is_file() and not ours.exists():
                files.write(ours, files.read(theirs / name))
        for folder in venvs.site_packages(self.prefix):
            if not package.is_editable and folder.is_relative_to(self.prefix):
                line = f"import sys; sys.path.insert(0, {str(declared.source_root)!a})\n"
                files.write(folder / f"_source_{package.name}.pth", line.encode())

    def _pip(self, command: str, *arguments: str) -> None:
        if not (self.prefix / "bin" / "pip").exists():
            if shutil.which("uv"):
                self._run(["uv", "pip", command, "--python", self._python, *arguments])
                return
            self._run([self._python, "-m", "ensurepip", "--default-pip"])
        options = ["--disable-pip-version-check", *(["--yes"] if command == "uninstall" else [])]
        self._run([self._python, "-m", "pip", command, *options, *arguments])

    def _run(self, argv: list[str]) -> None:
        own = {name: value for name, value in self.variables().items() if name not in ("PATH", "PYTHONPATH")}
        self.context.run(argv, self.folder, own | {"PATH": f"{self.prefix}/bin:{os.environ.get('PATH', '')}"})


def _requirements_folder(path: str) -> str | None:
    """The project that a requirements file belongs to."""
    folder, name = posixpath.split(path)
    if posixpath.basename(folder) == "requirements" and name.endswith(".txt"):
        return posixpath.dirname(folder)
    return folder if fnmatch(name, "*requirements*.txt") else None


def project_folders(context: Context) -> list[str]:
    folders = set(context.folders_with("pyproject.toml", "setup.py", "Pipfile", *CONDA_FILES))
    folders.update(folder for folder in map(_requirements_folder, context.manifests) if folder is not None)
    return sorted(folders)


def _their_environment(context: Context, folder: str) -> Path | None:
    theirs = context.checkout / folder
    if found := venvs.find_in(theirs):
        return found
    if context.present(folder, "uv.lock") and (named := os.environ.get("UV_PROJECT_ENVIRONMENT")):
        return theirs / named if venvs.is_environment(theirs / named) else None
    declared = Pyproject(theirs)
    if declared.is_poetry or context.present(folder, "poetry.lock"):
        found = venvs.of_poetry(theirs, declared.name)
    for file in context.present(folder, *CONDA_FILES):
        found = found or conda.find_named(context.tree / file)
    return found


def find_projects(context: Context) -> list[Project]:
    """A folder gets an environment if the user has one for it or it has a lock file. The rest share one."""
    folders = project_folders(context)
    found = {folder: _their_environment(context, folder) for folder in dict.fromkeys(["", *folders])}
    folders = [folder for folder in found if found[folder] or (folder in folders and not is_sample(folder))]
    if not folders:
        return []
    active = venvs.active()
    if active and active not in found.values():
        installed = {package.folder for package in venvs.local_packages(active, context.checkout)}
        owner = next((folder for folder in folders if context.checkout / folder in installed), None)
        if owner is not None:
            found[owner] = active
        elif not found[folders[0]] and not context.present(folders[0], "uv.lock"):  # uv would not use it
            found[folders[0]] = active

    if active and not found[folders[0]] and not context.present(folders[0], *_LOCKS):
        folders.sort(key=lambda folder: found[folder] != active)  # the first one is the default

    members: dict[str, list[str]] = {}
    for folder in folders:
        if not members or found[folder] or context.present(folder, *_LOCKS, *CONDA_FILES):
            members[folder] = []
        else:
            above = [root for root in members if is_within(folder, root)]
            members[max(above, key=len, default=folders[0])].append(folder)
    return [PythonProject(context, folder, shared, found[folder]) for folder, shared in members.items()]
