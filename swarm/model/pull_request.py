"""What a run knows of its pull request."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(kw_only=True)
class PullRequest:
    url: str
    remote: str  # where its branch is pushed
    onto: str  # the branch that it is meant for in the end
    pushed: str  # the last commit that was pushed
    stacked_on: str = ""  # the pull request whose branch is its base for now
    state: Literal["open", "merged", "closed"] = "open"
    body_hash: str = ""  # of the body that was posted, to tell whether someone has edited it since
    revisions: int = 0  # those that its checks and reviews have caused
    answered: list[str] = field(default_factory=list)  # the comments and failures that have had a revision
    is_red: bool = False
    stuck: str = ""  # why it waits for a person
