"""GitHub Actions workflows that run on a push or a pull request."""

import re
import shlex
from collections.abc import Iterator
from itertools import islice

from hive.parsing import table
from swarm.judge.discovery.hazards import DOCKER, PUBLISHES, SECRET, hazard_of_name
from swarm.judge.discovery.shell import UNKNOWN
from swarm.judge.discovery.steps import Entry, Script
from swarm.judge.discovery.tree import Table, Tree, is_true, items, join, string, strings

FOLDER = ".github/workflows"
MAX_STEPS = 100  # in one job, and jobs in one workflow
MAX_VARIANTS = 20

_EXPRESSION = re.compile(r"\$\{\{(.{0,500}?)\}\}")
_ACTIONS = {
    "golangci/golangci-lint-action": "golangci-lint run",
    "astral-sh/ruff-action": "ruff",
    "chartboost/ruff-action": "ruff",
    "psf/black": "black --check .",
}


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    names = [name for name in tree.folders.get(FOLDER, []) if name.endswith((".yml", ".yaml"))]
    # The main workflow comes first, so that its form of a check wins over a nightly or special one.
    names.sort(key=lambda name: not re.fullmatch(r"(ci|tests?|main|build|lint|checks?)\.ya?ml", name.lower()))
    for name in [] if folder else names:
        text = tree.text(f"{FOLDER}/{name}")
        if not re.search("push|pull_request|merge_group|workflow_call", text) or hazard_of_name(name):
            continue
        workflow = tree.yaml(f"{FOLDER}/{name}")
        if _runs_on_changes(workflow.get("on")):
            for key, job in islice(table(workflow, "jobs").items(), MAX_STEPS):
                if not re.search("windows|macos", string(table(job).get("runs-on")), re.IGNORECASE):
                    scripts = _scripts(workflow, table(job), f"job `{key}` in {FOLDER}/{name}")
                    yield Entry(list(scripts), is_task=False)


def _runs_on_changes(events: object) -> bool:
    names = {*table(events), *strings(events)}
    push = table(events, "push")
    if "tags" in push and "branches" not in push:
        names.discard("push")
    return bool(names & {"push", "pull_request", "merge_group", "workflow_call"})


def _scripts(workflow: Table, job: Table, why: str) -> Iterator[Script]:
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    steps = list(map(table, items(job.get("steps"))[:MAX_STEPS]))
    if any(_replaces_checkout(step) for step in steps):
        return
    for step in steps:
        step = defaults | step
        text = string(step.get("run")) or _action(step)
        is_optional = any(is_true(each.get("continue-on-error")) for each in (step, job))
        is_elsewhere = re.search(r"== *'(windows|macos)", string(step.get("if")), re.IGNORECASE)
        is_shell = string(step.get("shell", "sh")).partition(" ")[0].endswith(("bash", "sh"))
        if not text or is_optional or is_elsewhere or not is_shell or step.get("shell") == "pwsh":
            continue
        own = table(job, "env") | table(step, "env")
        values = {key: string(value) for key, value in (table(workflow, "env") | own).items()}
        hazard = ""
        if re.search(r"\bsecrets\.", " ".join([text, *map(string, own.values())])):
            hazard = SECRET
        elif job.get("services"):
            hazard = DOCKER
        elif job.get("environment"):
            hazard = PUBLISHES
        where = string(step.get("working-directory")) or string(table(step, "with").get("working-directory"))
        variables = {key: shlex.quote(value) for key, value in values.items() if "${{" not in value}
        for matrix in _variants(
            table(job, "strategy", "matrix"), where + " ".join(re.findall("cd .*", text))
        ):
            known = (
                {f"env.{key}": value for key, value in values.items()} | matrix | {"github.workspace": "."}
            )
            folder = join("", _filled(where, known))
            yield Script(_filled(text, known), folder, why, variables, "$" not in folder, hazard=hazard)


def _replaces_checkout(step: Table) -> bool:
    """Whether the job goes on to check another repository."""
    options = table(step, "with")
    is_other = "repository" in options and "${{" not in string(options["repository"])
    return string(step.get("uses")).startswith("actions/checkout") and is_other and "path" not in options


def _action(step: Table) -> str:
    command = _ACTIONS.get(string(step.get("uses")).partition("@")[0], "")
    arguments = string(table(step, "with").get("args"))
    return command and f"{command} {arguments or ('check' if command == 'ruff' else '')}"


def _variants(matrix: Table, folders: str) -> list[dict[str, str]]:
    """One run for each folder that the matrix names. Its other values are versions and platforms."""
    found = re.search(r"matrix\.([\w-]+)", folders)
    if not found:
        return [{}]
    included = [table(each).get(found[1]) for each in items(matrix.get("include"))]
    values = dict.fromkeys(strings(matrix.get(found[1])) + strings(included))
    return [{found[0]: value} for value in islice(values, MAX_VARIANTS)]


def _filled(text: str, known: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        filled = known.get(found[1].strip(), UNKNOWN)
        return UNKNOWN if "${{" in filled or len(filled) > 1000 else filled

    return _EXPRESSION.sub(value, text)
