"""Usage limits: which accounts are paused until when, and who works meanwhile.

Nothing here does I/O, and the time is passed in. `Accounts` is stored with its run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from swarm.model.quota import Quota, UsageLimit

if TYPE_CHECKING:
    from swarm.agents import AgentSpec

# A provider may name no time, or one that has passed by our clock. Then the wait starts so, and doubles.
UNKNOWN_RESET_SECONDS = 60
PAST_RESET_SECONDS = 2
MAX_GUESS_SECONDS = 30 * 60


@dataclass
class Pause:
    until: float
    guesses: int = 0  # how many times in a row we had to choose that time ourselves


@dataclass
class Accounts:
    pauses: dict[str, Pause] = field(default_factory=dict)  # by account, or by AGENT:MODEL
    quotas: dict[str, list[Quota]] = field(default_factory=dict)  # by account, as last reported

    def pause(self, spec: "AgentSpec", limit: UsageLimit, now: float) -> str:
        """Note a limit. Returns what it pauses, or "" if that was paused for as long already."""
        name = spec.account if limit.is_for_account else spec.label
        before = self.pauses.get(name, Pause(0))
        if limit.resets_at is not None and limit.resets_at > now:
            pause = Pause(limit.resets_at)
        elif before.until > now:  # several workers met the same limit
            return ""
        else:
            first = UNKNOWN_RESET_SECONDS if limit.resets_at is None else PAST_RESET_SECONDS
            pause = Pause(
                now + min(first * 2 ** min(before.guesses, 20), MAX_GUESS_SECONDS), before.guesses + 1
            )
        if pause.until <= before.until:
            return ""
        self.pauses[name] = pause
        return name

    def served(self, spec: "AgentSpec", now: float) -> None:
        """A turn ended well. It lifts no pause, since it may have made its last request before the limit."""
        for name in (spec.account, spec.label):
            if name in self.pauses and self.pauses[name].until <= now:
                del self.pauses[name]

    def paused_until(self, spec: "AgentSpec") -> float:
        return max(self.pauses.get(name, Pause(0)).until for name in (spec.account, spec.label))

    def first_free(self, choices: Sequence["AgentSpec"], start: int, now: float) -> int:
        """The place of the first choice from `start` on that is not paused, or else of the first to reset."""
        places = [(start + step) % len(choices) for step in range(len(choices))]
        return min(places, key=lambda place: max(self.paused_until(choices[place]), now))

    def first_to_reset(self, choices: Sequence["AgentSpec"], now: float) -> int | None:
        paused = [
            (until, place) for place, spec in enumerate(choices) if (until := self.paused_until(spec)) > now
        ]
        return min(paused)[1] if paused else None

    def paused(self, now: float) -> list[str]:
        return [name for name, pause in self.pauses.items() if pause.until > now]

    def report(self, spec: "AgentSpec", quotas: Iterable[Quota]) -> None:
        windows = {quota.window: quota for quota in (*self.quotas.get(spec.account, ()), *quotas)}
        if windows:
            self.quotas[spec.account] = list(windows.values())

    def current_quotas(self, now: float) -> list[tuple[str, Quota]]:
        """Those whose window has not reset since they were reported."""
        return [
            (name, each) for name, quotas in self.quotas.items() for each in quotas if each.resets_at > now
        ]


def local_time(moment: float, now: float) -> str:
    when = datetime.fromtimestamp(moment).astimezone()
    is_today = when.date() == datetime.fromtimestamp(now).date()
    return f"{when:%H:%M:%S %Z}" if is_today else f"{when:%a %d %b %H:%M %Z}"
