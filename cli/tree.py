"""The tree of commands. A branch is imported only when it is used."""

from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, cast

import click

from cli.hubs.table import HUBS
from cli.registry import tools_in
from cli.subcommands import LazyCommand, example, subcommand
from hive.tool import Tool


class CommandGroup(NamedTuple):
    help: str
    package: str = ""  # whose tools it offers
    module: str = ""  # in cli.commands, with hand-written commands


SECTIONS = {
    "Start here": {
        "orchestrate": CommandGroup(HUBS["orchestrate"].help, "swarm", "orchestrate"),
        "ui": CommandGroup("Watch, review and steer in your browser.", module="ui"),
        "hive": CommandGroup("Track epics and tasks in git.", "hive", "hive"),
        "setup": CommandGroup("Add Hiveswarm to an agent client.", module="setup"),
        "shell": CommandGroup("Open the shell. `swarm` alone does too.", module="shell"),
    },
    "Plan and keep up a project": {
        "ideation": CommandGroup(HUBS["ideation"].help, "swarm", "ideation"),
        "project": CommandGroup(HUBS["project"].help, "swarm", "project"),
        "harvest-context": CommandGroup(HUBS["harvest-context"].help, "swarm", "harvest"),
        "init-project": CommandGroup(HUBS["init-project"].help, "swarm", "init_project"),
        "menu": CommandGroup("List or search the entries of all five hubs.", module="menu"),
    },
    "Look back": {
        "report": CommandGroup(
            "Show a run, or the whole project, as a page or as Markdown.", module="report"
        ),
        "learn": CommandGroup("Record outcomes and see what worked.", "learning"),
        "memory": CommandGroup("Store and find decisions, gotchas and root causes.", "learning"),
    },
    "Configure": {
        "models": CommandGroup("Show or change which agent and model do which work.", module="models"),
        "skills": CommandGroup("List the skills that a subtask can name.", "swarm"),
        "doctor": CommandGroup("Check this project's state, and repair it.", module="doctor"),
        "completion": CommandGroup("Print the completion script for bash, zsh or fish.", module="completion"),
    },
    "For agents and scripts": {
        "decompose": CommandGroup("Print the prompt with which a model plans a task.", "swarm"),
        "validate": CommandGroup("Check a plan and list every fault.", "swarm"),
        "work": CommandGroup(
            "Do a subtask outside the runner: prompt, progress, review, completion.", "swarm"
        ),
        "mail": CommandGroup("Send messages and reserve files.", "mail"),
        "mcp": CommandGroup("Serve the tools to an agent over MCP.", module="mcp"),
        "token": CommandGroup("Make, list and revoke the tokens of agents that call over HTTP.", "swarm"),
        "call": CommandGroup("Call a tool with JSON and get JSON.", module="call"),
        "hook": CommandGroup("Answer an agent client's hook.", module="hook"),
    },
}
BRANCHES = {name: branch for section in SECTIONS.values() for name, branch in section.items()}


class BranchGroup(click.Group):
    """A package's tools under one word, and the `commands` of the branch's own module."""

    def __init__(self, name: str, branch: CommandGroup) -> None:
        super().__init__(name, help=branch.help, epilog=example(f"swarm {name} COMMAND --help"))
        self.package, self.module = branch.package, branch.module

    @cached_property
    def tools(self) -> dict[str, Tool]:
        words = ((tool.command.partition(" "), tool) for tool in tools_in(self.package))
        # The branch's module offers a tool with a `then`, so as to do that part in the foreground.
        return {last: tool for (first, _, last), tool in words if first == self.name and not tool.then}

    @cached_property
    def _written(self) -> dict[str, click.Command | LazyCommand]:
        commands = import_module(f"cli.commands.{self.module}").commands() if self.module else []
        return {command.name: command for command in commands}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self._written, *sorted(self.tools)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = self._written.get(cmd_name)
        may_be_a_tool = command is None or (isinstance(command, LazyCommand) and not command.is_built_in)
        if may_be_a_tool and cmd_name in self.tools:  # looking imports all of the package's tools
            command = subcommand(self.tools[cmd_name])
        if isinstance(command, LazyCommand):
            command = self._written[cmd_name] = command.make()
        return _completing(ctx, self.name, command) if command else _unknown(self, ctx, cmd_name)


class HubGroup(BranchGroup):
    """A branch with a menu. Some of its entries are other branches' commands."""

    def __init__(self, name: str, branch: CommandGroup) -> None:
        super().__init__(name, branch)
        self.hub = name
        self.entries = HUBS[name].entries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*self.entries, *super().list_commands(ctx)]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (entry := self.entries.get(cmd_name)) is None:
            return super().get_command(ctx, cmd_name)
        command: Any = root if entry.means else super()
        for word in (entry.means.partition(" --")[0] or cmd_name).split():
            command = command.get_command(ctx, word)
        command.short_help = f"{entry.help}."
        return cast(click.Command, command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        means = self.entries[name].means if name in self.entries else ""
        return name, command, [*(word for word in means.split() if word.startswith("--")), *rest]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from cli.hubs.menus import menu

        groups: dict[str, dict[str, str]] = {}
        for item in (items := menu(self.hub)):
            groups.setdefault(item.group, {})[item.name] = f"{item.help}."
        for name in sorted(set(self.list_commands(ctx)).difference(item.name for item in items)):
            if (command := self.get_command(ctx, name)) and not command.hidden:
                groups.setdefault("More commands", {})[name] = command.get_short_help_str(80)
        width = max(len(name) for rows in groups.values() for name in rows)
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), help) for name, help in rows.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if len(args) < 2 and not ctx.resilient_parsing:
            from cli.hubs.flow import filled_in

            args = filled_in(self.hub, self, ctx, args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        from cli.hubs.flow import finish

        try:
            super().invoke(ctx)
        except SystemExit as exit:
            if exit.code:
                raise
        finish(self.hub, ctx)


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(BRANCHES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        branch = BRANCHES.get(cmd_name)
        if branch is None:
            return _unknown(self, ctx, cmd_name)
        if not branch.package:
            command: click.Command = import_module(f"cli.commands.{branch.module}").command
            return _completing(ctx, cmd_name, command)
        group = (HubGroup if cmd_name in HUBS else BranchGroup)(cmd_name, branch)
        return group.get_command(ctx, "") if not branch.module and "" in group.tools else group

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, BRANCHES))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), branch.help) for name, branch in section.items()])


def _completing(context: click.Context, branch: str | None, command: click.Command) -> click.Command:
    if context.resilient_parsing:
        from cli.value_choices import offer_values

        offer_values(str(branch), command)
    return command


def _unknown(group: click.Group, context: click.Context, name: str) -> click.Command | None:
    from hive.errors import did_you_mean

    if context.resilient_parsing:
        return None
    if group.name == "orchestrate":
        from swarm.workflows.catalog import no_such_workflow

        raise click.UsageError(no_such_workflow(name, group.list_commands(context)), context)
    if (group.name, name) == ("ideation", "pwf"):
        raise click.UsageError("Here 'pwf' is `swarm ideation plan`. See docs/migrating.md.", context)
    raise click.UsageError(
        f"No such command {name!r}.{did_you_mean(name, group.list_commands(context))}", context
    )


@click.group(
    "swarm",
    cls=Root,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=example('swarm orchestrate swarm "Add OAuth login" --land'),
)
@click.version_option(package_name="hiveswarm")
@click.pass_context
def root(context: click.Context) -> None:
    """Coordinate a swarm of coding agents in this git repository."""
    if context.invoked_subcommand is None:
        context.invoke(import_module("cli.commands.shell").command)
