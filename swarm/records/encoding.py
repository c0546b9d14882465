"""The parts of a run as JSON. A field that a later release has added is passed over."""

import json
from typing import Any

from hive.database import Schema
from hive.errors import Refusal
from hive.secrets import Secrets
from swarm.model.task import Task

SCHEMA = Schema("swarm.records.migrations", 3, name="swarm.migrations")
# The fields that hold someone's words. Ids, paths and commands are not masked.
_PROSE = {
    *("acceptance", "action", "description", "detail", "feedback", "goal", "guidance", "handoff", "message"),
    *("output", "plan", "problem", "question", "reason", "summary", "text", "title", "unapproved"),
    *("verification", "warnings", "words"),
    *("answer", "criteria", "evidence", "notes", "revisions", "subject"),
    *("data", "facts", "given"),
}


def dump(item: object, secrets: Secrets) -> str:
    """The item itself is masked, so that it still equals what is stored."""

    def fields(part: object) -> dict[str, Any]:
        found = vars(part)
        if secrets:
            for name in _PROSE.intersection(found):
                if isinstance(found[name], str | list | dict):
                    found[name] = secrets.mask_data(found[name])
        return {key: found[key] for key in found if key != "attempts"} if isinstance(part, Task) else found

    return json.dumps(item, default=fields, separators=(",", ":"))


def load(kind: Any, text: str) -> Any:
    from pydantic import ValidationError

    from hive.validation import adapter

    try:
        # Not `validate_json`, which refuses the escapes that stand for a path that is not UTF-8.
        return adapter(kind).validate_python(json.loads(text))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        said = f"A stored run has a value in `{where}` that this release does not know."
        raise Refusal("unavailable", f"{said} Upgrade Hiveswarm.") from None
