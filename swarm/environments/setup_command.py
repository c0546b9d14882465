"""`worktree.setup`: the user's own command, in place of detection."""

from pathlib import Path

from swarm.environments import activation, cargo, files, go, node, python, venvs
from swarm.environments.context import CommandFailed, Context, SetupFailed
from swarm.environments.project import Project


class SetupCommand(Project):
    """All that the command makes counts as generated, so it runs again when any of that is damaged."""

    kind = "setup"

    def __init__(self, context: Context, command: str) -> None:
        super().__init__(context, "", [path for path in context.manifests if not path.endswith(".po")])
        self._command = command
        # These are not installed, but their settings keep the command's own installs apart from the user's.
        self._detected = [project for each in (node, cargo, go) for project in each.find_projects(context)]
        self._python = python.project_folders(context)
        self._prefix = context.outside / "python"  # where the command's `pip install` lands

    def key(self) -> str:
        return files.digest(
            self._command, *(f"{path} {self.context.manifests[path]}" for path in self.inputs)
        )

    def places(self) -> list[Path]:
        return [self._prefix] if self._python else []

    def variables(self) -> dict[str, str]:
        sets = [project.variables() for project in self._detected]
        made = (venvs.find_in(self.context.tree / folder) for folder in ("", *self._python))
        if prefix := next(filter(None, made), self._prefix if self._python else None):
            sets.insert(0, venvs.variables(prefix) | {"UV_PROJECT_ENVIRONMENT": ".venv"})
        return activation.combine(sets)

    def provide(self) -> bool:
        if self._python:
            venvs.create_overlay(self.context, self._prefix, "")
        return False

    def generate(self, *, just_installed: bool) -> None:
        try:
            self.context.run(["sh", "-c", self._command])
        except CommandFailed as failure:
            said = f"The worktree set-up command {failure}"
            raise SetupFailed("invalid", f"{said}\nFix `worktree.setup` in swarm.toml.") from None

    def sweep(self) -> None:
        for project in self._detected:
            if project.kind == "node":
                project.sweep()
