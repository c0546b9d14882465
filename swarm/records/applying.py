"""Applying to a run what earlier runs have taught, with no model's help."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, cast

from hive.config import PROJECT_FILE
from hive.errors import Refusal
from hive.git import git
from hive.tools import hive_update
from mail.paths import Paths
from mail.tools import reserve_exactly
from swarm.model.learned import Estimate, Learned
from swarm.model.task import Task
from swarm.planning import graph
from swarm.records.record import Record
from swarm.records.shared_files import names_in
from swarm.records.teaching import is_checked
from swarm.records.tracking import HOLD_SECONDS

if TYPE_CHECKING:
    from learning.settings import Settings

MAX_FILES_TO_WIDEN = 100  # a subtask that lists more was not planned by guessing


def _settings(record: Record) -> "Settings | None":
    """None if nothing is to be applied."""
    from learning.settings import read_settings

    settings = read_settings(record.repo)
    return settings if settings.apply else None


def _note(record: Record, learned: Learned) -> None:
    """The person hears of each change once, however many subtasks it bears on."""
    if all((each.what, each.subject) != (learned.what, learned.subject) for each in record.run.learned):
        record.tell(f"Learned: {learned.text}")
    record.run.learned.append(learned)


def recall_flaky_tests(record: Record) -> None:
    from learning.choosing.flaky import flaky_tests

    if settings := _settings(record):
        known = list(flaky_tests(record.store, settings, record.now()))
        for gate in record.run.gates:
            gate.once_flaky = known if gate.kind == "test" else []


def improve_plan(record: Record, tasks: Sequence[Task], *, by_person: bool) -> None:
    """Give the subtasks of a new plan the files that earlier plans fought over or left out."""
    from learning.choosing.scopes import Scopes

    if not (settings := _settings(record)):
        return
    if not by_person and not any(each.kind == "change" for each in record.tasks.values() if each.attempts):
        _note_strategy(record)
    # A command cannot be told of another file, and an empty scope already allows all.
    scoped = [
        each for each in tasks if 0 < len(each.brief.scope) <= MAX_FILES_TO_WIDEN and not each.brief.command
    ]
    scopes = Scopes(record.store, settings, record.now())
    if not (scoped and (troubles := scopes.recurring())):
        return
    paths, usable = Paths(record.repo), _usable(record, list(troubles))
    shared = scopes.to_share() if len(tasks) > 1 else []
    for task in scoped:
        brief, before = task.brief, list(task.brief.files)
        for path in dict.fromkeys([*shared, *scopes.to_add(before)]):
            # A subtask that lists the file may have more to do there than to add a line, so it keeps it.
            if path not in usable or any(paths.covers(pattern, path) for pattern in brief.scope):
                continue
            if path in shared:
                brief.shared = [*brief.shared, path]
            else:
                brief.files = [*brief.files, path]
            what: Literal["shared", "added"] = "shared" if path in shared else "added"
            _note(record, Learned(what, path, troubles[path].describe(), task.id))
        if brief.files != before:
            hive_update(record.session, task.id, files=brief.files)


def _usable(record: Record, names: list[str]) -> set[str]:
    """Names come from the shared journal, so only a plain file of this commit will do.

    The config never does: a subtask whose scope names it may change it with nobody asked.
    """
    paths, plain = Paths(record.repo), []
    for name in names:
        with suppress(Refusal):
            if paths.in_git(name) == name != PROJECT_FILE and not set(name) & set("*?{\\"):
                plain.append(name)
    if not plain:
        return set()
    listed = git(record.repo.root, "--literal-pathspecs", "ls-tree", "-z", record.run.head, "--", *plain)
    files = {entry.partition("\t")[2] for entry in listed.split("\0") if entry.startswith("100")}
    return {name for name in files.intersection(plain) if paths.covers(name, name)}


def _note_strategy(record: Record) -> None:
    from learning.choosing.advice import choose_strategy
    from learning.kinds import kind_of

    choice = choose_strategy(record.store, record.run.goal)
    if record.run.strategy == choice.strategy != kind_of(record.run.goal).strategy:
        _note(record, Learned("strategy", choice.strategy, " ".join(choice.reasons[1:])))


def allow_likely_files(record: Record, task: Task, own: Sequence[str], strays: Sequence[str]) -> list[str]:
    """Give a worker the files that it changed without asking, if such a change usually needs them.

    It could have reserved them itself, or waited for them, so this only spares the turn in which it would be
    told to. Returns the files that are still not its own.
    """
    from learning.choosing.scopes import Scopes

    if not (own and task.last.agent and (settings := _settings(record))):
        return list(strays)
    likely = Scopes(record.store, settings, record.now()).companions(own)
    if not likely.keys() >= set(strays) or _usable(record, list(strays)) != set(strays):
        return list(strays)
    left = []
    for path in strays:
        in_the_way = _reserve(record, task, path)
        if not in_the_way:
            task.also_held.append(path)
            _note(record, Learned("allowed", path, likely[path], task.id))
        elif in_the_way <= names_in(record) and not record.run.hosted:  # the merge queue can join the two
            task.brief.shared = [*task.brief.shared, path]
            _note(record, Learned("shared", path, likely[path], task.id))
        else:
            left.append(path)
    return left


def _reserve(record: Record, task: Task, path: str) -> set[str]:
    """Returns who holds the file, or waits for it, if it could not be reserved."""
    try:
        reserve_exactly(record.session_of(task.last.worker), [path], HOLD_SECONDS, f"subtask {task.id}")
    except Refusal as refusal:
        if refusal.code != "conflict":
            raise
        conflicts = cast(list[dict[str, str]], refusal.details["conflicts"])
        return {each.get("holder") or each["waiter"] for each in conflicts}
    return set()


def notes_for(record: Record, task: Task) -> list[str]:
    """The memories and lessons that bear on a subtask."""
    from learning.memory.search import memories_for

    text = f"{task.title} {task.brief.description[:500]}"
    return memories_for(record.store, text, 3, task.brief.files, record.run.id) if _settings(record) else []


def starting_tier(record: Record, task: Task, tiers: list[str], *, is_routed: bool) -> str:
    """One of `tiers`, which go up from the routed one. With `is_routed`, the person has named that one."""
    from learning.choosing.tiers import TierChoice, pick_tier

    if len(tiers) == 1 or not _settings(record):
        return tiers[0]
    choice = pick_tier(record.store, record.run.goal, tiers)
    if choice.tier == tiers[0] and not is_routed and not is_checked(record, task):
        choice = TierChoice(tiers[1], "No test would catch a cheaper model's mistake.")
    if choice.reason:
        _note(record, Learned("tier", choice.tier, choice.reason, task.id))
    return choice.tier


def estimate(record: Record) -> None:
    """Give each waiting subtask its likely duration and, if none has started, the run its time and cost."""
    from learning.choosing.estimates import SubtaskToEstimate, estimate_subtasks

    tasks = [task for task in record.with_status("pending") if not task.brief.command]
    if not (tasks and (settings := _settings(record))):
        return
    sketches = [SubtaskToEstimate(task.title, task.brief.files, task.brief.complexity) for task in tasks]
    likely = estimate_subtasks(record.store, settings, sketches)
    for task, each in zip(tasks, likely, strict=True):
        task.brief.expected_seconds = each.seconds and round(each.seconds, 2)
    if likely[0].seconds and not any(task.attempts for task in record.subtasks.values()):
        costs = [each.cost_usd for each in likely if each.cost_usd]
        record.run.estimate = _for_the_run(record, sum(costs) if costs and not record.run.hosted else None)
        record.tell(record.run.estimate.text)


def _for_the_run(record: Record, raw_cost: float | None) -> Estimate:
    from learning.choosing.estimates import calibration
    from learning.reporting.sections import describe_errors
    from learning.times import duration

    raw_seconds = 0.0
    for batch in {task.batch for task in record.with_status("pending")}:
        tasks = [task for task in record.with_status("pending") if task.batch == batch]
        seconds = [task.brief.expected_seconds or 0 for task in tasks]
        longest = max(graph.remaining_paths(graph.needs_of(tasks), seconds))
        raw_seconds += max(longest, sum(seconds) / record.run.workflow.workers)
    time, cost = (calibration(record.store, measure, record.now()) for measure in ("seconds", "cost_usd"))
    dollars = raw_cost and round(raw_cost * cost.factor, 4)
    price = f" and cost about ${max(dollars, 0.01):,.2f}" if dollars else ""
    errors = describe_errors(time.error, cost.error) or "No estimate has been checked yet."
    return Estimate(
        seconds=round(raw_seconds * time.factor, 1),
        cost_usd=dollars,
        text=f"It is likely to take {duration(raw_seconds * time.factor)}{price}. {errors}",
        time_error=time.error,
        cost_error=cost.error,
        raw_seconds=raw_seconds,
        raw_cost_usd=raw_cost,
        since=record.now(),
    )
