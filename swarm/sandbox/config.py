"""The `[sandbox]` table of `swarm.toml`."""

import os
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _absolute(path: str) -> str:
    if "\0" in path or not os.path.isabs(os.path.expanduser(path)):
        raise ValueError(f"{path!r} must be a path that starts with / or ~/")
    return path


class SandboxConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    enabled: bool = True
    write: Annotated[
        list[Annotated[str, AfterValidator(_absolute)]],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ] = Field(default=[])
