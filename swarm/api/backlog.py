"""Making a backlog, or taking up one that was stopped. `swarm.backlog` does its work."""

from hive.errors import Refusal, require_range, require_text
from hive.session import Session
from hive.store import Store
from hive.tool import Result, tool
from swarm.api.summary import paged, summarise
from swarm.model.backlog import Backlog, BacklogOptions
from swarm.model.run import BACKLOG, Run, new_run_id
from swarm.model.workflow import Workflow
from swarm.records.encoding import SCHEMA
from swarm.records.liveness import has_runner
from swarm.records.lookup import latest_backlog
from swarm.records.record import Record
from swarm.workspace.commits import current_branch, resolve


def open_backlog(
    store: Store, options: BacklogOptions, *, budget: float | None = None, workers: int | None = None
) -> Record:
    """One that was killed or interrupted goes on, so that a restart gets no new budget."""
    from swarm.api.requirements import MAX_WORKERS
    from swarm.config import load_config

    repo, config = store.repo, load_config(store.repo)
    _check(store, options)
    workers = next(each for each in (workers, config.workers, Workflow.workers) if each is not None)
    require_range("workers", workers, 1, MAX_WORKERS)
    require_range("budget", budget or 0, 0, 1_000_000)
    branch, head = current_branch(repo.root), resolve(repo.root, "HEAD")
    if not (branch and head):
        raise Refusal(
            "not_ready", "A backlog starts each cell from a branch. Switch to one that has a commit."
        )
    store.tables(SCHEMA)
    with store.transaction():
        latest = latest_backlog(store)
        record = Record(store, latest) if latest else None
        if record and has_runner(record):
            step = "Follow it with `swarm orchestrate watch backlog`, or stop it with `cancel backlog`."
            raise Refusal("conflict", f"This clone's backlog {latest} is running. {step}")
        if record is None or not record.run.is_open_backlog:
            run = Run(
                id=new_run_id(BACKLOG),
                created=store.now(),
                workflow=Workflow("backlog"),
                goal="",
                root=str(repo.root),
                base=head,
                head=head,
                backlog=Backlog(options=options),
            )
            record, budget = Record.create(store, run), config.budget.run_usd if budget is None else budget
        with record.editing():
            run = record.run
            assert run.backlog
            run.backlog.options, run.workflow.workers = options, workers
            run.root, run.base_branch = str(repo.root), branch
            run.goal = f"The backlog of {repo.root.name}" + (f" ({options.label})" if options.label else "")
            if budget is not None:  # more dollars would be of no use without more tokens
                tokens = config.budget.run_tokens * max(budget / config.budget.run_usd, 1)
                run.set_budget(budget, int(tokens))
            record.reopen()
    return record


def _check(store: Store, options: BacklogOptions) -> None:
    """Refuse now what every cell's run would refuse."""
    from swarm.api.requirements import require_agents
    from swarm.config import load_config
    from swarm.landing.pushing import require_access
    from swarm.routing import Router
    from swarm.workflows.files import find_workflow
    from swarm.workspace.context import require_usable_git

    require_usable_git(store.repo)
    if options.land and options.pr:
        raise Refusal("invalid", "Work either lands here or becomes pull requests. Leave out --land or --pr.")
    if options.label is not None:
        require_text("label", options.label, 500)
    require_range("interval", options.interval, 0.1, 86_400)
    workflow = find_workflow(store.repo, options.pattern or "swarm")
    if not workflow.has_workers:
        raise Refusal("invalid", f"{workflow.name} changes no code, so it cannot do a cell. Name another.")
    require_agents(Router(load_config(store.repo), options.agent), workflow, None)
    if options.pr:
        require_access(store.repo)


@tool("work backlog", "coordinator", slow=True, positional=())
def swarm_backlog(
    session: Session, label: str | None = None, watch: bool = False, land: bool = False, pr: bool = False
) -> Result:
    """Work all ready cells in the background; follow it with swarm_status.

    `swarm orchestrate backlog` does the same in the foreground, and has more options.

    Args:
        label: Only cells with this label.
        watch: Go on as work arrives.
        land: Bring each result onto the current branch.
        pr: Open a pull request for each cell.

    Example:
        swarm work backlog --label bug
    """
    from swarm.api.launch import launch

    if session.fixed:  # the caller has a token, and the workers would have a shell
        raise Refusal("forbidden", "A backlog cannot be started over HTTP. Ask a person to start it.")
    record = open_backlog(session.store, BacklogOptions(label=label, watch=watch, land=land, pr=pr))
    launch(record)
    return paged(summarise(record))
