"""Each ideation method as a command, which holds its interview as a conversation."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from cli import dispatch, output
from cli.commands.workflow_options import options_for, take_inputs
from cli.foreground import last_event, run_here, stop_on_signals
from cli.hubs.asking import ask_line, on_terminal
from cli.signals import restoring_signal_handlers
from cli.subcommands import LazyCommand, example, json_option, refuse_workers, show_result
from cli.views.project import question_of
from hive.config import read_toml
from hive.errors import Refusal
from hive.session import Session
from hive.tool import TOOLS
from swarm.model.events import AttemptStarted, Event, RunMoved, TaskMoved
from swarm.project import ideas
from swarm.project.method_runs import method_files
from swarm.records.record import Record
from swarm.tools import ideation_draft


def _work(session: Session, record: Record) -> None:
    questions = {task.id for task in record.tasks.values() if task.kind == "question"}

    def is_shown(event: Event) -> bool:
        """The interview itself shows the questions and the ending."""
        if isinstance(event, AttemptStarted):
            return event.task not in questions
        return not isinstance(event, RunMoved | TaskMoved)

    with restoring_signal_handlers():  # Ctrl-C must work again at the next question
        run_here(session, record, stop_on_signals(), last_event(record), is_shown)


def _read_answer(name: str) -> list[str]:
    items: list[str] = []
    try:
        items.extend(iter(lambda: ask_line("  - "), ""))
    except (EOFError, KeyboardInterrupt) as stop:
        # The end of a file ends the answer in it, but Ctrl-C or Ctrl-D ends the interview.
        if on_terminal() or not items or isinstance(stop, KeyboardInterrupt):
            step = f"Go on with `swarm ideation resume {name}`, or `swarm ideation answer {name} POINT...`."
            raise Refusal("not_ready", f"The interview stopped. Earlier answers are saved. {step}") from None
    return items


def _interview(session: Session, idea: ideas.Idea, as_json: bool) -> None:
    hint = "Write one point a line. An empty line ends your answer.\n"
    while (progress := ideas.progress(session, idea, partial(_work, session)))["question"]:
        output.say(f"{hint}\n{question_of(progress)}", err=True)
        hint, items = "", _read_answer(idea.name)
        try:
            ideas.take_answer(session, idea, items)
        except Refusal as refusal:
            if not on_terminal():
                raise
            output.say(refusal.message, err=True)
    output.say("" if idea.run else "\nPlanning...", err=True)
    show_result(TOOLS["ideation_draft"], ideation_draft(session, idea.name), as_json)


@click.command(epilog=example('swarm ideation plan "Export reports as CSV"'), params=[json_option()])
@click.argument("idea", nargs=-1, required=True)
def plan(idea: tuple[str, ...], as_json: bool) -> None:
    """Answer five questions about an idea, and get a validated plan with your acceptance criteria.

    The plan is written to .swarm/plans. Nothing runs.
    """
    refuse_workers("ideation plan")
    with dispatch.session_here() as session:
        _interview(session, ideas.begin(session, " ".join(idea)), as_json)


def _method_command(name: str, path: Path) -> click.Command:
    data, shown = read_toml(path), example(f'swarm ideation {name} "Export reports as CSV"')
    params = [*options_for(data.get("inputs", {})), json_option()]

    @click.command(name, help=data["summary"], epilog=shown, params=params)
    @click.argument("idea", nargs=-1, required=True)
    @click.option("--agent", metavar="NAME[:MODEL]", help="Use this agent for every role.")
    @click.option("--budget", type=float, metavar="USD", help="For the whole method.")
    @click.option("--fresh", is_flag=True, help="Ask again, even if an answer is in the cache.")
    def start(idea: tuple[str, ...], as_json: bool, **options: Any) -> None:
        refuse_workers(f"ideation {name}")
        inputs = take_inputs(options)
        with dispatch.session_here() as session:
            _interview(session, ideas.begin(session, " ".join(idea), name, inputs=inputs, **options), as_json)

    return start


@click.command(epilog=example("swarm ideation resume"), params=[json_option()])
@click.argument("name", required=False)
def resume(name: str | None, as_json: bool) -> None:
    """Go on with a method that stopped, however it stopped. By default, the latest."""
    refuse_workers("ideation resume")
    with dispatch.session_here() as session:
        _interview(session, ideas.find_idea(session.store.repo, name, *ideas.UNFINISHED), as_json)


def commands() -> list[click.Command | LazyCommand]:
    files = method_files().items()
    return [plan, resume, *(LazyCommand(name, partial(_method_command, name, path)) for name, path in files)]
