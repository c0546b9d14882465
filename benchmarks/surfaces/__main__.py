"""python -m benchmarks.surfaces [--sizes SMALL LARGE] [NAME...]

Times are medians, in the small project. "large" is the time in the large project against that. A tool that is
for people has no MCP columns. A command commits its writes to git before it exits; the other two do so later.
A page is timed until its HTML has arrived; benchmarks.ui times the heaviest in a browser.
"""

import argparse
import json
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from functools import partial
from statistics import median

import click

from benchmarks.harness import BARE_PYTHON, SWARM, Client, medians, no_op_client, run, scratch, seconds
from benchmarks.surfaces.commands import COMMANDS, INPUT
from benchmarks.surfaces.pages import PAGES
from benchmarks.surfaces.project import ME, Project, build, describe
from benchmarks.surfaces.scenarios import SCENARIOS
from cli.arguments import checked
from cli.registry import PACKAGES, tools_in
from cli.subcommands import subcommand
from hive.errors import Refusal
from hive.session import Session, open_session

MAX_ROUNDS = 25
ENOUGH_SECONDS = 0.15  # for one tool on one surface, after three rounds
TOO_MANY_SECONDS = 1.5  # after two rounds
BASELINES = {"MCP": "no-op", "command": "python"}
SURFACES = ("library", "MCP", "command", "page")
EVERYTHING = SCENARIOS | COMMANDS | PAGES


def words_of(tool, arguments):
    """The subcommand that passes these arguments."""
    options, positional = [], []
    for parameter in subcommand(tool).params:
        if parameter.name not in arguments:
            continue
        value = arguments[parameter.name]
        values = value if isinstance(value, list) and (parameter.multiple or parameter.nargs < 0) else [value]
        texts = [each if isinstance(each, str) else json.dumps(each) for each in values]
        if isinstance(parameter, click.Argument):
            positional += texts
        elif parameter.is_flag:
            options += parameter.opts[:1] if value else parameter.secondary_opts
        else:
            options += [f"{parameter.opts[0]}={text}" for text in texts]
    return [*tool.command.split(), *options, *positional]


def command(project, words, agent="", stdin=""):
    project.session.store.flush()  # or the command would commit what the scenario wrote
    return partial(run, project.root, SWARM, *words, stdin=stdin, env={"SWARM_AGENT": agent})


def surfaces_of(name, tool, clients):
    """For each surface, a function from a project and what the scenario gave to the call to time."""
    if name in PAGES:
        return {"page": lambda p, address: partial(p.ui.get, address)}
    if name in COMMANDS:
        return {"command": partial(command, stdin=INPUT.get(name, ""))}
    agent = "" if tool.audience == "people" else ME
    surfaces = {
        "library": lambda p, given: partial(
            tool.function, Session(p.session.store, agent or None), **checked(tool, given)
        ),
        "command": lambda p, given: command(p, words_of(tool, given), agent),
    }
    return surfaces | (
        {"MCP": lambda p, given: partial(clients[p].call, tool.name, **given)} if agent else {}
    )


def once(scenario, surface, project):
    made = scenario(project)
    if not isinstance(made, Generator):
        return seconds(surface(project, made))
    with contextmanager(lambda: made)() as arguments:
        return seconds(surface(project, arguments))


def sample(scenario, surface, projects):
    """Median seconds in each project. They take turns, so that a busy machine slows them alike."""
    rounds, start = [], time.perf_counter()
    while len(rounds) < MAX_ROUNDS:
        rounds.append([once(scenario, surface, project) for project in projects])
        spent = time.perf_counter() - start
        if len(rounds) > 1 and spent > (TOO_MANY_SECONDS if len(rounds) == 2 else ENOUGH_SECONDS):
            break
    # Of two rounds, the first may have filled a cache, and either may have met a stall of the machine.
    return [median(times) if len(times) > 2 else min(times) for times in zip(*rounds, strict=True)]


class Sheet:
    """Prints a row for each tool as it comes, and the worst ratios at the end."""

    def __init__(self, baselines):
        self.baselines = baselines
        self.ratios = {}
        self.failed = []
        against = {surface: f"{'/ ' + name:>9}" for surface, name in BASELINES.items()}
        self.headings = {surface: f"{'ms':>11}{against.get(surface, '')}{'large':>9}" for surface in SURFACES}
        print(f"{'':<33}" + "".join(surface.rjust(len(text)) for surface, text in self.headings.items()))
        print(f"{'':<33}" + "".join(self.headings.values()))

    def row(self, name, times):
        line = f"{name:<33}"
        for surface in SURFACES:
            if surface not in times:
                line += " " * len(self.headings[surface])
                continue
            small, large = times[surface]
            ratios = {BASELINES[surface]: small / self.baselines[surface]()} if surface in BASELINES else {}
            ratios["small"] = large / small
            line += f"{small * 1000:>11.2f}" + "".join(f"{ratio:>8.1f}x" for ratio in ratios.values())
            for against, ratio in ratios.items():
                self.ratios.setdefault(f"{surface} against {against}", []).append((ratio, name))
        print(line.rstrip(), flush=True)

    def fail(self, name, error):
        self.failed.append(name)
        print(f"{name:<33}FAILED: {str(error)[-1000:]}", flush=True)

    def finish(self):
        print()
        for measure, found in self.ratios.items():
            worst = ", ".join(f"{name} {ratio:.1f}x" for ratio, name in sorted(found, reverse=True)[:3])
            print(f"{measure}: median {median(ratio for ratio, _ in found):.1f}x; worst {worst}")
        if self.failed:
            sys.exit(f"Failed: {', '.join(self.failed)}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="rows, such as 'hive_*' or '/runs*'")
    parser.add_argument("--sizes", nargs=2, type=int, default=(200, 20_000), help="in cells, 200 or more")
    options = parser.parse_args()
    tools = {tool.name: tool for tool in tools_in(*PACKAGES)}
    if unmatched := tools.keys() ^ SCENARIOS.keys():
        sys.exit(f"Each tool needs one entry in benchmarks/surfaces/scenarios.py: {', '.join(unmatched)}")
    names = [name for name in EVERYTHING if any(fnmatch(name, each) for each in options.names)]
    if not names:
        parser.error("No tool, command or page has that name. `swarm call` lists the tools.")

    with scratch() as folder, ExitStack() as stack:
        clients = {}
        for name, size in zip(("small", "large"), options.sizes, strict=True):
            print(f"{name}: {describe(size)}", flush=True)
            root = build(folder / name, size)
            project = stack.enter_context(Project(stack.enter_context(open_session(root, ME)), size))
            clients[project] = stack.enter_context(Client(root, env={"SWARM_AGENT": ME}))
        no_op = stack.enter_context(no_op_client(folder))
        sheet = Sheet(
            {
                "MCP": lambda: medians({"": lambda: no_op.call("nothing")}, MAX_ROUNDS)[""],
                "command": lambda: medians({"": lambda: run(folder, *BARE_PYTHON)}, 3, warm_up=0)[""],
            }
        )
        for name in names:
            surfaces = surfaces_of(name, tools.get(name), clients).items()
            try:
                times = {key: sample(EVERYTHING[name], each, list(clients)) for key, each in surfaces}
            except (AssertionError, Refusal, RuntimeError) as error:
                sheet.fail(name, error)
            else:
                sheet.row(name, times)
        sheet.finish()


if __name__ == "__main__":
    main()
