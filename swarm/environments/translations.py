"""Compiled gettext catalogues, for those that the user has compiled and git does not hold."""

import shutil

from swarm.environments import files
from swarm.environments.context import Context
from swarm.environments.project import Project


class Translations(Project):
    kind = "translations"

    def key(self) -> str:
        return files.digest(*(f"{path} {self.context.manifests[path]}" for path in self.inputs))

    def provide(self) -> bool:
        return False

    def generate(self, *, just_installed: bool) -> None:
        tree, checkout = self.context.tree, self.context.checkout
        for source in self.inputs:
            compiled = _compiled(source)
            if (tree / compiled).exists():
                continue
            is_fresh = (checkout / compiled).stat().st_mtime >= (checkout / source).stat().st_mtime
            if is_fresh and files.read(tree / source) == files.read(checkout / source):
                files.write(tree / compiled, files.read(checkout / compiled))
            elif shutil.which("msgfmt"):
                self.context.run(["msgfmt", "-o", f"./{compiled}", f"./{source}"])
            else:
                self.context.run(["pybabel", "compile", "-f", "-i", f"./{source}", "-o", f"./{compiled}"])


def _compiled(source: str) -> str:
    return f"{source.removesuffix('.po')}.mo"


def find_projects(context: Context) -> list[Project]:
    sources = [
        path
        for path in context.manifests
        if path.endswith(".po")
        and all((context.checkout / name).is_file() for name in (path, _compiled(path)))
    ]
    return [Translations(context, "", sources)] if sources else []
