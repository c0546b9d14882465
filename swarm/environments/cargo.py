"""Cargo, which fetches and builds on demand. Only the builds of dependencies outlive a commit."""

import os
import posixpath
from pathlib import Path

from hive.parsing import table
from swarm.environments import files
from swarm.environments.context import CommandFailed, Context, SetupFailed, is_sample
from swarm.environments.manifests import load
from swarm.environments.project import Project
from swarm.listings import is_within

_BUILT = (".fingerprint", "deps", "build")


class CargoProject(Project):
    kind = "cargo"

    def __init__(self, context: Context, folder: str, crates: list[str]) -> None:
        manifests = [posixpath.join(crate, "Cargo.toml") for crate in crates if is_within(crate, folder)]
        locks = context.present(folder, "Cargo.lock")
        super().__init__(context, folder, [*manifests, *locks], "".join(locks))
        self._crates = crates
        # A build folder that the user shares among projects would mix our output with theirs.
        config = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
        self._is_moved = "target-dir" in table(load(config), "build") or any(
            os.environ.get(name) for name in ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
        )
        self._target = context.outside / "cargo" if self._is_moved else context.tree / folder / "target"

    def places(self) -> list[Path]:
        return [self._target]

    def variables(self) -> dict[str, str]:
        return {"CARGO_TARGET_DIR": str(self._target)} if self._is_moved else {}

    def key(self) -> str:
        return self.name  # Cargo itself knows which builds of dependencies still hold

    def provide(self) -> bool:
        files.write(self._target / ".gitignore", b"*\n")
        return False

    def follows_commit(self, *, has_output: bool) -> bool:
        return self._is_lock_in_doubt()

    def _is_lock_in_doubt(self) -> bool:
        return bool(self.lock and self.changed_inputs())

    def generate(self, *, just_installed: bool) -> None:
        if self._is_lock_in_doubt():
            try:
                self.context.run(["cargo", "fetch", "--locked"], self.folder)
            except CommandFailed as failure:
                if "--locked was passed" not in str(failure):
                    raise
                cure = f"{self.lock} does not match its manifest. Run `cargo check`, and commit it."
                raise SetupFailed("invalid", f"{failure}\n{cure}") from None

    def fingerprint(self, places: list[Path]) -> str:
        return str(files.is_direct(self._target) and (self._target / ".gitignore").is_file())

    def sweep(self) -> None:
        if files.is_direct(self._target) and files.names_in(self._target) not in ([], [".gitignore"]):
            manifests = (load(self.context.tree / crate / "Cargo.toml") for crate in self._crates)
            _keep_dependencies(
                self._target, {str(table(manifest, "package").get("name")) for manifest in manifests}
            )


def _keep_dependencies(folder: Path, own: set[str], depth: int = 0) -> None:
    """Each build is named NAME-HASH, in a profile's folder such as `debug` or `TRIPLE/release`."""
    units = (name.rpartition("-") for name in files.names_in(folder / ".fingerprint"))
    hashes = {unit for name, _, unit in units if name not in own}
    for name in files.names_in(folder):
        path = folder / name
        if path.is_symlink() or not path.is_dir():
            if depth or name not in (".gitignore", ".rustc_info.json", "CACHEDIR.TAG"):
                files.remove(path)
        elif name in _BUILT:
            for built in files.names_in(path):
                if built.partition(".")[0].rpartition("-")[2] not in hashes:
                    files.remove(path / built)
        elif depth < 2 and not (folder / ".fingerprint").exists():
            _keep_dependencies(path, own, depth + 1)
        else:
            files.remove(path)


def find_projects(context: Context) -> list[Project]:
    crates = context.folders_with("Cargo.toml")
    roots: list[str] = []
    for crate in crates:
        is_root = context.present(crate, "Cargo.lock") or not any(is_within(crate, root) for root in roots)
        if is_root and (not is_sample(crate) or (context.checkout / crate / "target").is_dir()):
            roots.append(crate)
    return [CargoProject(context, root, crates) for root in roots]
