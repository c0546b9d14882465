"""The tree of commands. A branch is imported only when it is used."""

from importlib import import_module
from typing import NamedTuple

import click

from cli.registry import tools_in
from cli.subcommands import example, subcommand


class Branch(NamedTuple):
    help: str
    package: str = ""  # whose tools it offers
    module: str = ""  # in cli.commands, with hand-written commands


BRANCHES = {
    "orchestrate": Branch(
        "Split a task, work on it in parallel, and merge what passes.", "swarm", "orchestrate"
    ),
    "decompose": Branch("Print the prompt with which a model plans a task.", "swarm"),
    "validate": Branch("Check a plan and list every fault.", "swarm"),
    "work": Branch("Do a subtask outside the runner: prompt, progress, review, completion.", "swarm"),
    "hive": Branch("Track epics and tasks in git.", "hive", "hive"),
    "mail": Branch("Send messages and reserve files.", "mail"),
    "learn": Branch("Record outcomes and see what worked.", "learning"),
    "memory": Branch("Store and find decisions, gotchas and root causes.", "learning"),
    "models": Branch("Show or change which agent and model do which work.", "swarm"),
    "skills": Branch("List the skills that a subtask can name.", "swarm"),
    "setup": Branch("Add Hiveswarm to an agent client.", module="setup"),
    "doctor": Branch("Check this project's state, and repair it.", module="doctor"),
    "mcp": Branch("Serve the tools to an agent over MCP.", module="mcp"),
    "call": Branch("Call a tool with JSON and get JSON.", module="call"),
    "hook": Branch("Answer an agent client's hook.", module="hook"),
}


class BranchGroup(click.Group):
    """A package's tools under one word, and the `commands` of the branch's own module."""

    def __init__(self, name: str, branch: Branch) -> None:
        super().__init__(name, help=branch.help, epilog=example(f"swarm {name} COMMAND --help"))
        words = ((tool.command.partition(" "), tool) for tool in tools_in(branch.package))
        self.tools = {last: tool for (first, _, last), tool in words if first == name}
        self.module = branch.module

    def _written(self) -> dict[str, click.Command]:
        commands = import_module(f"cli.commands.{self.module}").commands() if self.module else []
        return {command.name: command for command in commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._written(), *sorted(self.tools)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.tools:
            return subcommand(self.tools[cmd_name])
        return self._written().get(cmd_name) or _unknown(self, ctx, cmd_name)


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(BRANCHES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        branch = BRANCHES.get(cmd_name)
        if branch is None:
            return _unknown(self, ctx, cmd_name)
        if not branch.package:
            command: click.Command = import_module(f"cli.commands.{branch.module}").command
            return command
        group = BranchGroup(cmd_name, branch)
        return subcommand(group.tools[""]) if "" in group.tools else group

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, branch.help) for name, branch in BRANCHES.items()])


def _unknown(group: click.Group, context: click.Context, name: str) -> click.Command | None:
    from hive.errors import did_you_mean

    if context.resilient_parsing:
        return None
    raise click.UsageError(
        f"No such command {name!r}.{did_you_mean(name, group.list_commands(context))}", context
    )


@click.group(
    "swarm",
    cls=Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=example('swarm orchestrate swarm "Add OAuth login" --land'),
)
@click.version_option(package_name="hiveswarm")
def root() -> None:
    """Coordinate a swarm of coding agents in this git repository."""
