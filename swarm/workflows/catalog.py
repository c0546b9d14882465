"""Which workflow files there are. Help and menus need this, so it checks nothing and imports little."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hive.config import read_toml, user_file
from hive.errors import Refusal, did_you_mean
from hive.repo import Repo

BUILT_IN = Path(__file__).parent / "built_in"
FOLDERS = ("presets", "workflows")  # in a project's .swarm, and beside a person's own config
BASIC = ("swarm", "team", "hive", "ralph", "ultrawork", "autopilot", "tdd", "pipeline")
_NAME = re.compile(r"\w[\w.-]*")
_OWN_FILE = "a workflow file of your own"
_MEANINGS = {
    "`hive`": "plan-execute",
    "`ralph`": "gsd ulw-loop",
    "`ultrawork`": "gastown",
    "`backlog --pr`": "devin fix-all",
    "`research`": "sciomc ccg",
    "`debug`": "react remediate deep debug-plus",
    "`iterate`": "self-assess",
    "`spec-driven`": "maestro",
    "`auto`": "cc10x",
    "`ralph`, then `revise`": "vibe-code",
    "`swarm project converge`": "ultraqa",
    _OWN_FILE: "state-machine ruflo",
}
FOREIGN_NAMES = {name: ours for ours, names in _MEANINGS.items() for name in names.split()}
INPUT_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
TAKEN_OPTIONS = (
    *("agent", "attempts", "budget", "cluster", "epic", "fresh", "gate"),
    *("help", "json", "land", "plan", "pr", "timeout", "workers"),
)


def option_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def workflow_files(repo: Repo | None) -> dict[str, Path]:
    """By name. A project's file replaces the user's. Either replaces a built-in one that is not basic."""
    homes = [user_file().parent, *([repo.root / ".swarm"] if repo else [])]
    own = {name: path for home in homes for each in FOLDERS for name, path in _files_in(home / each).items()}
    built_in = _files_in(BUILT_IN)
    return (
        {name: built_in[name] for name in BASIC}
        | built_in
        | {name: path for name, path in own.items() if name not in BASIC}
    )


def _files_in(folder: Path) -> dict[str, Path]:
    files = (path for path in sorted(folder.glob("*")) if path.suffix.lower() == ".toml")
    # A name becomes a command, which completion hands to the person's shell as it is.
    return {path.stem.lower(): path for path in files if _NAME.fullmatch(path.stem)}


def heading(name: str, files: dict[str, Path]) -> dict[str, Any]:
    """A file's `summary` and `inputs`. A faulty one has them too, so that running it can say why."""
    chain: dict[str, dict[str, Any]] = {}  # this file, and then those that it extends
    link = name
    while link in files and link not in chain:
        chain[link] = {}
        with suppress(Refusal, OSError):
            chain[link] = lowered(read_toml(files[link]))
        link = str(chain[link].get("extends", "")).lower()
    summary = chain[name].get("summary")
    tables = (data["inputs"] for data in reversed(chain.values()) if isinstance(data.get("inputs"), dict))
    return {
        "summary": summary if isinstance(summary, str) else f"The workflow in {files[name]}.",
        "inputs": {key: value for table in tables for key, value in table.items()},
    }


def headings(repo: Repo | None) -> dict[str, dict[str, Any]]:
    files = workflow_files(repo)
    return {name: heading(name, files) for name in files}


def summaries(repo: Repo | None) -> dict[str, str]:
    return {name: heading["summary"] for name, heading in headings(repo).items()}


def lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


def no_such_workflow(name: str, known: Iterable[str]) -> str:
    if ours := FOREIGN_NAMES.get(name.lower()):
        return f"Here {name!r} is {ours}. See docs/migrating.md for the names that other tools use."
    hint = did_you_mean(name, known)
    return f"There is no pattern {name[:80]!r}.{hint} `swarm orchestrate workflows` lists them."
