"""An agent that gives each step of a workflow file a list of answers, in turn."""

import json

from swarm.model.workflow import Ask
from swarm.workflows.answers import schema_of
from swarm.workflows.files import read_workflow

PLAN = {"epic": {"title": "The work"}, "subtasks": [{"title": "a", "files": ["a.py"]}]}

# A step's last answer repeats. `mkdir` lets only one of several agents take each of the others.
_ANSWER = """
for file in "$OUT/answers/$SWARM_STEP"/*.json; do
    if mkdir "$file.taken" 2>/dev/null; then break; fi
done
cat "$file"
"""


def sample(schema):
    """The least that fits a schema. Every name in it is "a", so its parts refer to each other."""
    if "properties" in schema:
        return {key: sample(part) for key, part in schema["properties"].items() if "default" not in part}
    if "items" in schema:
        return [sample(schema["items"])] * schema.get("minItems", 0)
    text = "README.md:1" if "path:line" in schema.get("description", "") else "a"
    plain = {"string": text, "boolean": False}.get(schema["type"], schema.get("minimum", 0))
    return schema["enum"][0] if "enum" in schema else plain


def _changed(schema, changes):
    if isinstance(changes, dict) and "properties" in schema:
        return sample(schema) | {
            key: _changed(schema["properties"][key], each) for key, each in changes.items()
        }
    return [_changed(schema["items"], each) for each in changes] if isinstance(changes, list) else changes


def script(bench, path, worker="false", config="", **turns):
    """Each turn says how its answer differs from the sample. Returns what the file says of a broken rule."""
    steps = read_workflow(None, path).may_take(Ask)
    for step in steps:
        folder = bench.out / "answers" / step.id
        folder.mkdir(parents=True, exist_ok=True)
        for number, changes in enumerate(turns.pop(step.id, [{}])):
            if isinstance(step.answer, dict):
                said = _changed(schema_of(step.answer), changes)
            else:
                said = (PLAN if step.answer == "plan" else {"answer": "a"}) | changes
            (folder / f"{number}.json").write_text(json.dumps(said))
    assert not turns
    bench.agent(worker, config, planner=_ANSWER, reviewer=_ANSWER)
    return {said for step in steps for said in step.require.values()}


def prompts(bench):
    return "\n".join(bench.prompts("planner") + bench.prompts("reviewer"))


def not_enforced(bench, rules):
    """The rules for which no answer was sent back."""
    sent = prompts(bench)
    return [rule for rule in rules if rule not in sent]
