"""The short keys of a workflow file, which add, remove or adjust the steps that most runs have."""

from dataclasses import dataclass, fields, replace
from typing import Any

from swarm.model.workflow import (
    Approve,
    Build,
    Land,
    MakePlan,
    NextBatch,
    Once,
    Prove,
    Review,
    Step,
    Verify,
    Workflow,
)

_FOR_ANY_WORKFLOW = ("summary", "workers", "attempts", "land")


@dataclass
class Preset:
    """A key that is None leaves that part of the workflow as it is."""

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

    def applied_to(self, base: Workflow, faults: list[str]) -> Workflow:
        keys = [each.name for each in fields(self) if getattr(self, each.name) is not None]
        keys, steps = [key for key in keys if key not in _FOR_ANY_WORKFLOW], base.steps
        if keys and (base.may_take(Once) or not base.find(Build)):
            faults.append(
                f"{', '.join(keys)} cannot adjust these steps. Write the steps out, and set it there."
            )
        elif keys:
            steps = self._steps(base)
        if self.land is not None:
            steps = [step for step in steps if not isinstance(step, Land)]
            if self.land:
                steps.append(Land())
        own = {"summary": self.summary, "workers": self.workers, "attempts": self.attempts}
        workflow: Workflow = _adjusted(base, steps=steps, **own)
        return workflow

    def _steps(self, base: Workflow) -> list[Step]:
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
        return [
            *wanted(MakePlan(), self.plans, instructions=self.planner, replans=self.replans),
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


def _adjusted(part: Any, **settings: Any) -> Any:
    return replace(part, **{key: value for key, value in settings.items() if value is not None})
