"""Running the installed scanners on a commit, in a workspace, and reading what they report."""

import hashlib
import json
import os
import posixpath
import re
import shlex
import shutil
import threading
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from hive.errors import Refusal
from swarm.environments import SetupFailed
from swarm.judge.discovery import Tree
from swarm.judge.results import plain
from swarm.judge.results.test_files import is_test_file
from swarm.workspace.context import RunContext
from swarm.workspace.workspace import GATE_WORKSPACE, Workspace

MAX_OUTPUT_BYTES = 20_000_000
_LINE = re.compile(r"(?:vet: )?([^\s:][^:]{0,500}):(\d{1,9})(?::\d+)?:? +(\S.*)")
_UNDER_A_PATH = re.compile(r" +(\d{1,9}):\d+ +(\S.*)")  # as ESLint prints
# A task runner such as npm prints lines of its own around a scanner's SARIF.
_JSON = re.compile(r'\A\s*\{|^\{\s*"(?:\$schema|version|runs)"', re.MULTILINE)

Found = tuple[str, int, str]  # a path, a line and a message


class Alert(NamedTuple):
    id: str  # it stays the same when the line moves
    scanner: str
    file: str
    line: int
    message: str


def run_scanners(
    context: RunContext, commit: str, own: Sequence[str], stop: threading.Event
) -> tuple[list[str], list[Alert], list[str]]:
    """The scanners that ran, their reports on committed files other than tests, and warnings."""
    workspace, log = Workspace(context, GATE_WORKSPACE), context.logs / "gates.log"
    try:
        workspace.reset(commit, log, stop)
    except SetupFailed as failure:
        raise Refusal("invalid", failure.message) from None
    path = workspace.environment().get("PATH", os.environ.get("PATH", os.defpath))
    path = os.pathsep.join([str(workspace.path / "node_modules" / ".bin"), path])
    known = tomllib.loads(Path(__file__).with_name("scanners.toml").read_text(encoding="utf-8"))
    reports: list[Alert] = []
    warnings = []
    with Tree(context.root, commit) as tree:
        commands = {
            name: each["command"]
            for name, each in known.items()
            if shutil.which(name, path=path) and any(map(re.compile(each["for"]).search, tree.files))
        } | {command: command for command in own}
        if not commands:
            step = f"Install one of {', '.join(known)}, or name another with --scanner."
            raise Refusal("unavailable", f"No scanner for this project's files is installed. {step}")
        for name, command in commands.items():
            output, errors = workspace.scratch / "scan.out", workspace.scratch / "scan.err"
            line = f"({command}\n) >{shlex.quote(str(output))} 2>{shlex.quote(str(errors))}"
            ended = workspace.shell(line, log, context.gate_seconds, stop, {"PATH": path, "NO_COLOR": "1"})
            printed, complaints = (context.secrets.mask(_read(each, name)) for each in (output, errors))
            found = [*read_findings(printed, workspace.path), *read_findings(complaints, workspace.path)]
            found = [each for each in dict.fromkeys(found) if each[0] in tree.files]
            if ended.ending != "exited" or (ended.code and not found):
                warnings.append(
                    f"`{name}` failed, so it may have missed faults: {(complaints or printed)[-500:]}"
                )
            reports += _reports(name.split()[0], found, tree)
    return list(commands), reports, warnings


def _read(path: Path, scanner: str) -> str:
    if path.stat().st_size > MAX_OUTPUT_BYTES:
        step = "Leave out some files or rules in its settings."
        raise Refusal("too_large", f"`{scanner}` printed over {MAX_OUTPUT_BYTES:,} bytes. {step}")
    return path.read_text("utf-8-sig", "replace")


def read_findings(output: str, top: Path) -> Iterator[Found]:
    start = _JSON.search(output)
    for path, line, message in _from_sarif(output[start.start() :]) if start else _from_lines(output):
        yield posixpath.normpath(path.removeprefix(f"{top}/")), line, " ".join(message.split())[:400]


def _from_lines(output: str) -> Iterator[Found]:
    above = ""
    for line in plain(output).splitlines():
        if found := _UNDER_A_PATH.match(line):
            yield above, int(found[1]), found[2]
        elif found := _LINE.match(line):
            yield found[1], int(found[2]), found[3]
        elif line.strip():
            above = line.strip()


def _from_sarif(output: str) -> list[Found]:
    found: list[Found] = []
    try:
        for run in json.JSONDecoder().raw_decode(output.lstrip())[0]["runs"]:
            for result in run.get("results") or ():
                found += islice(_located(result, run), 1)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        step = "Have it print SARIF, or a `path:line: message` for each finding."
        raise Refusal("invalid", f"A scanner printed JSON that is not SARIF ({error!r}). {step}") from None
    return found


def _located(result: dict[str, Any], run: dict[str, Any]) -> Iterator[Found]:
    """A location may be in no file, or name its file by a place in the run's list."""
    for place in filter(None, (each.get("physicalLocation") for each in result.get("locations") or ())):
        if file := place.get("artifactLocation"):
            uri = file.get("uri") or run["artifacts"][file["index"]]["location"]["uri"]
            line = int(place.get("region", {}).get("startLine", 1))
            message = f"{result.get('ruleId', '')} {result['message'].get('text', '')}"
            yield unquote(uri.removeprefix("file://")), line, message


def _reports(scanner: str, found: list[Found], tree: Tree) -> Iterator[Alert]:
    seen: Counter[str] = Counter()
    files = {file for file, _, _ in found}
    lines = {file: tree.text(file).split("\n") for file in files if not is_test_file(file)}
    for file, line, message in found:
        if file in lines:
            code = "".join(lines[file][line - 1 : line]).strip()
            seen[key := "\0".join([file, code, message])] += 1
            id = hashlib.sha256(f"{key}{seen[key]}".encode(errors="replace")).hexdigest()[:10]
            yield Alert(id, scanner, file, line, message)
