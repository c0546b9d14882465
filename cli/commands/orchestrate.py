"""The `swarm orchestrate` commands that start, continue or follow a run."""

import re
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from cli import dispatch, output
from cli.commands.backlog import backlog
from cli.commands.workflow_options import options_for, take_inputs
from cli.following import FRAME_SECONDS, follow, in_background, leave_running
from cli.foreground import (
    drive_and_report,
    has_stopped,
    last_event,
    report_and_exit,
    run_here,
    show_summary,
    stop_on_signals,
    watch_and_report,
)
from cli.subcommands import LazyCommand, example, json_option, refuse_workers, show_result, subcommand
from cli.views.swarm import swarm_plan
from hive.errors import Refusal
from hive.private import open_private
from hive.repo import Repo
from hive.tool import TOOLS, Result, Tool
from swarm.api import approval, control, steering
from swarm.api.control import end_pauses
from swarm.api.finding import find_subject
from swarm.api.inspection import find_log
from swarm.api.plans import plan_of
from swarm.api.summary import summarise, with_warnings
from swarm.landing import fate
from swarm.records.liveness import true_status
from swarm.records.lookup import find_run
from swarm.records.record import Record
from swarm.workflows.catalog import BASIC, BUILT_IN, heading, workflow_files

_run_argument = click.argument("run", required=False)
_cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Run attempts and gates through this Dask scheduler, or `local`."
)


def pattern_command(
    name: str, summary: str, inputs: dict[str, Any], file: Path | None = None
) -> click.Command:
    """`file` is the workflow of another hub's entry. Its task only narrows it, and may be left out."""
    examples = f"swarm orchestrate {name} TASK\nswarm orchestrate workflows {name}"
    if name in BASIC:
        examples = (
            f'swarm orchestrate {name} "Add OAuth login"\nswarm orchestrate {name} --plan plan.json --land'
        )

    @click.command(name, help=summary, epilog=example(examples), params=[*options_for(inputs), json_option()])
    @click.argument("task", nargs=-1)
    @click.option(
        "--plan", "plan_file", type=Path, metavar="FILE", help="A plan of your own, in JSON or TOML."
    )
    @click.option("--epic", metavar="ID", help="An epic whose open cells are the subtasks.")
    @click.option("--workers", type=int, help="How many work at once.")
    @click.option("--gate", "gates", metavar="CMD", multiple=True, help="A check that must pass. Repeatable.")
    @click.option("--attempts", type=int, help="For each subtask.")
    @click.option(
        "--agent",
        "agents",
        metavar="NAME[:MODEL]",
        multiple=True,
        help="Use this agent for every role. Several take turns as candidates or readers.",
    )
    @click.option("--fresh", is_flag=True, help="Ask again, even if an answer is in the cache.")
    @click.option("--timeout", type=float, metavar="SECONDS", help="For each attempt.")
    @click.option("--budget", type=float, metavar="USD", help="For the whole run.")
    @_cluster_option
    @click.option("--land", is_flag=True, help="Bring the result onto your branch when it completes.")
    @click.option("--pr", is_flag=True, help="Open a pull request when it completes.")
    def start(
        task: tuple[str, ...],
        agents: tuple[str, ...],
        as_json: bool,
        gates: tuple[str, ...] = (),
        **options: Any,
    ) -> None:
        from swarm.api.start import Request, create_run

        refuse_workers(f"orchestrate {name}")
        with dispatch.session_here() as session:
            options |= {"agents": list(agents)} if agents[1:] else {"agent": next(iter(agents), None)}
            given = take_inputs(options)
            if file:
                from swarm.workflows.files import read_workflow

                options["workflow"] = read_workflow(session.store.repo, file)
                task = (f"Project {name}:", *(task or ["the whole project"]))
            record = create_run(
                session.store, Request(name, words=list(task), gates=list(gates), inputs=given, **options)
            )
            drive_and_report(session, record, as_json, after=0)

    return start


@click.command(epilog=example("swarm orchestrate resume"), params=[json_option()])
@_run_argument
@click.option("--budget", type=float, metavar="USD", help="A new budget for the whole run.")
@click.option("--tokens", type=int, help="A new limit on the whole run's tokens.")
@click.option("--workers", type=int, help="How many work at once.")
@_cluster_option
@click.option("--now", is_flag=True, help="Stop waiting for usage limits, as after buying more usage.")
@click.option("--reopened", is_flag=True, hidden=True, help="Whoever started this has reopened the run.")
def resume(run: str | None, as_json: bool, now: bool, reopened: bool, **limits: Any) -> None:
    """Continue a run that stopped, however it stopped. Nothing that has merged runs again."""
    refuse_workers("orchestrate resume")
    with dispatch.session_here() as session:
        record = Record(session.store, find_run(session.store, run))
        if now:
            end_pauses(record)
            if true_status(record) == "running" and not any(limit is not None for limit in limits.values()):
                show_summary(summarise(record), as_json)
                return
        if reopened:  # a shell's background job ignores this, and so would every gate and worker
            signal.signal(signal.SIGQUIT, signal.SIG_DFL)
        else:
            control.prepare_resume(record, **limits)
        drive_and_report(session, record, as_json, after=last_event(record))


@click.command(
    epilog=example('swarm orchestrate revise "Also accept a trailing slash"'), params=[json_option()]
)
@click.argument("words", metavar="[RUN] TEXT", nargs=-1, required=True)
def revise(words: tuple[str, ...], as_json: bool) -> None:
    """Go on from a finished or landed run, by default the latest, on its branch. Workers get your words."""
    from swarm.api.revision import prepare_revision

    refuse_workers("orchestrate revise")
    run = words[0] if re.fullmatch(r"r-[0-9a-f]+", words[0], re.IGNORECASE) else None
    with dispatch.session_here() as session:
        record = Record(session.store, find_run(session.store, run))
        after = last_event(record)
        prepare_revision(record, session.name, " ".join(words[bool(run) :]))
        drive_and_report(session, record, as_json, after=after)


@click.command("follow", epilog=example("swarm orchestrate follow --watch"), params=[json_option()])
@_run_argument
@click.option("--watch", is_flag=True, help="Look again every minute, until it is merged or closed.")
def follow_command(run: str | None, watch: bool, as_json: bool) -> None:
    """Turn a pull request's failed checks and review comments into a revision, and push that.

    RUN is by default the latest that has an open pull request. Only people with write access are heard.
    """
    from swarm.api import following

    refuse_workers("orchestrate follow")
    with dispatch.session_here() as session:
        latest = following.open_pull_requests(session.store)[-1:]
        record = Record(session.store, find_run(session.store, run or next(iter(latest), None)))
        stop, after = stop_on_signals(), last_event(record)
        for state in following.looks(record, stop, watch=watch):
            if state == "revising" and in_background() and not watch:
                leave_running(record, as_json)
                return
            if state == "revising":
                run_here(session, record, stop, after)
            else:
                follow(record, lambda _: True, after=after)
            after = last_event(record)
        report_and_exit(record, as_json)


@click.command(
    epilog=example("swarm orchestrate approve\nswarm orchestrate approve --edit"), params=[json_option()]
)
@_run_argument
@click.option("--hash", "read_hash", help="Refuse unless the plan or held subtask still has this hash.")
@click.option("--plan", "plan_file", type=Path, metavar="FILE", help="Approve this plan in its place.")
@click.option("--edit", is_flag=True, help="Open the plan in your editor, and approve what you save.")
def approve(
    run: str | None, read_hash: str | None, plan_file: Path | None, edit: bool, as_json: bool
) -> None:
    """Approve a run's plan, its held changes or its use of the top tier, and continue it.

    RUN may also be a subtask, to approve that one alone, or a cell made from a GitHub issue. Only a person
    can approve: this is refused inside a worker or a known agent client.
    """
    with dispatch.session_here() as session:
        if cell := approval.approve_cell(session, run):
            said = f"Approved {cell} as it reads now. A run or a backlog can start it."
            output.say(dispatch.to_json({"approved": [cell]}) if as_json else said)
            return
        record, subtask = find_subject(session.store, run)
        after = last_event(record)
        if edit:
            approval.require_person("approve")
            plan_file = _edited_plan(record)
        cells = approval.approve(record, session.name, subtask, read_hash=read_hash, plan_file=plan_file)
        if record.run.hosted:
            said = f"Approved {', '.join(cells) or 'the plan'}. Tell your agent to go on."
            output.say(
                dispatch.to_json({"approved": cells} if cells else summarise(record)) if as_json else said
            )
        elif true_status(record) == "running" and in_background():
            output.say(dispatch.to_json(summarise(record)) if as_json else "Approved. The run goes on.")
        elif true_status(record) == "running":
            watch_and_report(record, as_json, after)
        else:
            control.prepare_resume(record)
            drive_and_report(session, record, as_json, after=after)


def _steered(tool: Tool, result: Result, as_json: bool) -> None:
    """Go on with a stopped run. In the foreground, that waits for the person's word on its other subtasks."""
    with dispatch.session_here() as session:
        record = Record(session.store, result["run"])
        others = [task.id for task in record.with_status("blocked", "failed", "awaiting_approval")]
        if not steering.stopped_for_a_person(record):
            show_result(tool, result, as_json)
        elif others and not in_background():
            said = f"The run goes on once you have dealt with {', '.join(others[:10])} too."
            step = f"To go on now, run `swarm orchestrate resume {record.run.id}`."
            show_result(tool, result | {"next": f"{said} {step}"}, as_json)
        else:
            after = last_event(record)
            control.prepare_resume(record)
            drive_and_report(session, record, as_json, after=after)


def _edited_plan(record: Record) -> Path:
    """The file stays, so that edits are not lost when the plan has a fault."""
    from swarm.workspace.places import log_folder

    path = log_folder(record.store.repo, record.run.id) / "plan.json"
    if not path.exists():
        with open_private(path) as file:
            file.write(f"{swarm_plan(plan_of(record))}\n".encode())
    click.edit(filename=str(path))
    return path


@click.command(epilog=example("swarm orchestrate watch"), params=[json_option()])
@_run_argument
def watch(run: str | None, as_json: bool) -> None:
    """Follow a run that goes on in the background. Ctrl-C leaves it running."""
    with dispatch.session_here() as session:
        watch_and_report(Record(session.store, find_run(session.store, run)), as_json, 0)


@click.command(epilog=example("swarm orchestrate status"), params=[json_option()])
@_run_argument
def status(run: str | None, as_json: bool) -> None:
    """Show a run, by default the latest, with every subtask and the next step."""
    from cli.views.hive import not_shared
    from hive.unshared import Unshared

    with dispatch.session_here() as session:
        record = Record(session.store, find_run(session.store, run))
        unchecked = fate.notice(record, online=True)
        summary = with_warnings(summarise(record), unchecked)
        unshared = len(Unshared(session.store).ids())
    show_summary(summary | ({"unshared": unshared} if unshared else {}), as_json)
    if unshared and not as_json:
        output.say(not_shared(unshared))


@click.command(epilog=example("swarm orchestrate logs SUBTASK\nswarm orchestrate logs gates"))
@click.argument("subtask", required=False)
def logs(subtask: str | None) -> None:
    """Print what a subtask's worker printed in its latest attempt, and follow it while it runs.

    SUBTASK may also be gates, plan, "code review", "security review" or verification.
    """
    with dispatch.session_here() as session:
        record, number, path = find_log(session.store, subtask)
        open_private(path).close()
        with path.open(encoding="utf-8", errors="replace") as file:
            ended = False
            while not ended:
                turn_over = number is not None and record.attempts[number - 1].ended is not None
                ended = turn_over or has_stopped(record, FRAME_SECONDS)
                print(output.safe(file.read()), end="", flush=True)


def commands() -> list[click.Command | LazyCommand]:
    repo = None
    with suppress(Refusal):  # help works outside a repository
        repo = Repo.find()
    files = workflow_files(repo)

    def from_file(name: str) -> click.Command:
        return pattern_command(name, **heading(name, files))

    return [
        *(LazyCommand(name, partial(from_file, name), files[name].parent == BUILT_IN) for name in files),
        backlog,
        status,
        resume,
        revise,
        follow_command,
        approve,
        watch,
        logs,
        *(
            subcommand(tool._replace(then=None), _steered)
            for tool in TOOLS.values()
            if tool.then is steering.go_on
        ),
    ]
