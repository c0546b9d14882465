"""When a loop's chores are next due."""

from collections.abc import Callable


class Timetable:
    """It goes by the wall clock, which runs on while the machine sleeps, as reservations do."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.due: dict[str, float] = {}
        self._now = now

    def is_due(self, chore: str, every: float) -> bool:
        """If it is, it is next due in `every` seconds."""
        if is_due := self._now() >= self.due.get(chore, 0):
            self.due[chore] = self._now() + every
        return is_due
