"""Reading a workflow file, with every fault of it at once."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hive.config import read_toml
from hive.errors import Refusal, did_you_mean
from hive.repo import Repo
from hive.validation import adapter, faults
from swarm.model.workflow import KINDS, Include, Input, Loop, Once, Step, Workflow
from swarm.workflows import checking
from swarm.workflows.catalog import BUILT_IN, lowered, no_such_workflow, workflow_files
from swarm.workflows.presets import Preset

MAX_STEPS = 500  # with those of the workflows that it uses
MAX_DEPTH = 8
MAX_LISTED = 40
_OWN_KEYS = ("extends", "steps", "inputs", "name")  # the file's own name is the one that counts


def find_workflow(repo: Repo | None, name: str) -> Workflow:
    name, files = name.strip().lower(), workflow_files(repo)
    if name not in files:
        raise Refusal("invalid", no_such_workflow(name, files))
    return read_workflow(repo, files[name])


def read_workflow(repo: Repo | None, path: Path) -> Workflow:
    reader = _Reader(repo)
    workflow = reader.workflow(path, ())
    found = list(dict.fromkeys(reader.faults))
    if found:
        more = [f"And {len(found) - MAX_LISTED} more."] if found[MAX_LISTED:] else []
        listed = "".join(f"\n- {fault}" for fault in [*found[:MAX_LISTED], *more])
        raise Refusal("invalid", f"{path} has faults. Fix them and try again.{listed}", errors=found)
    return workflow


class _Reader:
    def __init__(self, repo: Repo | None) -> None:
        self.repo = repo
        self.faults: list[str] = []
        self.steps_read = 0

    def workflow(self, path: Path, within: tuple[Path, ...]) -> Workflow:
        name, data = path.stem.lower(), lowered(read_toml(path))
        within = (*within, path)
        if "steps" in data:
            if "extends" in data:
                self.faults.append(
                    "It has both `steps` and `extends`. Use a `workflow` step for the other one."
                )
            workflow = Workflow(name, steps=self._steps(data["steps"], "steps", within))
        else:
            if "extends" not in data and path.parent.name != "presets":
                self.faults.append("It has no [[steps]], and no `extends`.")
            workflow = self._named(str(data.get("extends", "swarm")), "extends", within)
        inputs = data.get("inputs", {})
        for key, table in inputs.items() if isinstance(inputs, dict) else [("", inputs)]:
            workflow.inputs[key] = self._part(Input, table, f"inputs.{key}".rstrip(".")) or Input()
        preset = self._part(Preset, {key: data[key] for key in data if key not in _OWN_KEYS}, "", _OWN_KEYS)
        workflow = (preset or Preset()).applied_to(replace(workflow, name=name), self.faults)
        if path.parent != BUILT_IN:  # tests check those, and a run then starts without Jinja
            self.faults += checking.faults_of(workflow, self.repo)
        return workflow

    def _named(self, name: str, where: str, within: tuple[Path, ...]) -> Workflow:
        name, files = name.strip().lower(), workflow_files(self.repo)
        # A built-in one relies on the others as they are, and a person's may extend the one that it replaces.
        if within[-1].parent == BUILT_IN or files.get(name) == within[-1]:
            files |= {path.stem: path for path in BUILT_IN.glob("*.toml")}
        if name not in files:
            self.faults.append(f"{where}: {no_such_workflow(name, files)}")
        elif files[name] in within or len(within) > MAX_DEPTH:
            chain = " uses ".join([*(path.stem for path in within), name])
            why = "would not end" if files[name] in within else f"is over {MAX_DEPTH} deep"
            self.faults.append(f"{where}: {chain}, which {why}.")
        else:
            before = len(self.faults)
            workflow = self.workflow(files[name], within)
            self.faults[before:] = [f"In {files[name]}: {fault}" for fault in self.faults[before:]]
            return workflow
        return Workflow(name)

    def _steps(self, tables: Any, where: str, within: tuple[Path, ...]) -> list[Step]:
        if not (isinstance(tables, list) and tables and all(isinstance(table, dict) for table in tables)):
            self.faults.append(f"{where} must be one or more [[{where}]] tables.")
            return []
        if where.count("steps") > MAX_DEPTH:
            self.faults.append(f"{where}: loops are nested over {MAX_DEPTH} deep.")
            return []
        steps = (self._step(lowered(table), f"{where}[{at}]", within) for at, table in enumerate(tables))
        return list(filter(None, steps))

    def _step(self, table: dict[str, Any], where: str, within: tuple[Path, ...]) -> Step | None:
        self.steps_read += 1
        if self.steps_read > MAX_STEPS:
            raise Refusal(
                "too_large", f"The workflow {within[0].stem} has over {MAX_STEPS} steps. Shorten it."
            )
        said = str(table.pop("do", "")).strip().lower()
        if (kind := KINDS.get(said)) is None:
            hint = did_you_mean(said, KINDS) or f" Use one of {', '.join(KINDS)}."
            self.faults.append(f"{where}.do is {said or 'missing'}, which is no kind of step.{hint}")
            return _stand_in(table)
        for key in {"name", "workflow"}.intersection(table):
            self.faults.append(f"{where}.{key} is not a known key. A step has `do` and `id`.")
            del table[key]
        if issubclass(kind, Once):  # one that nothing quotes needs no id of its own
            table.setdefault("id", f"{said.replace(' ', '_').replace('-', '_')}_{self.steps_read}")
        inner: dict[str, Any] = {}
        if kind is Loop and "steps" in table:
            inner["steps"] = self._steps(table["steps"], f"{where}.steps", within)
        elif kind is Include:
            inner["workflow"] = self._named(str(table.get("use", "")), f"{where}.use", within)
        blank = {"steps": [], "workflow": {"name": ""}}
        step = self._part(kind, table | {key: blank[key] for key in inner}, where)
        return replace(step, **inner) if step else _stand_in(table)

    def _part(self, kind: Any, table: Any, where: str, more_keys: tuple[str, ...] = ()) -> Any:
        try:
            return adapter(kind).validate_python(table, extra="forbid")
        except ValidationError as error:
            known = [*(field.name for field in fields(kind)), *more_keys]
            self.faults += [f"{where}.{fault}".lstrip(".") for fault in faults(error, known)]
        # Without its unknown keys, the rest of it can still be checked.
        try:
            return adapter(kind).validate_python(table)
        except ValidationError:
            return None


def _stand_in(table: dict[str, Any]) -> Step | None:
    """It keeps a faulty step's id known, so that the steps which quote it are not blamed too."""
    step: Step = KINDS["set"](id=str(table.get("id")), value="none")
    return step if "id" in table else None
