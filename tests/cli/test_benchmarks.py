"""`make bench` must keep covering every tool."""

from benchmarks.surfaces.scenarios import SCENARIOS
from cli.registry import PACKAGES, tools_in


def test_every_tool_has_a_benchmark_scenario():
    assert {tool.name for tool in tools_in(*PACKAGES)} == SCENARIOS.keys()
