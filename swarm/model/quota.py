"""What a client tells of its account's limits. Adapters report it, and runs store it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UsageLimit:
    """The provider serves nothing more for now, and will again by itself."""

    resets_at: float | None  # seconds since 1970; None if the client does not say
    is_for_account: bool = True  # False: for this model alone


@dataclass(frozen=True)
class Quota:
    """How much of a subscription's allowance is used."""

    window: str  # such as "5-hour"
    used: float  # 1 is all of it
    resets_at: float
