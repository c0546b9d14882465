"""GitLab CI jobs."""

import shlex
from collections.abc import Iterator
from itertools import islice

from hive.parsing import table
from swarm.judge.discovery.hazards import DOCKER, PUBLISHES, hazard_of_name
from swarm.judge.discovery.steps import Entry, Script
from swarm.judge.discovery.tree import Table, Tree, is_true, items, join, string, strings

CONFIG = ".gitlab-ci.yml"
MAX_ITEMS = 200  # jobs in the pipeline, and lines in a job
MAX_PARENTS = 10


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    if folder or not (config := tree.yaml(CONFIG)):
        return
    for included in items(config.get("include"))[:MAX_ITEMS]:
        path = string(included) or string(table(included).get("local"))
        config = tree.yaml(join("", path.lstrip("/"))) | config
    for name in islice(config, MAX_ITEMS):
        job = table(config, "default") | _inherited(config, table(config, name))
        is_optional = is_true(job.get("allow_failure")) or job.get("when") in ("manual", "never")
        if name.startswith(".") or "script" not in job or is_optional or job.get("only") == ["tags"]:
            continue
        hazard = hazard_of_name(f"{name} {string(job.get('stage'))}")
        if job.get("environment"):
            hazard = PUBLISHES
        elif job.get("services") or config.get("services"):
            hazard = DOCKER
        values = table(config, "variables") | table(job, "variables") | {"CI_PROJECT_DIR": "."}
        variables = {
            key: shlex.quote(string(value)) for key, value in values.items() if "$" not in string(value)
        }
        parts = [job.get("before_script", config.get("before_script", [])), job["script"]]
        lines = islice((line[:10_000] for line in _lines(config, parts)), MAX_ITEMS)
        script = Script("\n".join(lines), "", f"job `{name}` in {CONFIG}", variables, hazard=hazard)
        yield Entry([script], is_task=False)


def _lines(config: Table, parts: list[object]) -> Iterator[str]:
    """Aliases nest lists in a script, and `!reference [.job, script]` reads as a list of two words."""
    pending = parts[::-1]
    for _ in range(MAX_PARENTS * MAX_ITEMS):  # references may form a circle
        match pending.pop() if pending else None:
            case None:
                return
            case str(line):
                yield line
            case [str(job), "script" | "before_script" | "after_script" as key] if job in config:
                pending.append(table(config, job).get(key, []))
            case list(inner):
                pending += reversed(inner[:MAX_ITEMS])


def _inherited(config: Table, job: Table) -> Table:
    """The job with what `extends` gives it."""
    merged: Table = {}
    pending = [job]
    for each in islice(pending, MAX_PARENTS):
        merged = each | merged
        pending += [table(config, name) for name in reversed(strings(each.get("extends")))]
    return merged
