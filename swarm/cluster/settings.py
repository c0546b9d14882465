"""The `[cluster]` table of `swarm.toml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


def _one_address(text: str) -> str:
    """Hosts call it, with their tokens. To them, 0.0.0.0 would mean themselves."""
    name = text.strip(" []")
    is_one = re.fullmatch(r"[\w.-]+|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", name, re.ASCII)
    if not is_one or not name.strip("0.:"):
        raise ValueError("give the one name or IP address, with no port, at which hosts reach this machine")
    return name


class ClusterConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    lost_after: float = Field(default=60, ge=1, le=86_400)  # seconds of silence, on either side
    wait_for_hosts: float = Field(default=600, ge=0, le=604_800)
    # Where workers reach the coordinator's tools. By default, the address that faces the scheduler.
    tools_host: Annotated[str, AfterValidator(_one_address)] | None = None
    tools_port: int = Field(default=0, ge=0, le=65_535)
    # On a host: its own checkouts, which lend .env, packages and hooks.
    checkouts: Annotated[list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = []
