"""A tool as a subcommand."""

import json
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin

import click

from cli import dispatch, output
from cli.invocation import Invocation, current_invocation
from cli.registry import package_of
from cli.signature import AGENT_NAME, Parameter, doc_of, parameters_of
from hive.errors import Refusal
from hive.tool import Result, Tool

_SCALARS: "dict[Any, click.ParamType[Any]]" = {  # quoted, since click 8.3 takes no type parameter
    str: click.STRING,
    int: click.INT,
    float: click.FLOAT,
    Path: click.Path(path_type=Path),
}


class LazyCommand(NamedTuple):
    """A command that comes from a file, which is read only if the command is used."""

    name: str
    make: Callable[[], click.Command]
    is_built_in: bool = False  # any other file may have the name of a tool, which then comes first


def _note_json(context: click.Context, _: click.Parameter, wanted: bool) -> bool:
    context.find_root().ensure_object(Invocation).as_json = wanted  # so that a refusal is JSON too
    return wanted


def json_option() -> click.Option:
    return click.Option(["--json", "as_json"], is_flag=True, callback=_note_json, help="Print JSON.")


def example(lines: str) -> str:
    """An epilog that click leaves unwrapped."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines.splitlines())


def refuse_workers(command: str) -> None:
    if dispatch.is_worker():
        raise Refusal("forbidden", f"A worker cannot run `swarm {command}`. Finish your subtask.")


def show_result(tool: Tool, result: Result, as_json: bool) -> None:
    current_invocation().result = result
    if as_json:
        print(dispatch.to_json(result))
    else:
        views = "project" if tool.function.__module__.startswith("swarm.project.") else package_of(tool)
        output.show(views, tool.name, result)


def subcommand(tool: Tool, show: Callable[[Tool, Result, bool], None] = show_result) -> click.Command:
    doc = doc_of(tool)
    parameters = {parameter.name: parameter for parameter in parameters_of(tool)}
    required = tuple(name for name, parameter in parameters.items() if parameter.required)
    positional = [parameters.pop(name) for name in (required if tool.positional is None else tool.positional)]
    structured = [p.name for p in (*positional, *parameters.values()) if _click_type(p) is None]

    def run(as_json: bool, **values: Any) -> None:
        if tool.audience != "worker":
            refuse_workers(tool.command)
        given = {k: list(v) if isinstance(v, tuple) else v for k, v in values.items() if v not in (None, ())}
        if any(name in given for name in structured):
            from cli.arguments import checked

            given = checked(
                tool, given | {name: _parse(name, values[name]) for name in structured if name in given}
            )
        if tool.several:
            _run_for_each(tool, given, as_json)
        else:
            show(tool, dispatch.call_here(tool, given), as_json)

    if tool.several:
        several = f"{positional[0].help} Give several with spaces or commas between them."
        positional[0] = positional[0]._replace(type=list[str], help=several)
    described = "\n".join(f"{p.name.upper()}: {p.help}" for p in positional if p.help)
    return click.Command(
        tool.command.split()[-1],
        callback=run,
        params=[*map(_argument, positional), *map(_option, parameters.values()), json_option()],
        help="\n\n".join(filter(None, (doc.summary, doc.details, described and f"\b\n{described}"))),
        epilog=example(doc.example),
    )


def _run_for_each(tool: Tool, given: dict[str, Any], as_json: bool) -> None:
    from cli.several import call_for_each

    results = call_for_each(tool, given)
    if as_json and len(results) > 1:
        results = [{"cells": results}]
    for result in results:
        show_result(tool, result, as_json)


def _is_list(parameter: Parameter) -> bool:
    return get_origin(parameter.type) is list and _click_type(parameter) is not None


def _click_type(parameter: Parameter) -> "click.ParamType[Any] | None":
    """None for a structure, which the command line takes as JSON."""
    item = get_args(parameter.type)[0] if get_origin(parameter.type) is list else parameter.type
    if isinstance(item, UnionType) and str in get_args(item):  # text or a list: take the text
        return click.STRING
    if get_origin(item) is Literal:
        return click.Choice(get_args(item), case_sensitive=False)
    return click.BOOL if item is bool else _SCALARS.get(item)


def _argument(parameter: Parameter) -> click.Argument:
    count = -1 if _is_list(parameter) else 1
    return click.Argument(
        [parameter.name], type=_click_type(parameter), nargs=count, required=parameter.required
    )


def _option(parameter: Parameter) -> click.Option:
    flag = parameter.name.replace("_", "-")
    if parameter.type is bool:
        flags = f"--{flag}" if parameter.default is False else f"--{flag}/--no-{flag}"
        if parameter.required:
            return click.Option([flags], is_flag=True, required=True, help=parameter.help)
        return click.Option([flags], is_flag=True, default=parameter.default, help=parameter.help)
    kind = _click_type(parameter)
    default = "" if parameter.default in (None, "") else f" Default: {parameter.default}."
    return click.Option(
        [*(["--as"] if parameter.name == AGENT_NAME else []), f"--{flag}", parameter.name],
        type=kind,
        metavar=None if kind else "JSON",
        multiple=_is_list(parameter),
        required=parameter.required,
        help=parameter.help + (" Repeatable." if _is_list(parameter) else default),
    )


def _parse(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid", f"{name} is not valid JSON: {error}. See --help for an example.") from None
