"""The interview, as a conversation."""

import click

from cli import dispatch, output
from cli.hubs.asking import ask_line, on_terminal
from cli.subcommands import example, json_option, refuse_workers, show_result
from hive.errors import Refusal
from hive.session import Session
from hive.tool import TOOLS, Result
from swarm.tools import ideation_answer, ideation_begin, ideation_draft, ideation_question


def _interview(session: Session, progress: Result, as_json: bool) -> None:
    name = progress["name"]
    output.say("Write one point a line. An empty line ends your answer.", err=True)
    while progress["question"]:
        output.say(f"\n{progress['number']}/{progress['of']}  {progress['question']}", err=True)
        items: list[str] = []
        try:
            items.extend(iter(lambda: ask_line("  - "), ""))
        except (EOFError, KeyboardInterrupt) as stop:
            # The end of a file ends the answer in it, but Ctrl-C or Ctrl-D ends the interview.
            if on_terminal() or not items or isinstance(stop, KeyboardInterrupt):
                step = f"Go on with `swarm ideation resume {name}`."
                raise Refusal(
                    "not_ready", f"The interview stopped. Earlier answers are saved. {step}"
                ) from None
        try:
            progress = ideation_answer(session, name, items)
        except Refusal as refusal:
            if not on_terminal():
                raise
            output.say(refusal.message, err=True)
    output.say("\nPlanning...", err=True)
    show_result(TOOLS["ideation_draft"], ideation_draft(session, name), as_json)


@click.command(epilog=example('swarm ideation plan "Export reports as CSV"'), params=[json_option()])
@click.argument("idea", nargs=-1, required=True)
def plan(idea: tuple[str, ...], as_json: bool) -> None:
    """Answer five questions about an idea, and get a validated plan with your acceptance criteria.

    The plan is written to .swarm/plans. Nothing runs.
    """
    refuse_workers("ideation plan")
    with dispatch.session_here() as session:
        _interview(session, ideation_begin(session, " ".join(idea)), as_json)


@click.command(epilog=example("swarm ideation resume"), params=[json_option()])
@click.argument("name", required=False)
def resume(name: str | None, as_json: bool) -> None:
    """Go on with an interview that stopped, by default the latest."""
    refuse_workers("ideation resume")
    with dispatch.session_here() as session:
        _interview(session, ideation_question(session, name), as_json)


def commands() -> list[click.Command]:
    return [plan, resume]
