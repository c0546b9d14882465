"""A person's own workflows: a built-in one, with steps added, removed or adjusted by the keys of a file."""

import re
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from hive.config import read_toml, user_file
from hive.errors import Refusal, did_you_mean, require_range
from hive.repo import Repo
from swarm.model.workflow import Approve, Land, NextBatch, Plan, Prove, Review, Step, Verify, Workflow
from swarm.workflows.patterns import PATTERNS, built_in

PROJECT_PRESETS = Path(".swarm", "presets")
_NAME = re.compile(r"\w[\w.-]*")


@dataclass
class Preset:
    """The keys of a preset file. One that is None leaves that part of the workflow as it is."""

    summary: str | None = None
    workers: int | None = None
    attempts: int | None = None
    plans: bool | None = None
    planner: str | None = None
    replans: int | None = None
    approval: bool | None = None
    worker: str | None = None
    batches: bool | None = None
    open_list: bool | None = None
    shares_handoffs: bool | None = None
    test_first: bool | None = None
    gate_rounds: int | None = None
    all_gates: bool | None = None
    review_rounds: int | None = None
    verify_rounds: int | None = None
    land: bool | None = None

    def applied_to(self, base: Workflow, name: str) -> Workflow:
        def wanted(step: Step, key: bool | int | None, **settings: Any) -> list[Step]:
            """The base's step of that kind, or a new one, unless the key switches it off."""
            own = base.find(type(step))
            return [_adjusted(own or step, **settings)] if (own if key is None else key) else []

        build = _adjusted(
            base.build,
            instructions=self.worker,
            by_level=self.batches,
            open_list=self.open_list,
            shares_handoffs=self.shares_handoffs,
            test_first=self.test_first,
        )
        steps = [
            *wanted(Plan(), self.plans, instructions=self.planner, replans=self.replans),
            *wanted(Approve(), self.approval),
            build,
            *wanted(Prove(), True, rounds=self.gate_rounds, all_gates=self.all_gates),
            *wanted(Review(), self.review_rounds, rounds=self.review_rounds),
            NextBatch(),
            *wanted(
                Verify(),
                self.verify_rounds,
                rounds=self.verify_rounds,
                always=bool(self.verify_rounds) or None,
            ),
            *wanted(Land(), self.land),
        ]
        own = {"summary": self.summary, "workers": self.workers, "attempts": self.attempts}
        workflow: Workflow = _adjusted(base, name=name, steps=steps, **own)
        return workflow


def _adjusted(part: Any, **settings: Any) -> Any:
    return replace(part, **{key: value for key, value in settings.items() if value is not None})


def preset_files(repo: Repo) -> dict[str, Path]:
    """By name. A project's preset replaces the user's, and neither replaces a built-in one."""
    folders = (user_file().parent / "presets", repo.root / PROJECT_PRESETS)
    files = (
        path for folder in folders for path in sorted(folder.glob("*")) if path.suffix.lower() == ".toml"
    )
    named = {path.stem.lower(): path for path in files}
    # A name becomes a command, which completion hands to the person's shell as it is.
    return {name: path for name, path in named.items() if name not in PATTERNS and _NAME.fullmatch(name)}


def find_workflow(repo: Repo, name: str) -> Workflow:
    name = name.strip().lower()
    if name in PATTERNS:
        return built_in(name)
    files = preset_files(repo)
    if name not in files:
        known = [*PATTERNS, *files]
        said = f"There is no pattern {name[:80]!r}.{did_you_mean(name, known)} Use one of {', '.join(known)}."
        raise Refusal("invalid", said)
    return _read_preset(name, files[name])


def _read_preset(name: str, path: Path) -> Workflow:
    from pydantic import TypeAdapter, ValidationError

    from hive.validation import faults

    data = {key.lower(): value for key, value in read_toml(path).items()}
    data.pop("name", None)  # the file's own name is the one that counts
    if (base := str(data.pop("extends", "swarm")).lower()) not in PATTERNS:
        raise Refusal("invalid", f"`extends` in {path} names no built-in pattern. Use {', '.join(PATTERNS)}.")
    try:
        preset = TypeAdapter(Preset).validate_python(data, extra="forbid")
    except ValidationError as error:
        said = " ".join(faults(error, [field.name for field in fields(Preset)]))
        raise Refusal("invalid", f"{said} Fix it in {path}.") from None
    for key in ("review_rounds", "verify_rounds", "gate_rounds", "replans"):
        require_range(f"{key} in {path}", getattr(preset, key) or 0, 0, 100)
    return preset.applied_to(built_in(base), name)
