"""Go, whose caches are read-only or keyed by content, so that workspaces can share them."""

from swarm.environments import files
from swarm.environments.context import CommandFailed, Context, SetupFailed, is_sample
from swarm.environments.project import Project


class GoProject(Project):
    kind = "go"

    def variables(self) -> dict[str, str]:
        return dict.fromkeys(("GOBIN", "PATH"), str(self.context.outside / "go"))

    def sweep(self) -> None:
        files.remove(self.context.outside / "go")  # `go install` built these from an earlier commit

    def provide(self) -> bool:
        if self.changed_inputs():
            try:
                self.context.run(["go", "list", "-deps", "-test", "-f", "{{/**/}}", "./..."], self.folder)
            except CommandFailed as failure:
                if "go.sum" in str(failure) or "go.mod" in str(failure):
                    cure = "Run `go mod tidy`, and commit go.mod and go.sum."
                    raise SetupFailed("invalid", f"{failure}\n{cure}") from None
                self.context.notes.append(f"Some modules may be missing, because {failure}")
        return False


def find_projects(context: Context) -> list[Project]:
    return [
        GoProject(context, folder, context.present(folder, "go.mod", "go.sum", "go.work"))
        for folder in context.folders_with("go.mod")
        if not is_sample(folder)
    ]
