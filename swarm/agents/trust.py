"""Giving a workspace the trust that the user's checkout has, in Gemini CLI and its fork Qwen Code.

They load a folder's instructions, settings and hooks, and any MCP server, only where their list of folders
trusts it. A workspace is in no list, so the client gets one that says of the workspace what the user's
says of the checkout.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from hive.errors import Refusal
from swarm.editing import files, jsonc

LISTS = {"gemini": "GEMINI_CLI_TRUSTED_FOLDERS_PATH", "qwen": "QWEN_CODE_TRUSTED_FOLDERS_PATH"}
MAX_LIST_BYTES = 1_000_000

_TRUSTED, _PARENT_TRUSTED, _DISTRUSTED = "TRUST_FOLDER", "TRUST_PARENT", "DO_NOT_TRUST"

Variable = Callable[[str], str]


def trust_variables(
    client: str, checkout: Path, workspace: Path, scratch: Path, variable: Variable
) -> dict[str, str]:
    """Write the workspace's list in `scratch`, and return the variable that names it."""
    if client not in LISTS:
        return {}
    level = trust_in(client, checkout, variable)
    ours = scratch / "trustedFolders.json"
    ours.write_text(json.dumps({os.path.realpath(workspace): level} if level else {}))
    return {LISTS[client]: str(ours)}


def trust_in(client: str, folder: Path, variable: Variable) -> str:
    """What the user's list says of a folder, or "" if nothing. The rule for the deepest folder decides."""
    real = Path(os.path.realpath(folder))
    rules = [
        (Path(os.path.realpath(os.path.dirname(path) if level == _PARENT_TRUSTED else path)), level)
        for path, level in _users_list(client, variable).items()
        if os.path.isabs(path) and "\0" not in path
    ]
    applying = [
        (len(top.parts), level not in (_TRUSTED, _PARENT_TRUSTED))
        for top, level in rules
        if real.is_relative_to(top)
    ]
    if not applying:
        return ""
    _, is_distrusted = max(applying)
    return _DISTRUSTED if is_distrusted else _TRUSTED


def gemini_trusts(folder: Path, variable: Variable) -> bool:
    if variable("GEMINI_RESTRICTED_MODE") == "true":
        return False
    if (forced := variable("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    settings = _read(
        _own_folder("gemini", variable) / "settings.json", ("security", "folderTrust", "enabled")
    )
    return settings is False or trust_in("gemini", folder, variable) == _TRUSTED


def _own_folder(client: str, variable: Variable) -> Path:
    home = Path(variable("HOME") or Path.home())
    if client == "gemini":
        return Path(variable("GEMINI_CLI_HOME") or home, ".gemini")
    return Path(variable("QWEN_HOME") or home / ".qwen")


def _users_list(client: str, variable: Variable) -> dict[str, object]:
    path = Path(variable(LISTS[client]) or _own_folder(client, variable) / "trustedFolders.json")
    rules = _read(path, ())
    if not isinstance(rules, dict | None):
        raise Refusal("invalid", f"{path} does not map folders to their trust. Fix or delete it.")
    return rules or {}


def _read(path: Path, keys: tuple[str, ...]) -> object:
    try:
        text = (files.read(path, MAX_LIST_BYTES) or b"").decode("utf-8-sig")
        return jsonc.get(text, keys) if text.strip() else None
    except (OSError, ValueError, RecursionError) as error:
        raise Refusal("invalid", f"{path} cannot be read: {error}. Fix or delete it.") from None
