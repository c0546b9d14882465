"""The shortcut around pydantic must never change what a tool is given."""

import pytest

from cli import arguments
from cli.registry import PACKAGES, find_tool, tools_in
from cli.signature import parameters_of
from hive.errors import Refusal

VALUES = [True, 0, 7, 10**30, 1.5, "", "7", "Open", "é", "\ud800", [], ["a"], [1], [["a"]], ["\ud800"], {}]


def outcomes():
    for tool in tools_in(*PACKAGES):
        parameters = parameters_of(tool)
        required = {p.name: {int: 1, bool: True}.get(p.type, "a") for p in parameters if p.required}
        names = [p.name for p in parameters] + ["unknown"]
        for given in [{}, *(required | {name: value} for name in names for value in VALUES)]:
            try:
                yield repr(arguments.checked(tool, given))
            except Refusal as refusal:
                yield refusal.message


def test_plain_arguments_give_the_same_result_as_validated_ones(monkeypatch):
    quick = list(outcomes())
    monkeypatch.setattr(arguments, "_is_exact", lambda *_: False)
    assert quick == list(outcomes())


def test_a_flood_of_values_is_refused_before_any_is_checked():
    with pytest.raises(Refusal, match="over 100,000 values"):
        arguments.checked(
            find_tool("hive_create_epic", "all"), {"subtasks": [{"files": [{}] * arguments.MAX_VALUES}]}
        )
