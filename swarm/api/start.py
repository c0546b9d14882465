"""Making a run. Everything is checked first, so a refused one leaves nothing behind."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hive.cells.cell import State
from hive.cells.lookup import find
from hive.credentials import refuse_credentials
from hive.errors import Refusal, require_range, require_text
from hive.git import git, try_git
from hive.session import Session
from hive.store import Store
from hive.tools import get_cell, resolve_id
from mail.paths import Paths
from swarm.api.named_cell import is_an_epic, named_cell, require_approved, require_startable
from swarm.api.requirements import require_agents, require_tiers, require_workers
from swarm.cluster.address import checked_address
from swarm.config import Config, load_config
from swarm.judge.gates import project_gates
from swarm.landing.earlier_runs import look_back
from swarm.landing.prerequisites import base_holding_prerequisites
from swarm.landing.pushing import require_access
from swarm.model.gates import Gate
from swarm.model.run import PERSONS_RUN, Run, new_run_id
from swarm.model.workflow import (
    Approve,
    Build,
    ByAgents,
    Confirm,
    Include,
    Land,
    MakePlan,
    Once,
    Vote,
    Workflow,
)
from swarm.planning import graph
from swarm.planning.decompose import MAX_TASK
from swarm.planning.validate import Checked, check_answer, check_file, check_plan
from swarm.prompts import check_overrides
from swarm.records import applying, cells
from swarm.records.cell_text import whole_text
from swarm.records.encoding import SCHEMA
from swarm.records.record import Record
from swarm.routing import Router
from swarm.workflows.changes import plan_without_planner
from swarm.workflows.files import find_workflow
from swarm.workflows.inputs import with_inputs
from swarm.workspace.commits import current_branch, resolve
from swarm.workspace.context import head_or_empty, require_usable_git

FROM_AFAR = "It was asked for over HTTP, and its workers would have a shell."


@dataclass
class Request:
    """What to run, over the config's settings. `plan_file` and `gates` are a person's own."""

    pattern: str = "swarm"
    task: str = ""
    workflow: Workflow | None = None  # in place of a pattern
    words: list[str] = field(default_factory=list)  # the task, as the arguments of a command
    inputs: dict[str, Any] = field(default_factory=dict)
    plan_file: Path | None = None
    plan: dict[str, Any] | str | None = None  # from a model
    epic: str | None = None
    gates: list[str] = field(default_factory=list)
    workers: int | None = None
    attempts: int | None = None
    agent: str | None = None
    agents: list[str] = field(default_factory=list)  # several, which take turns where a step fans out
    fresh: bool = False
    timeout: float | None = None
    budget: float | None = None
    land: bool = False
    pr: bool = False
    base: str | None = None  # the commit to start from, in place of HEAD
    hosted: bool = False
    cluster: str | None = None
    parent: str | None = None  # a run whose budget this one shares
    onto: str | None = None  # the branch that the result is for, if not the one that is checked out
    claimant: str | None = None  # the backlog that has chosen the cell which `task` names
    plans: bool = True  # False: that cell is the one subtask, even if the pattern has a planner
    by_model: bool = False  # a model may have written the inputs
    from_afar: bool = False  # the caller has a token, and no shell on this machine


def create_run(store: Store, request: Request) -> Record:
    require_usable_git(store.repo)
    config = load_config(store.repo)
    look_back(Session(store))
    check_overrides(store.repo)
    request = replace(request, cluster=checked_address(store.repo, request.cluster))
    workflow = _workflow(store, request, config)
    request = replace(request, task=request.task or _task_of(request.words, workflow))
    request, cell = _with_cell(store, request, workflow)
    checked = _checked_plan(store, request, workflow, of_cell=bool(cell))
    plan = checked.valid_plan(request.plan_file or "The plan") if checked else None
    if request.hosted and plan and any(subtask.run or subtask.verify for subtask in plan.subtasks):
        raise Refusal(
            "invalid", "Only the runner executes `run` and `verify`. Remove them, or leave hosted out."
        )
    for protected in config.protected:
        Paths(store.repo).normalise(protected)
    require_tiers(config, workflow)
    has_commands_only = plan and all(subtask.run for subtask in plan.subtasks)
    builds = workflow.may_take(MakePlan, Build) and not (request.hosted or has_commands_only)
    if builds or workflow.may_take(ByAgents, Vote):
        plans = plan is None and not request.epic and request.plans and bool(workflow.may_take(MakePlan))
        for agent in [request.agent, *request.agents]:
            require_agents(Router(config, agent), workflow, request.cluster, plans=plans)
    if workflow.opens_pull_request:
        require_access(store.repo)
    if cell:
        request.base = base_holding_prerequisites(store, cell["id"], request.base, pr=request.pr)
    run = _new_run(store, request, config, workflow)
    if not request.plans:
        workflow.steps = [step for step in workflow.steps if not isinstance(step, MakePlan)]
    uncommitted = git(store.repo.root, "--no-optional-locks", "status", "--porcelain").splitlines()

    is_elsewhere = request.base and request.base != resolve(store.repo.root, "HEAD")

    store.tables(SCHEMA)
    with store.transaction():
        record = Record.create(store, run)
        with record.editing():
            source = "" if is_elsewhere else f"{run.base_branch or 'HEAD'} at "
            record.tell(f"Run {run.id} ({workflow.name}) starts from {source}{run.base[:10]}.")
            if uncommitted and not request.hosted:
                some = ", ".join(line[3:] for line in uncommitted[:3]) + (", ..." if uncommitted[3:] else "")
                record.warn(
                    f"Uncommitted edits are not part of this run's base, and are left alone ({some})."
                )
            if cell:
                cells.start_from_cell(record, cell, request.claimant, has_plan=bool(plan))
            if plan:
                cells.adopt_plan(record, plan, by_person=request.plan is None)
            elif request.epic:
                _start_from_epic(record, request.epic)
            if not plan:
                applying.estimate(record)
            applying.recall_flaky_tests(record)
            for warning in checked.warnings if checked else ():
                record.warn(warning)
            if not record.run.gates and workflow.has_workers:
                record.warn('No gate was found, so the result will be "unverified". Name one with --gate.')
            if record.run.awaits_plan_approval:
                record.stop("awaiting_approval", record.run.unapproved)
                record.finish()
    return record


def _task_of(words: list[str], workflow: Workflow) -> str:
    if not (workflow.build.split and words[1:]):
        return " ".join(words)
    if {"the", "to", "and", "of", "in", "for"}.intersection(words):
        raise Refusal("invalid", f"{workflow.name} takes each argument as a task. Put each task in quotes.")
    return "\n".join(" ".join(task.split()) for task in words)


def _with_cell(store: Store, request: Request, workflow: Workflow) -> tuple[Request, State | None]:
    """If the task is a cell's id: the request for that epic or that text, or else the cell to work on."""
    cell = find(store, request.epic) if request.epic else named_cell(store, request.task)
    if cell and not request.claimant:  # a backlog has asked already
        require_approved(store, cell)
    if request.epic or cell is None:
        return request, None
    if request.hosted or not workflow.has_workers or (is_an_epic(store, cell) and not workflow.find(Build)):
        return replace(request, task=whole_text(store, cell)), None
    if is_an_epic(store, cell):
        return replace(request, task="", epic=cell["id"]), None
    require_startable(store, cell, request.claimant, stacking=request.pr)
    return request, cell


def _workflow(store: Store, request: Request, config: Config) -> Workflow:
    workflow = with_inputs(request.workflow or find_workflow(store.repo, request.pattern), request.inputs)
    workflow.agents, workflow.is_fresh = list(request.agents), request.fresh
    if request.agents and not workflow.may_take(ByAgents):
        step = "Give --agent once, or route roles with `swarm models`."
        raise Refusal("invalid", f"{workflow.name} has no step in which several agents take turns. {step}")
    if workflow.may_take(Once) and request.hosted:
        raise Refusal(
            "invalid", f"Only the runner can enforce the steps of {workflow.name}. Leave hosted out."
        )
    if workflow.may_take(Once) and (reasons := _why_to_confirm(workflow, request)):
        workflow.steps.insert(0, Confirm(id="the start", prompt="\n".join(reasons)))
    workflow.workers = _first(request.workers, config.workers, workflow.workers)
    workflow.attempts = _first(request.attempts, config.attempts, workflow.attempts)
    if request.land and request.pr:
        raise Refusal("invalid", "A run either lands or opens a pull request. Leave out --land or --pr.")
    if request.land or request.pr:
        workflow.steps = [
            *(step for step in workflow.steps if not isinstance(step, Land)),
            Land(pr=request.pr),
        ]
    require_workers(workflow, request.cluster)
    require_range("attempts", workflow.attempts, 1, 100)
    return workflow


def _why_to_confirm(workflow: Workflow, request: Request) -> list[str]:
    """Templates, for a step that comes before all others."""
    commands = [name for name in request.inputs if request.by_model and workflow.inputs[name].command]
    said = [
        f"It would run this command, which no person has supplied: {{{{ inputs.{name} }}}}"
        for name in commands
    ]
    return [FROM_AFAR] * request.from_afar + said


def _needs_a_gate(workflow: Workflow) -> bool:
    """Its rule about tests could not be enforced without one, or nothing else would tell it when to stop."""
    has_rule = any(
        getattr(step, "tests", None) or getattr(step, "test_first", False) for step in workflow.takes()
    )
    return bool(has_rule or (workflow.starts_unplanned and not workflow.build.split))


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)


def _checked_plan(store: Store, request: Request, workflow: Workflow, *, of_cell: bool) -> Checked | None:
    """None when there is an epic to take, or a planner to ask."""
    has_plan = request.plan_file is not None or request.plan is not None
    if has_plan and request.epic:
        raise Refusal("invalid", "A run takes a plan or an epic, and this has both. Leave one out.")
    if (has_plan or request.epic) and not _starts_with_a_plan(workflow):
        raise Refusal(
            "invalid", f"{workflow.name} starts from a task, and not from a plan or an epic. Give it one."
        )
    if not (has_plan or request.epic or request.task.strip()):
        raise Refusal("invalid", "There is nothing to run. Give a task, a plan or an epic.")
    require_text("task", request.task, MAX_TASK, blank=True)
    refuse_credentials(request.task)
    if request.plan_file:
        return check_file(store, request.plan_file)
    if isinstance(request.plan, str):
        return check_answer(store, request.plan)
    if request.plan is not None:
        return check_plan(store, request.plan, by_person=False)
    if request.epic or of_cell or not workflow.starts_unplanned:
        return None
    return check_plan(store, plan_without_planner(request.task, split=workflow.build.split), by_person=True)


def _starts_with_a_plan(workflow: Workflow) -> bool:
    """A given plan's workers start at once, so no step of a file's own may come before them."""
    steps = [step for step in workflow.may_take(Once, Build) if not isinstance(step, Include) or step.when]
    return bool(steps) and isinstance(steps[0], Build)


def _new_run(store: Store, request: Request, config: Config, workflow: Workflow) -> Run:
    repo = store.repo
    seconds = _first(request.timeout, config.timeout)
    budget, tokens = _first(request.budget, config.budget.run_usd), config.budget.run_tokens
    if request.parent:
        parent = Record(store, request.parent).run
        budget, tokens = parent.budget_usd, parent.budget_tokens
    require_range("timeout", seconds, 0.01, 604_800)
    require_range("budget", budget, 0, 1_000_000)
    named = [Gate(command, "option", True) for command in dict.fromkeys(map(str.strip, request.gates))]
    gates = named or (project_gates(repo, config) if workflow.has_workers else [])
    for gate in gates:
        require_text("A gate", gate.command, 10_000)
        gate.required |= workflow.needs_all_gates_green
    if _needs_a_gate(workflow) and not gates:
        raise Refusal(
            "invalid", f"{workflow.name} is driven by a gate, and none was found. Name one with --gate."
        )
    base = request.base or head_or_empty(repo)
    if try_git(repo.root, "show-ref", "-q", "--verify", "refs/heads/swarm").returncode == 0:
        step = "Rename it with `git branch -m swarm NEW_NAME`."
        raise Refusal("conflict", f"A branch named swarm keeps git from making swarm/<run>. {step}")
    unapproved = ""
    if workflow.find(Approve):
        unapproved = f"The {workflow.name} pattern runs nothing until a person approves the plan."
    elif request.from_afar and not request.hosted and not workflow.may_take(Once):
        unapproved = FROM_AFAR
    return Run(
        parent=request.parent,
        unapproved=unapproved,
        id=new_run_id(PERSONS_RUN),
        created=store.now(),
        launched=store.now(),
        workflow=workflow,
        goal=request.task.strip(),
        hosted=request.hosted,
        root=str(repo.root),
        base=base,
        head=base,
        base_branch=request.onto or current_branch(repo.root) or None,
        gates=gates,
        detects_gates=not named and config.gates is None,
        cluster=request.cluster,
        agent=request.agent,
        seconds=seconds,
        budget_usd=budget,
        budget_tokens=tokens,
    )


def _start_from_epic(record: Record, text: str) -> None:
    run = record.run
    epic = get_cell(record.store, resolve_id(record.store, text))
    run.epic_id, run.goal, run.description = epic["id"], run.goal or epic["title"], epic["description"]
    cells.take_cells(record)
    run.was_given_epic = True
    left_out = cells.adopt_epic(record)
    subtasks = list(record.subtasks.values())
    if not subtasks:
        step = f'Add one with `swarm hive create "TITLE" --parent-id {epic["id"]}`.'
        why = " ".join(left_out[:5])
        raise Refusal("not_ready", f"{epic['id']} has no open subtask. {why or step}")
    if run.workflow.build.by_level:
        for subtask, level in zip(subtasks, graph.levels(graph.needs_of(subtasks)), strict=True):
            subtask.batch = level
