"""One thing to install: a package, or a monorepo with all its members."""

import os
from pathlib import Path

from swarm.environments import files
from swarm.environments.context import CommandFailed, Context, SetupFailed
from swarm.environments.files import Move
from swarm.environments.manifests import install_input


class Project:
    """An ecosystem fills in what it has. `provide` chooses between installing and copying."""

    kind = ""
    uses_template = False  # whether a copy is faster than the package manager's own cache

    def __init__(self, context: Context, folder: str, inputs: list[str], lock: str = "") -> None:
        self.context = context
        self.folder = folder
        self.inputs = inputs  # the tracked files that decide what is installed
        self.lock = lock

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.folder}"

    def places(self) -> list[Path]:
        """Where its packages go in the workspace."""
        return []

    def originals(self) -> dict[Path, Path]:
        """For each of those places that the user has too, the user's."""
        tree, checkout = self.context.tree, self.context.checkout
        pairs = ((place, checkout / place.relative_to(tree)) for place in self.places())
        return {place: theirs for place, theirs in pairs if theirs.exists()}

    def former_places(self) -> dict[Path, Path]:
        """Other folders that the user's packages name, and what stands for each in the workspace."""
        return {}

    def facts(self) -> list[str]:
        """What else decides the result of an install, such as the toolchain and the user's own packages."""
        return []

    def variables(self) -> dict[str, str]:
        return {}

    def install_locked(self) -> None:
        raise NotImplementedError

    def install_unlocked(self) -> None:
        """Install what the manifests name, on top of whatever is there."""

    def create_empty(self) -> None:
        """Stand in for the copy, when the user has installed nothing."""

    def lacks_packages(self) -> bool:
        """Whether the manifests name a package that the copy does not have."""
        return False

    def repoint(self, place: Path, move: Move) -> None:
        """Edit the files of a copy that name its old place."""

    def generate(self, *, just_installed: bool) -> None:
        """Make the ignored files that an install or a build makes from the commit."""

    def follows_commit(self, *, has_output: bool) -> bool:
        """Whether what it generates may change with any file, and not with its manifests alone."""
        return False

    def sweep(self) -> None:
        """Delete what earlier commands cached among its packages."""

    def fingerprint(self, places: list[Path]) -> str:
        return files.fingerprint(places)

    def key(self) -> str:
        inputs = (f"{path}\0{install_input(self.context.tree / path)}" for path in self.inputs)
        return files.digest(self.name, *inputs, *self.facts())

    def changed_inputs(self) -> list[str]:
        """Those that differ from the user's."""

        def read(root: Path, path: str) -> str:
            return install_input(root / path, is_top=Path(path).parent == Path(self.folder))

        tree, checkout = self.context.tree, self.context.checkout
        return [path for path in self.inputs if read(tree, path) != read(checkout, path)]

    def provide(self) -> bool:
        """Fill its empty places. Returns whether the package manager did so."""
        if self.lock:
            try:
                self.install_locked()
                return True
            except CommandFailed as failure:
                if self.changed_inputs():
                    cure = f"If {self.lock} does not match its manifest, update it with the package manager."
                    raise SetupFailed("invalid", f"{failure}\n{cure} Otherwise check the network.") from None
                instead = "a copy of your packages" if self.originals() else "no packages of its own"
                self.context.notes.append(f"The workspace has {instead}, because {failure}")
                self.copy_originals()
                return False
        self.copy_originals()
        changed = self.changed_inputs()
        if not changed and not self.lacks_packages():
            return False
        try:
            self.install_unlocked()
        except CommandFailed as failure:
            if changed:
                cure = f"Correct {', '.join(changed[:3])}, or check the network."
                raise SetupFailed("invalid", f"{failure}\n{cure}") from None
            self.context.notes.append(f"Some packages may be missing, because {failure}")
            self.copy_originals()
            return False
        return True

    def copy_originals(self) -> None:
        for place in self.places():
            files.remove(place)
        originals = self.originals()
        if not originals:
            self.create_empty()
        moved = self.former_places() | {self.context.checkout: self.context.tree}
        for place, theirs in originals.items():
            moved |= {theirs: place, theirs.resolve(): place}
        for place, theirs in originals.items():
            files.copy(theirs.resolve(), place)
            self.settle(place, theirs.resolve(), Move(moved))

    def settle(self, place: Path, origin: Path, move: Move) -> None:
        """Make a copy work in its new place."""
        for link in [entry.path for entry in files.walk(place) if entry.is_symlink()]:
            move.repoint_link(link, os.path.join(origin, os.path.relpath(link, place)))
        self.repoint(place, move)
