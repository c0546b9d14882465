"""What each hub offers. The command line, the shell and the agent clients' commands all read this."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from hive.tool import Result


class MenuEntry(NamedTuple):
    help: str
    then: str | Callable[[Result], str] = ""  # the command to suggest afterwards
    asks: str = ""  # the question for an argument that it cannot do without
    means: str = ""  # the command, if it lives outside the hub


class Hub(NamedTuple):
    help: str
    entries: dict[str, MenuEntry]


def _run_plan(result: Result) -> str:
    return f"orchestrate swarm --plan {shlex.quote(result['file'])}"


def _after_status(result: Result) -> str:
    is_ready = result["worker_instructions"] not in ("missing", "outdated")
    return "ideation plan" if is_ready else "init-project provision"


def pattern_entry(help: str) -> MenuEntry:
    return MenuEntry(help, asks="What is the task?")


HUBS = {
    "init-project": Hub(
        "Get this project ready for a swarm.",
        {
            "setup": MenuEntry(
                "Add Hiveswarm to an agent client",
                "init-project detect",
                "Which of opencode, claude, codex and git?",
                "setup",
            ),
            "detect": MenuEntry("Find the languages, tests and linters", "init-project provision"),
            "provision": MenuEntry(
                "Write workers' instructions from what was detected", "init-project doctor"
            ),
            "refresh": MenuEntry("Update the instructions and the clients' files", "init-project status"),
            "doctor": MenuEntry(
                "Check the state and the clients, and repair", "ideation plan", means="doctor"
            ),
            "status": MenuEntry("Show what is set up", _after_status),
        },
    ),
    "ideation": Hub(
        "Turn an idea into a validated plan.",
        {
            "plan": MenuEntry("Answer five questions, and get a plan", _run_plan, "What is the idea?"),
            "decomposition": MenuEntry("Split a task, with no interview", _run_plan, "What is the task?"),
            "hive": MenuEntry(
                "File a plan in the hive as an epic",
                lambda result: f"orchestrate hive --epic {result['epic_id']}",
            ),
            "resume": MenuEntry("Go on with an interview", _run_plan),
            "status": MenuEntry(
                "List ideas and plans",
                lambda result: next((each["next"] for each in result["ideas"]), "ideation plan"),
            ),
        },
    ),
    "orchestrate": Hub(
        "Split a task, work on it in parallel, and merge what passes.",
        {
            "swarm": pattern_entry("Plan, build in parallel, review"),
            "team": pattern_entry("Named workers share a list that can grow"),
            "hive": pattern_entry("Plan, wait for your approval, run in batches"),
            "ralph": pattern_entry("Repeat until the gates pass"),
            "ultrawork": pattern_entry("The widest parallelism"),
            "autopilot": pattern_entry("From an idea to a verified branch"),
            "tdd": pattern_entry("A test that is seen to fail comes first"),
            "pipeline": pattern_entry("Stages and gates in order"),
            "resume": MenuEntry("Continue a run that stopped"),
            "status": MenuEntry("Show the latest run"),
        },
    ),
    "harvest-context": Hub(
        "Keep what was learned, and find it again.",
        {
            "session": MenuEntry("Store a run's decisions and lessons", "harvest-context memory"),
            "memory": MenuEntry("List what is remembered", "harvest-context search", means="memory list"),
            "search": MenuEntry("Search the memory", "harvest-context memory", "For what?", "memory find"),
            "prune": MenuEntry(
                "Remove memories that have faded", "harvest-context memory", means="memory prune"
            ),
            "export": MenuEntry("Write every memory as JSON Lines", "hive sync"),
        },
    ),
    "project": Hub(
        "Review the project, mend it, and look back on runs.",
        {
            "review": MenuEntry(
                "Run the gates and two reviewers on your change",
                lambda result: "ideation plan" if result["clean"] else "project converge",
            ),
            "converge": MenuEntry(
                "Fix what the review finds, until it finds nothing",
                lambda result: f"orchestrate watch {result['run']}" if result["run"] else "ideation plan",
            ),
            "retrospect": MenuEntry(
                "See where a run's time and money went",
                lambda result: f"harvest-context session {result['run']}",
            ),
            "purge": MenuEntry("Remove finished runs", "init-project status", means="orchestrate purge"),
        },
    ),
}
