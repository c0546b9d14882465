"""What a backlog knows. It is stored with a run that has no tasks, and is the parent of each cell's run."""

from dataclasses import dataclass, field


@dataclass(kw_only=True)
class BacklogOptions:
    label: str | None = None
    watch: bool = False
    land: bool = False
    pr: bool = False
    pattern: str | None = None  # None: `swarm` without its planner
    gates: list[str] = field(default_factory=list)
    attempts: int | None = None
    agent: str | None = None
    timeout: float | None = None
    interval: float = 30  # seconds between two looks at the remote
    sync: bool = True
    no_verify: bool = False


@dataclass(kw_only=True)
class Backlog:
    options: BacklogOptions
    # What the runs that it took over had spent under an earlier backlog. Its limits are raised by as much.
    carried_usd: float = 0
    carried_tokens: int = 0
    tally: str = ""  # its cells' outcomes in words, once it has ended
    held: dict[str, str] = field(default_factory=dict)  # why it does not start these ready cells
