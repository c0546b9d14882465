"""The keys of `swarm.toml`."""

import re
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hive.config import config_files, read_config
from hive.errors import Refusal
from hive.repo import Repo
from hive.validation import faults
from swarm.routing.config import KEYS, RoutingConfig
from swarm.sandbox.config import SandboxConfig

# People write a list of one as a bare string.
Strings = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Positive = Annotated[float, Field(gt=0)]


def _inside_the_project(patterns: list[str]) -> list[str]:
    for pattern in patterns:
        parts = PurePath(pattern).parts
        if not parts or parts[0] in ("/", "~") or ".." in parts:
            raise ValueError(f"{pattern!r} must be relative to the project's root, and stay inside it")
        if any("**" in part and part != "**" for part in parts):
            raise ValueError(f"in {pattern!r}, ** must be a whole part of the path")
    return patterns


class ConfigTable(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Budget(ConfigTable):
    run_usd: Positive = 20
    attempt_usd: Positive = 5
    run_tokens: int = Field(default=50_000_000, gt=0)
    attempt_tokens: int = Field(default=10_000_000, gt=0)


class WorktreeConfig(ConfigTable):
    setup: str | None = None
    copied: Annotated[Strings, AfterValidator(_inside_the_project)] | None = Field(default=None, alias="copy")
    max_gb: float = Field(default=20, ge=0)


def _one_address(text: str) -> str:
    """Hosts call it, with their tokens. To them, 0.0.0.0 would mean themselves."""
    name = text.strip(" []")
    is_one = re.fullmatch(r"[\w.-]+|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", name, re.ASCII)
    if not is_one or not name.strip("0.:"):
        raise ValueError("give the one name or IP address, with no port, at which hosts reach this machine")
    return name


class ClusterConfig(ConfigTable):
    lost_after: float = Field(default=60, ge=1, le=86_400)  # seconds of silence, on either side
    wait_for_hosts: float = Field(default=600, ge=0, le=604_800)
    # Where workers reach the coordinator's tools. By default, the address that faces the scheduler.
    tools_host: Annotated[str, AfterValidator(_one_address)] | None = None
    tools_port: int = Field(default=0, ge=0, le=65_535)
    # On a host: its own checkouts, which lend .env, packages and hooks.
    checkouts: Strings = Field(default=[])


class Config(RoutingConfig):
    gates: Strings | None = None  # None: detect them
    workers: int | None = None
    attempts: int | None = None
    timeout: Positive = 1800
    silence: Positive = 600
    gate_timeout: Positive = 1800
    pr_revisions: int = Field(default=3, ge=0, le=100)  # that one pull request's checks and reviews may cause
    protected: Strings = Field(default=[])
    notify: str | None = None
    notify_desktop: bool = True
    # As tables, since making one by its class would build a second validator for that.
    budget: Budget = Field(default={}, validate_default=True)
    worktree: WorktreeConfig = Field(default={}, validate_default=True)
    sandbox: SandboxConfig = Field(default={}, validate_default=True)
    cluster: ClusterConfig = Field(default={}, validate_default=True)
    # These tables belong to other packages, which check them.
    mail: dict[str, Any] = Field(default={})
    learning: dict[str, Any] = Field(default={})


def load_config(repo: Repo) -> Config:
    try:
        return Config.model_validate(read_config(repo), context={"root": repo.root})
    except ValidationError as error:
        known = [*KEYS, *Config.model_fields, *Budget.model_fields, *ClusterConfig.model_fields]
        known += [*SandboxConfig.model_fields, "setup", "copy", "max_gb"]
        files = " or ".join(map(str, config_files(repo)))
        raise Refusal("invalid", f"{' '.join(faults(error, known))} Fix it in {files}.") from None
