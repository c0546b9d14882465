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
MAX_LINE = 10_000  # characters


def entries(tree: Tree, folder: str) -> Iterator[Entry]:
    if folder or not (config := tree.yaml(CONFIG)):
        return
    if len(includes := items(config.get("include"))) > MAX_ITEMS:
        tree.give_up(CONFIG, f"it includes over {MAX_ITEMS} files")
    for included in includes[:MAX_ITEMS]:
        path = string(included) or string(table(included).get("local"))
        config = tree.yaml(join("", path.lstrip("/"))) | config
    if len(config) > MAX_ITEMS:
        tree.give_up(CONFIG, f"it has over {MAX_ITEMS} jobs")
    for name in islice(config, MAX_ITEMS):
        if name.startswith("."):
            continue
        if (inherited := _inherited(config, table(config, name))) is None:
            tree.give_up(CONFIG, f"job `{name[:100]}` extends over {MAX_PARENTS} others")
            continue
        job = table(config, "default") | inherited
        is_optional = is_true(job.get("allow_failure")) or job.get("when") in ("manual", "never")
        if "script" not in job or is_optional or job.get("only") == ["tags"]:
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
        if (lines := _lines(config, parts)) is None:
            tree.give_up(CONFIG, f"the script of job `{name[:100]}` is too long")
            continue
        script = Script("\n".join(lines), "", f"job `{name}` in {CONFIG}", variables, hazard=hazard)
        yield Entry([script], is_task=False)


def _lines(config: Table, parts: list[object]) -> list[str] | None:
    """None if there are too many, or one is too long.

    Aliases nest lists in a script, and `!reference [.job, script]` reads as a list of two words.
    """
    lines: list[str] = []
    pending = parts[::-1]
    for _ in range(MAX_PARENTS * MAX_ITEMS):  # references may form a circle
        if not pending:
            return lines
        match pending.pop():
            case str(line):
                if len(line) > MAX_LINE or len(lines) == MAX_ITEMS:
                    break
                lines.append(line)
            case [str(job), "script" | "before_script" | "after_script" as key] if job in config:
                pending.append(table(config, job).get(key, []))
            case list(inner):
                if len(inner) > MAX_ITEMS:
                    break
                pending += reversed(inner)
    return None


def _inherited(config: Table, job: Table) -> Table | None:
    """The job with what `extends` gives it, or None if it has too many parents."""
    merged: Table = {}
    pending = [job]
    for each in pending:
        merged = each | merged
        pending += [table(config, name) for name in reversed(strings(each.get("extends")))]
        if len(pending) - 1 > MAX_PARENTS:
            return None
    return merged
