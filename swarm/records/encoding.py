"""The parts of a run as JSON. A field that a later release has added is passed over."""

import json
from typing import Any, get_args

import msgspec

from hive.database import Schema
from hive.errors import Refusal
from hive.secrets import Secrets
from swarm.model.events import Event
from swarm.model.task import Task
from swarm.model.workflow import KINDS, AnyStep

SCHEMA = Schema("swarm.records.migrations", 3, name="swarm.migrations")
# The fields that hold someone's words. Ids, paths and commands are not masked.
_PROSE = {
    *("acceptance", "action", "description", "detail", "feedback", "goal", "guidance", "handoff", "message"),
    *("output", "plan", "problem", "question", "reason", "summary", "text", "title", "unapproved"),
    *("verification", "warnings", "words"),
    *("answer", "criteria", "evidence", "notes", "revisions", "subject"),
    *("data", "facts", "given"),
}
_EVENTS = {name: kind for kind in get_args(Event) for name in get_args(kind.__annotations__["kind"])}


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
    try:
        # Not msgspec's own JSON, which refuses the escapes that stand for a path that is not UTF-8.
        return _built(kind, json.loads(text))
    except msgspec.ValidationError as error:
        said = f"A stored run has a value that this release does not know ({error})."
        raise Refusal("unavailable", f"{said} Upgrade Hiveswarm.") from None


def _built(kind: Any, data: Any) -> Any:
    if kind is AnyStep or kind is Event:
        kinds, name = (KINDS, data.get("name")) if kind is AnyStep else (_EVENTS, data.get("kind"))
        if name not in kinds:
            raise msgspec.ValidationError(f"Unknown kind {name!r}")
        kind = kinds[name]
    return msgspec.convert(data, kind, strict=False, dec_hook=_built)  # SQL migrations write true as 1
