"""Bringing a workspace's environment up to date with a commit, and doing little when it is."""

import json
import os
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hive.files import replace_text
from swarm.environments import activation, cargo, files, go, node, python, seals, translations
from swarm.environments.context import CommandFailed, Context, RunCommand, SetupFailed
from swarm.environments.manifests import list_manifests
from swarm.environments.neighbours import link_neighbours
from swarm.environments.outputs import Outputs
from swarm.environments.project import Project
from swarm.environments.setup_command import SetupCommand
from swarm.environments.templates import Template
from swarm.state_folder import cache_generation


@dataclass
class Installed:
    """What was made for one project, and the fingerprints that it had then."""

    key: str
    commit: str
    places: list[str]
    places_fingerprint: str
    generated: list[str]
    generated_fingerprint: str
    notes: list[str] = field(default_factory=list)


class Environment:
    """
    Args:
        checkout: the user's, which is only read. It may not exist.
        repository: where git finds the commit.
        outside: a folder that commands may write to, for what should not lie in the work tree.
        notes: a private folder for this workspace.
        templates: a private folder for all the workspaces of this project.
        setup: a command that replaces detection.
    """

    def __init__(
        self,
        *,
        tree: Path,
        checkout: Path,
        repository: Path,
        outside: Path,
        notes: Path,
        templates: Path,
        setup: str | None,
    ) -> None:
        # The last part is not resolved, because a worker may have put a link there.
        self._tree = tree.parent.resolve() / tree.name
        self._outside = outside.parent.resolve() / outside.name
        self._checkout = checkout.resolve()
        self._repository = repository
        self._notes_file = notes / "environment.json"
        self._templates = templates.resolve()
        self._setup = setup

    def kept(self) -> list[str]:
        """The ignored paths in the work tree that cleaning must leave."""
        records, _ = self._load()
        paths = (Path(path) for record in records.values() for path in (*record.places, *record.generated))
        return [str(path.relative_to(self._tree)) for path in paths if path.is_relative_to(self._tree)]

    def variables(self) -> dict[str, str]:
        """For every command in the workspace."""
        return activation.expand(self._load()[1])

    def leave(self, mark: Path) -> None:
        """Nothing will run in the workspace while the file `mark` exists."""
        paths: dict[str, list[str]] = {}
        with suppress(OSError):  # the next run then checks the packages itself
            for record in self._load()[0].values():
                paths |= {
                    record.places_fingerprint: record.places,
                    record.generated_fingerprint: record.generated,
                }
                for place in map(Path, record.places):
                    if place.name == "node_modules":
                        node.empty_caches(place)
            if any(paths.values()):
                seals.mark_idle(mark, paths)

    def prepare(self, commit: str, run: RunCommand, sealed: Collection[str] = ()) -> list[str]:
        """Make it right for the commit, which is checked out and clean. Returns notes for the person.

        Packages whose fingerprint is `sealed` are not read again.
        """
        manifests = list_manifests(self._repository, commit)
        context = Context(self._tree, self._checkout, self._repository, self._outside, commit, manifests, run)
        try:
            return self._prepare(context, sealed)
        except CommandFailed as failure:
            cure = "Install what is missing, or give your own command as `worktree.setup` in swarm.toml."
            raise SetupFailed("invalid", f"{failure}\n{cure}") from None
        except RecursionError:
            said = "A manifest's groups, extras or packages include one another too deeply. Flatten them."
            raise SetupFailed("invalid", said) from None
        except OSError as error:
            cure = "Check free disk space and permissions."
            raise SetupFailed("storage", f"The environment could not be made: {error}. {cure}") from None

    def _prepare(self, context: Context, sealed: Collection[str]) -> list[str]:
        projects = self._find_projects(context)
        records, old_variables = self._load()
        if not projects and not records:
            if (variables := activation.final_variables(context, [])) != old_variables:
                self._store(records, variables)
            return []
        self._outside.mkdir(parents=True, exist_ok=True)
        keys = {project.name: files.digest(project.key(), cache_generation()) for project in projects}
        variables = activation.combine(project.variables() for project in projects)
        context.variables = activation.expand(variables)
        link_neighbours(context, [path for project in projects for path in project.inputs])

        # All that is stale goes first, so that no build can read another project's old output.
        by_name = {project.name: project for project in projects}
        to_generate, is_touched = set(), False
        for name, record in list(records.items()):
            project = by_name.get(name)
            if project is None or record.key != keys[name] or not _has_its_packages(project, record, sealed):
                stale = [*record.places, *record.generated]
                del records[name]
            elif not _has_its_output(project, record, sealed):
                stale = record.generated
                to_generate.add(name)
            else:
                continue
            for path in stale:
                files.remove(Path(path))
                is_touched = True

        pending = [each for each in projects if each.name in to_generate or each.name not in records]
        if pending or is_touched:
            watch = Outputs(context, [place for project in projects for place in project.places()])
            for project in pending:
                intact = records.pop(project.name, None)
                self._store(records, old_variables)
                records[project.name] = self._make(project, keys[project.name], intact, watch)
        variables = activation.final_variables(context, projects)
        if pending or is_touched or variables != old_variables:
            self._store(records, variables)
        return [note for record in records.values() for note in record.notes]

    def _find_projects(self, context: Context) -> list[Project]:
        if self._setup:
            return [SetupCommand(context, self._setup)]
        ecosystems = (python, node, cargo, go, translations)
        return [project for ecosystem in ecosystems for project in ecosystem.find_projects(context)]

    def _make(self, project: Project, key: str, intact: Installed | None, watch: Outputs) -> Installed:
        context = project.context
        context.notes = []
        with closing(Template(self._templates, project, key)) as template:
            installed = False
            try:
                if not intact:
                    for place in project.places():
                        files.remove(place)
                    installed = not template.restore() and project.provide()
                try:
                    project.generate(just_installed=installed)
                except CommandFailed as failure:  # a worker must be able to start on a broken build
                    context.notes.append(f"Generated files may be missing, because {failure}")
            except SetupFailed:
                for place in project.places():
                    files.remove(place)
                raise
            generated = watch.collect()
            places = [place for place in project.places() if os.path.lexists(place)]
            project.sweep()
            fingerprint = project.fingerprint(places)
            if installed and places:
                template.save(places, fingerprint)
        return Installed(
            key=key,
            commit=context.commit,
            places=list(map(str, places)),
            places_fingerprint=fingerprint,
            generated=list(map(str, generated)),
            generated_fingerprint=files.fingerprint(generated),
            notes=context.notes,
        )

    def _load(self) -> tuple[dict[str, Installed], dict[str, str]]:
        try:
            stored = json.loads(self._notes_file.read_text())
            if stored["tree"] == str(self._tree):
                return {name: Installed(**fields) for name, fields in stored["records"].items()}, stored[
                    "variables"
                ]
        except (FileNotFoundError, ValueError):
            pass
        return {}, {}

    def _store(self, records: dict[str, Installed], variables: dict[str, str]) -> None:
        self._notes_file.parent.mkdir(parents=True, exist_ok=True)
        fields = {name: asdict(record) for name, record in records.items()}
        stored = {"tree": str(self._tree), "records": fields, "variables": variables}
        replace_text(self._notes_file, json.dumps(stored))


def _has_its_packages(project: Project, record: Installed, sealed: Collection[str]) -> bool:
    try:
        project.sweep()  # even under a seal, which covers only its places
    except OSError:  # a worker has taken away a permission
        return False
    expected = record.places_fingerprint
    return expected in sealed or project.fingerprint(list(map(Path, record.places))) == expected


def _has_its_output(project: Project, record: Installed, sealed: Collection[str]) -> bool:
    if record.commit != project.context.commit and project.follows_commit(has_output=bool(record.generated)):
        return False
    expected = record.generated_fingerprint
    return expected in sealed or files.fingerprint(map(Path, record.generated)) == expected
