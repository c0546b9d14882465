"""The `swarm hive` commands that are not tools."""

import click

commands: list[click.Command] = []
