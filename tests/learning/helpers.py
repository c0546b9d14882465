"""Recording outcomes in few words."""

import itertools
from dataclasses import replace

from learning.tools import AttemptOutcome, SubtaskOutcome, learning_report, record_attempt, record_subtask

DAY = 86_400
NOW = 1_780_000_000.0
_numbers = itertools.count()


def finish(session, success, times=1, days_ago=0, **changes):
    for _ in range(times):
        usual = SubtaskOutcome(
            "", "", f"cell-{next(_numbers)}", "Refactor the parser", "Part", success, True, 60
        )
        at = session.store.now() - days_ago * DAY if days_ago else None
        record_subtask(session, replace(usual, **changes), at)


def attempt(session, success, times=1, **changes):
    for _ in range(times):
        usual = AttemptOutcome(
            "run", f"cell-{next(_numbers)}", 1, "Fix the parser", "ended", success, True, 60
        )
        record_attempt(session, replace(usual, **changes))


def patterns(session, **options):
    return {row["name"]: row for row in learning_report(session, **options)["patterns"]}


def wait(session, days):
    later = session.store.now() + days * DAY
    session.store.now = lambda: later
