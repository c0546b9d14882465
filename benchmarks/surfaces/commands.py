"""For each command that is not a tool, a function that prepares one call and gives its words."""

import json

from benchmarks.hive import title
from benchmarks.surfaces.scenarios import idea, unique


def redacting(p):
    secret = unique()
    p.new_cell(description=secret)
    return ["hive", "redact", secret]


def approving(p):
    return ["orchestrate", "approve", p.proposed_run()]


def backlog(p):
    label = unique()
    p.new_cell(labels=[label])
    return ["orchestrate", "backlog", "--label", label]


# Workflows share one command's code, as do ideation methods and the four kinds of definition. One of each
# is timed, since the rest differ only in what they ask of models.
COMMANDS = {
    "--help": lambda p: ["--help"],
    "orchestrate --help": lambda p: ["orchestrate", "--help"],
    "menu": lambda p: ["menu", "stale", "branch"],
    "shell": lambda p: ["shell"],
    "call hive_ready": lambda p: ["call", "hive_ready", '{"limit": 20}'],
    "call hive_create": lambda p: ["call", "hive_create", json.dumps({"title": title()})],
    "mcp": lambda p: ["mcp"],
    "hook": lambda p: ["hook", "pre-commit"],
    "completion": lambda p: ["completion", "bash"],
    "models": lambda p: ["models"],
    "setup": lambda p: ["setup", "claude", "--dry-run"],
    "orchestrate swarm": lambda p: ["orchestrate", "swarm", "Write notes"],
    "orchestrate approve": approving,
    "orchestrate resume": lambda p: ["orchestrate", "resume", p.new_run(p.short_plan())],
    "orchestrate revise": lambda p: ["orchestrate", "revise", p.finish_run(), "Write more notes"],
    "orchestrate backlog": backlog,
    "orchestrate status": lambda p: ["orchestrate", "status", p.stopped_run],
    "orchestrate watch": lambda p: ["orchestrate", "watch", p.completed_run],
    "orchestrate logs": lambda p: ["orchestrate", "logs", p.first_subtask(p.completed_run)],
    "ideation plan": lambda p: ["ideation", "plan", unique()],
    "ideation resume": lambda p: ["ideation", "resume", idea(p, 5)["name"]],
    "ideation brainstorm": lambda p: ["ideation", "brainstorm", unique()],
    "project audit": lambda p: ["project", "audit", unique()],
    "harvest-context rule": lambda p: ["harvest-context", "rule", unique(), "--client=claude", "--dry-run"],
    "harvest-context export": lambda p: ["harvest-context", "export"],
    "init-project refresh": lambda p: ["init-project", "refresh"],
    "init-project reset": lambda p: ["init-project", "reset", "--dry-run"],
    "report": lambda p: ["report"],
    "report --html": lambda p: ["report", "--html", str(p.root.with_suffix(".html"))],
    "hive export": lambda p: ["hive", "export"],
    "doctor": lambda p: ["doctor"],
    "hive redact": redacting,
}
INPUT = {"ideation plan": "A point\n\n" * 5}
LEFT_OUT = {
    "ui": "The pages' rows time it.",
    "orchestrate follow": "It waits for GitHub.",
    "project workspace": "It needs a terminal, and lasts as long as a run.",
}
