"""The `[cluster]` table of `swarm.toml`."""

from pydantic import BaseModel, ConfigDict, Field


class ClusterConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    lost_after: float = Field(default=60, ge=1, le=86_400)  # seconds of silence, on either side
    wait_for_hosts: float = Field(default=600, ge=0, le=604_800)
    # Where workers reach the coordinator's tools. By default, the address that faces the scheduler.
    tools_host: str | None = None
    tools_port: int = Field(default=0, ge=0, le=65_535)
    checkouts: list[str] = []  # on a host: its own checkouts, which lend .env, packages and hooks
