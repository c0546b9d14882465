"""Finding tools, importing only the package that a call needs."""

from importlib import import_module

from hive.errors import Refusal, did_you_mean
from hive.tool import TOOLS, Tool

PACKAGES = ("hive", "mail", "learning", "swarm")

ROLES = {
    "worker": ("worker",),
    "coordinator": ("worker", "coordinator"),
    "all": ("worker", "coordinator", "all"),
}


def package_of(tool: Tool) -> str:
    return tool.function.__module__.partition(".")[0]


def tools_in(*packages: str) -> list[Tool]:
    for package in packages:
        import_module(f"{package}.tools")
    return [tool for package in packages for tool in TOOLS.values() if package_of(tool) == package]


def tools_for(role: str) -> list[Tool]:
    return [tool for tool in tools_in(*PACKAGES) if tool.audience in ROLES[role]]


def find_tool(name: str, role: str) -> Tool:
    for package in PACKAGES:
        if name not in TOOLS:
            import_module(f"{package}.tools")
    tool = TOOLS.get(name)
    if tool is None:
        hint = did_you_mean(name, (tool.name for tool in tools_for(role)))
        raise Refusal("not_found", f"There is no tool {name[:80]!r}.{hint} `swarm call` lists the tools.")
    if tool.audience == "people":
        raise Refusal("forbidden", f"{name} is for people. Ask the user to run `swarm {tool.command}`.")
    if tool.audience not in ROLES[role]:
        raise Refusal("forbidden", f"The {role} role cannot call {name}. Ask the coordinator or the user.")
    return tool
