"""`make bench` must keep covering every tool, command and page."""

import click

from benchmarks.surfaces.commands import COMMANDS, LEFT_OUT
from benchmarks.surfaces.pages import PAGES
from benchmarks.surfaces.scenarios import SCENARIOS
from cli.registry import PACKAGES, tools_in
from cli.tree import root
from cli.ui.pages.routes import ROUTES


def test_every_tool_has_a_benchmark_scenario():
    assert {tool.name for tool in tools_in(*PACKAGES)} == SCENARIOS.keys()


def code_of_commands(command=root, words=()):
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from code_of_commands(command.get_command(context, name), (*words, name))
    else:
        yield " ".join(words), (command.callback.__module__, command.callback.__qualname__)


def test_the_code_of_every_command_is_timed():
    code = dict(code_of_commands())
    rows = [" ".join(name.split()[:length]) for name in COMMANDS for length in (1, 2)]
    covered = {code.get(name) for name in (*rows, *LEFT_OUT, "hive ready")}  # the last stands for all tools
    assert [name for name in code if code[name] not in covered] == []


def test_every_page_is_timed():
    routes = {route.replace(":path", "") for route in ROUTES} - {"/{rest}"}
    assert routes == {name.partition("?")[0] for name in PAGES}
