"""Where each client keeps commands, agents, skills and rules, and how it wants them written."""

import json
from pathlib import Path
from typing import Any

import tomlkit

from swarm.agents.base import SERVER
from swarm.agents.places import project_folder, user_folder

_NOT_FOR_SUBAGENTS = ("swarm_run", "swarm_backlog", "swarm_revise", "swarm_retry", "swarm_skip")

# It has `description` and `prompt`. An agent also has `writes`, and a command may have `hint` and `tools`.
Definition = dict[str, Any]
File = tuple[Path, str]


def client_folder(client: str, root: Path | None) -> Path:
    return project_folder(client, root) if root else user_folder(client)


def _markdown(given: Definition, mark: str, /, **more: object) -> str:
    fields = {"description": given["description"], **more}
    # JSON is YAML.
    header = "".join(
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items() if value
    )
    return f"---\n{mark}{header}---\n{given['prompt']}"


def skill_file(client: str, root: Path | None, name: str, given: Definition, mark: str = "") -> File:
    """`root` is the project, or None for all of the user's projects. `mark` is a comment for its top."""
    folder = (root or Path.home()) / ".agents" if client == "codex" else client_folder(client, root)
    return folder / "skills" / name / "SKILL.md", _markdown(given, mark, name=name)


def command_file(client: str, root: Path | None, name: str, given: Definition, mark: str = "") -> File:
    if client == "codex":  # it has skills in their place
        prompt = given["prompt"].replace("$ARGUMENTS", f"what the person wrote after ${name}")
        return skill_file(client, root, name, given | {"prompt": prompt}, mark)
    tools = ", ".join(f"mcp__{SERVER}__{tool}" for tool in given.get("tools", ()))
    more = {"argument-hint": given.get("hint", ""), "allowed-tools": tools} if client == "claude" else {}
    return client_folder(client, root) / "commands" / f"{name}.md", _markdown(given, mark, **more)


def agent_file(client: str, root: Path | None, name: str, given: Definition, mark: str = "") -> File:
    path = client_folder(client, root) / "agents" / f"{name}.md"
    if client == "opencode":
        rules = {} if given["writes"] else {"edit": "deny", "bash": "deny", "task": "deny"}
        rules |= {f"{SERVER}_{tool}": "deny" for tool in _NOT_FOR_SUBAGENTS}
        return path, _markdown(given, mark, mode="subagent", permission=rules)
    if client == "claude":
        barred = {"disallowedTools": ", ".join(f"mcp__{SERVER}__{tool}" for tool in _NOT_FOR_SUBAGENTS)}
        allowed = {} if given["writes"] else {"tools": f"Read, Glob, Grep, mcp__{SERVER}"}
        return path, _markdown(given, mark, name=name, **barred, **allowed)
    agent = {"name": name, "description": given["description"]}
    agent |= {} if given["writes"] else {"sandbox_mode": "read-only"}
    agent["developer_instructions"] = tomlkit.string(given["prompt"], multiline=True)
    return path.with_suffix(".toml"), mark + tomlkit.dumps(agent)


def rule_file(client: str, root: Path, name: str, given: Definition) -> File:
    """Only Claude Code has a file for each rule. For the others, the text is to be added to AGENTS.md."""
    path = project_folder(client, root) / "rules" / f"{name}.md" if client == "claude" else root / "AGENTS.md"
    return path, f"## Rule: {name}\n\n{given['prompt']}"
