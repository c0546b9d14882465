"""Finding every fault of a plan at once."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hive.config import read_toml
from hive.credentials import refuse_credentials
from hive.errors import Refusal, did_you_mean
from hive.files import read_text
from hive.store import Store
from hive.validation import in_words
from mail.paths import Paths
from swarm.planning import graph
from swarm.planning.answers import find_object, tidy
from swarm.planning.plan import KEYS, MAX_BYTES, Plan
from swarm.skills import read_skill, skill_files

MAX_LISTED = 40
MAX_PAIRS_ADVISED = 20_000
# Dropping one of these silently would change what runs, and when.
_LOOK_ALIKES = re.compile(r"dep|after|need|requir|block|path|file|shar|command|cmd")
_IN_TURN = "They will run in turn. If both only add to it, list it in `shared`."
_UNTANGLE = "Make one depend on the other, or merge them. If both only add to it, list it in `shared`."


@dataclass
class Checked:
    plan: Plan | None = None  # with its paths normalised; None if there are errors
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def valid_plan(self, source: object) -> Plan:
        if self.plan is None:
            said = " ".join(self.errors)
            raise Refusal(
                "invalid", f"{source} has faults: {said} Fix them and try again.", errors=self.errors
            )
        return self.plan


def check_answer(store: Store, text: str) -> Checked:
    """Check what a model answered."""
    if len(text) > MAX_BYTES:
        raise Refusal("too_large", f"The answer is over {MAX_BYTES:,} characters. Send the plan alone.")
    try:
        data = find_object(text, "subtasks")
    except ValueError as error:
        return Checked(errors=[f"The plan is not valid JSON: {error}."])
    if data is None:
        return Checked(errors=['The answer has no JSON object with "epic" and "subtasks".'])
    return check_plan(store, data, by_person=False)


def check_file(store: Store, path: Path) -> Checked:
    """Check a person's plan, in JSON or TOML."""
    if path.suffix.lower() == ".toml":
        return check_plan(store, read_toml(path), by_person=True)
    try:
        data = json.loads(read_text(path, MAX_BYTES))
    except (ValueError, RecursionError) as error:
        step = "Fix it, or name the file *.toml if it is TOML."
        raise Refusal("invalid", f"{path} is not valid JSON: {error}. {step}") from None
    return check_plan(store, data, by_person=True)


def check_plan(store: Store, data: Any, *, by_person: bool) -> Checked:
    checked = Checked()
    if not isinstance(data, dict):
        return Checked(errors=['A plan is an object with "epic" and "subtasks".'])
    plan = _shaped(tidy(data), checked, by_person)
    if plan:
        paths = Paths(store.repo)
        _check_texts(plan, paths, checked)
        _check_skills(store, plan, checked)
        if (needs := _check_order(plan, checked)) is not None:
            together = _together(plan, needs)
            ending = _IN_TURN if by_person else _UNTANGLE
            overlaps = (f"{said} {ending}" for said in _overlaps(plan, paths, together))
            (checked.warnings if by_person else checked.errors).extend(islice(overlaps, MAX_LISTED))
            if not checked.errors and not all(subtask.run for subtask in plan.subtasks):
                checked.warnings += _advice(store, plan, paths, together)
    checked.plan = None if checked.errors else plan
    checked.errors, checked.warnings = _bounded(checked.errors), _bounded(checked.warnings)
    return checked


def _bounded(said: list[str]) -> list[str]:
    listed = [line[:500] for line in said[:MAX_LISTED]]
    if len(said) > MAX_LISTED:
        listed.append(f"And {len(said) - MAX_LISTED} more.")
    return listed


def _shaped(data: dict[str, Any], checked: Checked, by_person: bool) -> Plan | None:
    """The plan without its faulty values, so that the later checks can still run."""
    try:
        return Plan.model_validate(data)
    except ValidationError as error:
        for fault in error.errors(include_url=False):
            key, said = str(fault["loc"][-1]), in_words(fault, KEYS)
            harmless = fault["type"] == "extra_forbidden" and not by_person
            if harmless and not (_LOOK_ALIKES.search(key) or did_you_mean(key, KEYS)):
                checked.warnings.append(f"{said} It is ignored.")
            else:
                checked.errors.append(said)
            _drop(data, fault["loc"])
    try:
        return Plan.model_validate(data)
    except ValidationError:
        return None


def _drop(data: dict[str, Any], where: tuple[int | str, ...]) -> None:
    holder, key = data, where[0]
    if key == "subtasks" and len(where) == 2:
        data["subtasks"][where[1]] = {"title": "?"}
        return
    if key == "subtasks" and len(where) > 2:
        holder, key = data["subtasks"][where[1]], where[2]
    elif key == "epic" and len(where) > 1 and isinstance(data["epic"], dict):
        holder, key = data["epic"], where[1]
    holder.pop(str(key), None)
    if key in ("title", "epic"):
        holder[str(key)] = "?"


def _check_texts(plan: Plan, paths: Paths, checked: Checked) -> None:
    try:
        refuse_credentials(
            plan.model_dump_json(include={"epic": True, "subtasks": {"__all__": {"title", "description"}}})
        )
    except Refusal as refusal:
        checked.errors.append(refusal.message)
    for index, subtask in enumerate(plan.subtasks):
        subtask.shared = _normalised(subtask.shared, paths, f"subtasks[{index}].shared", checked)
        files = _normalised(subtask.files, paths, f"subtasks[{index}].files", checked)
        # A planner often lists a shared file among the subtask's files too, which would reserve it.
        subtask.files = [pattern for pattern in files if pattern not in subtask.shared]


def _normalised(patterns: list[str], paths: Paths, where: str, checked: Checked) -> list[str]:
    kept = []
    for pattern in patterns:
        try:
            kept.append(paths.in_git(pattern))
        except Refusal as refusal:
            checked.errors.append(f"{where}: {refusal}")
    return list(dict.fromkeys(kept))


def _check_skills(store: Store, plan: Plan, checked: Checked) -> None:
    named = {name for subtask in plan.subtasks for name in subtask.skills}
    files = skill_files(store.repo) if named else {}
    for name in sorted(named):
        try:
            read_skill(files, name)
        except Refusal as refusal:
            checked.errors.append(refusal.message)


def _check_order(plan: Plan, checked: Checked) -> list[list[int]] | None:
    """Report bad indexes and cycles, and return the dependencies without them."""
    count, needs = len(plan.subtasks), []
    for index, subtask in enumerate(plan.subtasks):
        subtask.dependencies = list(dict.fromkeys(subtask.dependencies))
        needs.append([need for need in subtask.dependencies if 0 <= need < count and need != index])
        for need in sorted(set(subtask.dependencies) - set(needs[-1])):
            what = "itself" if need == index else f"index {need}, but indexes run from 0 to {count - 1}"
            checked.errors.append(f"subtasks[{index}] depends on {what}.")
    cycles, acyclic = graph.break_cycles(needs)
    checked.errors += [f"Dependency cycle: subtasks {' -> '.join(map(str, cycle))}." for cycle in cycles]
    return acyclic


def _together(plan: Plan, needs: list[list[int]]) -> Callable[[int, int], bool]:
    """Whether two subtasks could run at the same time."""
    before = graph.ancestors(needs)
    batch = graph.batches(needs, [subtask.batch for subtask in plan.subtasks], by_depth=False)
    return lambda a, b: a != b and batch[a] == batch[b] and not (before[a] >> b | before[b] >> a) & 1


def _overlaps(plan: Plan, paths: Paths, together: Callable[[int, int], bool]) -> Iterator[str]:
    # Patterns can overlap only if the plain text before one's first wildcard starts the other's.
    # In sorted order those are neighbours, so a large plan is not compared pair by pair.
    listed = sorted(
        (re.split(r"[*?\[{\\]", pattern)[0].casefold().rstrip("/"), index, pattern)
        for index, subtask in enumerate(plan.subtasks)
        for pattern in subtask.files
    )
    open_prefixes: list[tuple[str, int, str]] = []
    told = set()
    for prefix, index, pattern in listed:
        while open_prefixes and not prefix.startswith(open_prefixes[-1][0]):
            open_prefixes.pop()
        for _, other, theirs in open_prefixes:
            pair = (min(index, other), max(index, other))
            if pair not in told and together(*pair) and (example := paths.overlap(pattern, theirs)):
                told.add(pair)
                both = " and ".join(f"subtasks[{each}]" for each in pair)
                yield f"{both} could run together and overlap on {example}."
        open_prefixes.append((prefix, index, pattern))


def _advice(store: Store, plan: Plan, paths: Paths, together: Callable[[int, int], bool]) -> list[str]:
    from learning.tools import plan_warnings

    files = [subtask.files for subtask in plan.subtasks]
    pairs = (pair for pair in combinations(range(len(files)), 2) if together(*pair))
    unscoped = [
        f"subtasks[{index}]" for index, each in enumerate(plan.subtasks) if not each.files + each.shared
    ]
    said = plan_warnings(store, files, list(islice(pairs, MAX_PAIRS_ADVISED)), paths.covers)
    if unscoped and len(files) > 1:
        said.append(
            f"No files are listed for {', '.join(unscoped[:10])}, so conflicts show only at the merge."
        )
    return said
