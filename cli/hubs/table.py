"""What each hub offers, in groups by what a person wants, with the common entries first.

`cli.hubs.catalogue` adds the workflows that are found in files. Every menu is made from the two.
"""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from hive.tool import Result


class MenuEntry(NamedTuple):
    help: str
    then: str | Callable[[Result], str] = ""  # the command to suggest afterwards
    asks: str = ""  # the question for an argument that it cannot do without
    means: str = ""  # the command, with any fixed options, if it has another name or lives outside the hub
    succeeded: str = ""  # the key of its result that must be true, or else the command exits with 1


class Hub(NamedTuple):
    help: str
    groups: dict[str, dict[str, MenuEntry]]

    @property
    def entries(self) -> dict[str, MenuEntry]:
        return {name: entry for group in self.groups.values() for name, entry in group.items()}


def _run_plan(result: Result) -> str:
    return f"orchestrate swarm --plan {shlex.quote(result['file'])}"


def _after_status(result: Result) -> str:
    is_ready = result["worker_instructions"] not in ("missing", "outdated")
    return "ideation plan" if is_ready else "init-project provision"


def pattern_entry(help: str) -> MenuEntry:
    return MenuEntry(help, asks="What is the task?")


_INIT_PROJECT = {
    "Set up": {
        "setup": MenuEntry(
            "Add Hiveswarm to an agent client",
            "init-project detect",
            "Which of opencode, claude, codex and git?",
            "setup",
        ),
        "detect": MenuEntry("Find the languages, tests and linters", "init-project provision"),
        "provision": MenuEntry("Write workers' instructions from what was detected", "init-project verify"),
        "verify": MenuEntry("Prove that the checks run in a workspace", "ideation plan", succeeded="ready"),
    },
    "Check and repair": {
        "status": MenuEntry("Show what is set up", _after_status),
        "refresh": MenuEntry("Update the instructions and the clients' files", "init-project status"),
        "doctor": MenuEntry("Check the state and the clients, and repair", "ideation plan", means="doctor"),
        "reset": MenuEntry("Undo the set-up, and keep all work"),
    },
}

_IDEATION = {
    "Get a plan": {
        "plan": MenuEntry("Answer five questions, and get a plan", _run_plan, "What is the idea?"),
        "decomposition": MenuEntry("Split a task, with no interview", _run_plan, "What is the task?"),
    },
    "Go on": {
        "resume": MenuEntry("Go on with an interview", _run_plan),
        "status": MenuEntry(
            "List ideas and plans",
            lambda result: next((each["next"] for each in result["ideas"]), "ideation plan"),
        ),
        "hive": MenuEntry(
            "File a plan in the hive as an epic",
            lambda result: f"orchestrate hive --epic {result['epic_id']}",
        ),
    },
}

_ORCHESTRATE = {
    "Build something": {
        "swarm": pattern_entry("Plan, build in parallel, review"),
        "team": pattern_entry("Named workers share a list that can grow"),
        "hive": pattern_entry("Plan, wait for your approval, run in batches"),
        "ralph": pattern_entry("Repeat until the gates pass"),
        "ultrawork": pattern_entry("The widest parallelism"),
        "autopilot": pattern_entry("From an idea to a verified branch"),
    },
    "Build with more care": {
        "tdd": pattern_entry("A test that is seen to fail comes first"),
        "pipeline": pattern_entry("Stages and gates in order"),
    },
    "Go on with a run": {
        "status": MenuEntry("Show the latest run"),
        "resume": MenuEntry("Continue a run that stopped"),
        "revise": MenuEntry("Ask for changes to a finished run", asks="What should change?"),
    },
}

_HARVEST_CONTEXT = {
    "Remember": {
        "session": MenuEntry("Store a run's decisions and lessons", "harvest-context memory"),
        "consume": MenuEntry(
            "Store a document, or a folder of them",
            "harvest-context search",
            "Which file or folder?",
        ),
    },
    "Look up": {
        "search": MenuEntry("Search the memory", "harvest-context memory", "For what?", "memory find"),
        "memory": MenuEntry("List what is remembered", "harvest-context search", means="memory list"),
        "diff": MenuEntry("Show what was remembered and forgotten lately"),
        "journal": MenuEntry("Show all that happened in a run, in order"),
    },
    "Tidy the memory": {
        "prune": MenuEntry("Remove memories that have faded", "harvest-context memory", means="memory prune"),
        "export": MenuEntry("Write every memory as JSON Lines", "hive sync"),
    },
}

_PROJECT = {
    "Find and fix faults": {
        "review": MenuEntry(
            "Run the gates and two reviewers on your change",
            lambda result: "ideation plan" if result["clean"] else "project converge",
        ),
        "converge": MenuEntry(
            "Fix what the review finds, until it finds nothing",
            lambda result: f"orchestrate watch {result['run']}" if result["run"] else "ideation plan",
        ),
    },
    "Ship": {
        "pr": MenuEntry("Push a run's result and open a pull request", means="orchestrate land --pr"),
    },
    "See how it is going": {
        "standup": MenuEntry("What was done, what is under way, and what waits for you"),
        "workspace": MenuEntry("Follow a run in tmux, with a pane for each worker"),
        "retrospect": MenuEntry(
            "See where a run's time and money went",
            lambda result: f"harvest-context session {result['run']}",
        ),
    },
    "Tidy up": {
        "archive": MenuEntry("Put stale branches away, where they can be restored"),
        "purge": MenuEntry("Remove finished runs", "init-project status", means="orchestrate purge"),
    },
}

HUBS = {
    "init-project": Hub("Get this project ready for a swarm.", _INIT_PROJECT),
    "ideation": Hub("Turn an idea into a validated plan.", _IDEATION),
    "orchestrate": Hub("Split a task, work on it in parallel, and merge what passes.", _ORCHESTRATE),
    "harvest-context": Hub("Keep what was learned, and find it again.", _HARVEST_CONTEXT),
    "project": Hub("Review the project, mend it, ship it, and look back on runs.", _PROJECT),
}
