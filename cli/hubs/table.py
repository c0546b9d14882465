"""What each hub offers, in groups by what a person wants, with the common entries first.

`cli.hubs.menus` adds the workflows that are found in files. Every menu is made from the two.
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
    needs: str = ""  # an option to ask for too
    succeeded: str = ""  # the key of its result that must be true, or else the command exits with 1


class Hub(NamedTuple):
    help: str
    groups: dict[str, dict[str, MenuEntry]]

    @property
    def entries(self) -> dict[str, MenuEntry]:
        return {name: entry for group in self.groups.values() for name, entry in group.items()}


def _after_idea(result: Result) -> str:
    if "epic_id" in result:
        return f"orchestrate hive --epic {result['epic_id']}"
    if "file" in result:
        return f"orchestrate swarm --plan {shlex.quote(result['file'])}"
    return "" if "rules" in result else f"ideation decomposition {result['name']}"


def _after_scan(result: Result) -> str:
    return "orchestrate backlog --label scan" if result["confirmed"] else ""


def _after_status(result: Result) -> str:
    is_ready = result["worker_instructions"] not in ("missing", "outdated")
    return "ideation plan" if is_ready else "init-project provision"


def pattern_entry(help: str, asks: str = "What is the task?") -> MenuEntry:
    return MenuEntry(help, asks=asks)


def method_entry(help: str, asks: str = "What is the idea?") -> MenuEntry:
    return MenuEntry(help, _after_idea, asks)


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
    "Write guides for agents": {
        "docs": MenuEntry("An AGENTS.md for each main folder", means="harvest-context codebase"),
        "map-codebase": MenuEntry("The same as docs", means="harvest-context codebase"),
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
        "plan": method_entry("Answer five questions, and get a plan"),
        "deep": method_entry("Be interviewed until little is ambiguous"),
        "decomposition": method_entry("Split a task, with no interview", "What is the task?"),
        "ralplan": method_entry("A planner, an architect and a critic, until they agree"),
    },
    "Go on": {
        "resume": MenuEntry("Go on with a method that stopped", _after_idea),
        "status": MenuEntry(
            "List ideas and plans",
            lambda result: next((each["next"] for each in result["ideas"]), "ideation plan"),
        ),
        "hive": MenuEntry("File a plan in the hive as an epic", _after_idea),
    },
    "Explore and decide": {
        "brainstorm": method_entry("Many ideas from four agents, then a short list", "About what?"),
        "refine": method_entry("Sharpen a rough idea into one page"),
        "research": method_entry("Save a cited answer about the code", "What is the question?"),
        "adversarial-debate": method_entry("For and against, then a ruling", "What is the proposal?"),
        "constitution": method_entry("Agree on rules that every later prompt carries", "Rules about what?"),
    },
    "Understand the users": {
        "jtbd": method_entry("Jobs to be done: what people want, and where they are worst served"),
        "double-diamond": method_entry("Choose the right problem, then its solution"),
        "story-mapping": method_entry("Slice a user's journey into releases"),
        "impact-mapping": method_entry("From a measurable goal to what to build"),
        "lean-canvas": method_entry("A product on one page, with its riskiest assumptions"),
    },
    "Design the system": {
        "top-down": method_entry("From its use, down through fixed interfaces"),
        "bottom-up": method_entry("Up from the pieces that the code already has"),
        "graph": method_entry("Map the parts and their dependencies, as an epic"),
        "spiral": method_entry("The riskiest work first"),
        "cleanroom": method_entry("A specification whose claims become checks"),
        "rpikit": method_entry("Research, plan, and try a prototype"),
        "ddd": method_entry("Domain-driven design: words, contexts and invariants"),
        "event-storming": method_entry("A process as a timeline of events"),
    },
}

_EVOLUTIONARY = MenuEntry(
    "Candidates compete for the best score", asks="What should improve?", needs="--score"
)

_ORCHESTRATE = {
    "Build something": {
        "auto": pattern_entry("Pick the workflow for me"),
        "swarm": pattern_entry("Plan, build in parallel, review"),
        "ralph": pattern_entry("Repeat until the gates pass"),
        "ultrawork": pattern_entry("The widest parallelism"),
        "autopilot": pattern_entry("From an idea to a verified branch"),
        "hive": pattern_entry("Plan, wait for your approval, run in batches"),
    },
    "Go on with a run": {
        "status": MenuEntry("Show the latest run"),
        "resume": MenuEntry("Continue a run that stopped"),
        "revise": MenuEntry("Ask for changes to a finished run", asks="What should change?"),
        "follow": MenuEntry("Turn a pull request's failed checks and comments into revisions"),
    },
    "Fix something": {
        "debug": pattern_entry("Reproduce a bug with a test, then fix it", "What goes wrong?"),
        "harden": pattern_entry("Find unhandled errors and edge cases, and fix them", "Which code?"),
    },
    "Ask and decide": {
        "research": pattern_entry("Answer a question, with checked citations", "What is the question?"),
        "consensus": pattern_entry("Independent proposals, then a vote", "What is to be decided?"),
    },
    "Try several ways": {
        "best-of": pattern_entry("Several agents try the task, and the best one wins"),
        "evolutionary": _EVOLUTIONARY,
        "iterate": pattern_entry("Improve against a rubric, and keep the best version"),
        "candidates": MenuEntry("Compare a run's candidates"),
    },
    "Build with more care": {
        "tdd": pattern_entry("A test that is seen to fail comes first"),
        "spec-driven": pattern_entry("One agent writes the tests, and others the code"),
        "brownfield": pattern_entry("Pin today's behaviour, then change it"),
        "pair": pattern_entry("A driver and a navigator take turns"),
        "pipeline": pattern_entry("Stages and gates in order"),
    },
    "Do a lot at once": {
        "backlog": MenuEntry("Work the ready cells, each as a short run"),
        "parallel": pattern_entry("The tasks that you list, with no planner", "Which tasks, each in quotes?"),
        "team": pattern_entry("Named workers share a list that can grow"),
        "metaswarm": pattern_entry("A plan whose parts are swarms"),
    },
    "Learn more": {"workflows": MenuEntry("List the workflows, or show one's steps and cost")},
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
    "Teach your agents": {
        "codebase": MenuEntry("Write an AGENTS.md for each main folder"),
        "skill": MenuEntry("Write a procedure that agents load when they need it", asks="For doing what?"),
        "rule": MenuEntry("Write an instruction that agents always get", asks="What is the rule?"),
        "agent": MenuEntry("Write a subagent with one job", asks="What is its job?"),
        "command": MenuEntry("Write a slash command", asks="What should it do?"),
    },
    "Tidy the memory": {
        "compress": MenuEntry("Merge memories that say the same"),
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
        "scan": MenuEntry("Run the installed scanners, and file what is confirmed", _after_scan),
        "audit": MenuEntry("Have the whole project read for bugs and security faults"),
    },
    "Improve": {
        "tests": MenuEntry("Add missing tests"),
        "optimize": _EVOLUTIONARY._replace(
            help="Make it faster or smaller, by your benchmark", means="orchestrate evolutionary"
        ),
    },
    "Ship": {
        "commit": MenuEntry("Commit your change with a message in the project's convention"),
        "changelog": MenuEntry("Describe recent commits in the changelog"),
        "pr": MenuEntry("Push a run's result and open a pull request", means="orchestrate land --pr"),
        "release": MenuEntry(
            "Prepare a version on a branch, and publish nothing",
            asks="Which version: major, minor, patch or a number?",
            succeeded="ready",
        ),
    },
    "See how it is going": {
        "standup": MenuEntry("What was done, what is under way, and what waits for you"),
        "workspace": MenuEntry("Follow a run in tmux, with a pane for each worker"),
        "ui": MenuEntry("Open the live page in your browser", means="ui"),
        "analyze": MenuEntry("Explain the architecture, and where it is hard to change"),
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
    "ideation": Hub("Turn an idea into a plan, an epic or a document.", _IDEATION),
    "orchestrate": Hub("Split a task, work on it in parallel, and merge what passes.", _ORCHESTRATE),
    "harvest-context": Hub("Keep what was learned, and find it again.", _HARVEST_CONTEXT),
    "project": Hub("Review the project, mend it, ship it, and look back on runs.", _PROJECT),
}
