"""The options that a workflow's own inputs give its command."""

from typing import Any

import click

from swarm.workflows.catalog import INPUT_NAME, TAKEN_OPTIONS, option_of

_PREFIX = "input_"


def options_for(inputs: dict[str, Any]) -> list[click.Parameter]:
    """An input with a fault gets none. Reading the file says what is wrong with it."""
    options: list[click.Parameter] = []
    for name, table in inputs.items():
        if not (isinstance(table, dict) and INPUT_NAME.fullmatch(name)) or name in TAKEN_OPTIONS:
            continue
        default, said, option = table.get("default"), str(table.get("help", "")), option_of(name)
        settings: dict[str, Any] = {"multiple": isinstance(default, list)}
        if isinstance(default, bool):
            option, settings = f"{option}/--no-{option[2:]}" if default else option, {"is_flag": True}
        elif isinstance(default, int | float):
            settings, said = {"type": type(default)}, f"{said} Default: {default}."
        elif table.get("command"):
            settings["metavar"] = "CMD"
        options.append(click.Option([option, _PREFIX + name], help=said, default=None, **settings))
    return options


def take_inputs(options: dict[str, Any]) -> dict[str, Any]:
    """Remove them from the command's options, and return those that were given."""
    taken = {key.removeprefix(_PREFIX): options.pop(key) for key in list(options) if key.startswith(_PREFIX)}
    return {name: value for name, value in taken.items() if value not in (None, ())}
