"""GitLab CI jobs."""

import shlex
from collections.abc import Iterator
from itertools import islice

from swarm.judge.discovery.hazards import DOCKER, PUBLISHES, hazard_of_name
from swarm.judge.discovery.steps import Entry, Script
from swarm.judge.discovery.tree import Table, Tree, items, join, string, strings, table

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
        is_optional = job.get("allow_failure") == "true" or job.get("when") in ("manual", "never")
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
        parts = [*items(job.get("before_script", config.get("before_script"))), *items(job["script"])]
        lines = islice((line[:10_000] for part in parts for line in strings(part)), MAX_ITEMS)
        script = Script("\n".join(lines), "", f"job `{name}` in {CONFIG}", variables, hazard=hazard)
        yield Entry([script], is_task=False)


def _inherited(config: Table, job: Table) -> Table:
    """The job with what `extends` and YAML's merge key give it."""
    merged: Table = {}
    pending = [job]
    for each in islice(pending, MAX_PARENTS):
        merged = each | merged
        pending += map(table, items(each.get("<<")))
        pending += [table(config, name) for name in reversed(strings(each.get("extends")))]
    return merged
