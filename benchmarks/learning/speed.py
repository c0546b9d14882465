"""How learning's speed holds up: many outcomes, a large repository, a wide plan, many memories.

    python -m benchmarks.learning.speed [--repository PATH]

Without a repository, one of 5,000 files and 10,000 commits is generated.
"""

import argparse
import itertools
import random
import time
from fnmatch import fnmatchcase

from benchmarks.harness import (
    SWARM,
    Client,
    Table,
    cold,
    make_repository,
    medians,
    no_op_client,
    run,
    scratch,
    seconds,
)
from hive.session import open_session
from learning import tools as learn

DAY = 86_400
VERBS = ("Fix", "Add", "Refactor", "Investigate")
TIERS = ["fast", "mid", "top"]
dice = random.Random(1)
WORDS = ["".join(dice.choices("bcdfgklmnprstv", k=3)) + dice.choice(("a", "on", "ix")) for _ in range(5000)]
COMMONNESS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
numbers = itertools.count()


def phrase(length):
    return " ".join(dice.choices(WORDS, cum_weights=COMMONNESS, k=length))


def task():
    return f"{dice.choice(VERBS)} {phrase(6)}"


def record(session, goal, epic):
    """What the runner records for a run of one subtask."""
    cell, success = f"cell-{next(numbers)}", dice.random() < 0.8
    tier, strategy = dice.choice(TIERS), dice.choice(list(learn.STRATEGIES))
    patterns = [f"way number {dice.randrange(20)}"]
    attempt = learn.AttemptOutcome(cell, cell, 1, goal, "merged", success, True, 60, tier, tier, 0.1)
    learn.record_attempt(session, attempt)
    part = learn.SubtaskOutcome(cell, epic, cell, goal, "Part", success, True, 60, is_part=True)
    learn.record_subtask(session, part)
    ending = "verified" if success else "failed"
    learn.record_run(session, learn.RunOutcome(cell, goal, ending, strategy=strategy, patterns=patterns))


def fill(root, count):
    """A year of outcomes, in epics of five."""
    with open_session(root) as session:
        learn.choose_strategy(session.store, "")
        now = time.time()
        with session.store.transaction():
            for epic in range(count // 5):
                session.store.now = lambda at=now - 365 * DAY * (1 - 5 * epic / count): at
                goal = task()
                for _ in range(5):
                    record(session, goal, f"epic-{epic}")


def outcomes(table, folder, many):
    small, large = make_repository(folder / "small"), make_repository(folder / "large")
    fill(small, 1000)
    fill(large, many)
    actions = {
        "record": lambda session: record(session, task(), f"new-{next(numbers)}"),
        "record and commit": lambda session: (record(session, task(), "late"), session.store.flush()),
        "choose a strategy": lambda session: learn.choose_strategy(session.store, task()),
        "choose a tier": lambda session: learn.choose_tier(session.store, task(), TIERS),
        "advise": lambda session: learn.advise(session.store, task()),
    }
    with open_session(small) as few, open_session(large) as lots:
        for name, act in actions.items():
            taken = medians({"few": lambda act=act: act(few), "lots": lambda act=act: act(lots)}, 40)
            table.ratio(f"{name}, {many:,} outcomes against 1,000", taken["lots"], taken["few"], 1.5)
        for count, session in ((1000, few), (many, lots)):
            taken = seconds(lambda session=session: learn.learning_report(session))
            table.value(f"report on {count:,} outcomes", 1000 * taken, "ms")
    table.ratio("swarm learn report against bare Python", *cold(small, SWARM, "learn", "report"))
    return small


def generate(root, files=5000, commits=10_000):
    paths = [f"src/{phrase(1)}/{phrase(2).replace(' ', '_')}_{number}.py" for number in range(files)]
    stream = []
    for number in range(commits):
        stream.append(f"commit refs/heads/main\ncommitter Bench <bench@example.invalid> {number} +0000")
        stream.append(f"data <<END\n{task()}\nEND")
        for path in dice.sample(paths, 3) if number else paths:
            stream.append(f"M 644 inline {path}\ndata <<END\n{phrase(600)}\nEND")
    run(make_repository(root), "git", "fast-import", "--quiet", "--force", stdin="\n".join(stream) + "\n")
    run(root, "git", "reset", "--quiet", "--hard")


def repository(table, root):
    subjects = run(root, "git", "log", "--no-merges", "-200", "--format=%s").splitlines()
    paths = run(root, "git", "ls-files").splitlines()
    with open_session(root) as session:

        def suggest():
            return learn.suggest_files(session.store, dice.choice(subjects))

        table.value(f"suggest among {len(paths):,} files, first call", 1000 * seconds(suggest), "ms")
        table.value("suggest files, warm", 1000 * medians({"": suggest}, 30, warm_up=10)[""], "ms", most=200)
        files = [dice.choices(paths, k=5) for _ in range(200)]
        parallel = list(itertools.combinations(range(200), 2))

        def check():
            learn.plan_warnings(
                session.store, files, parallel, lambda pattern, path: fnmatchcase(path, pattern)
            )

        table.value("check a plan of 200 parallel subtasks", 1000 * medians({"": check}, 5)[""], "ms")


def memory(table, root, count=10_000):
    file = root / "memories.jsonl"
    file.write_text("".join(f'{{"information": "{phrase(40)}"}}\n' for _ in range(count)))
    taken = seconds(lambda: run(root, SWARM, "memory", "import", str(file)))
    table.value(f"import {count:,} memories", 1000 * taken, "ms")
    with Client(root) as client, no_op_client(root) as no_op:
        calls = {
            "memory_find": lambda: client.call("memory_find", query=phrase(3)),
            "memory_store": lambda: client.call("memory_store", information=phrase(40)),
            "swarm_record_outcome": lambda: client.call("swarm_record_outcome", success=True, duration_ms=9),
        }
        taken = medians(calls | {"no-op": lambda: no_op.call("nothing")}, 50)
        for name in calls:
            table.ratio(f"{name} over MCP against a no-op", taken[name], taken["no-op"])
    table.ratio("swarm memory find against bare Python", *cold(root, SWARM, "memory", "find", phrase(3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", help="an absolute path or an address to clone")
    parser.add_argument("--outcomes", type=int, default=100_000)
    options, table = parser.parse_args(), Table()
    with scratch() as folder:
        memory(table, outcomes(table, folder, options.outcomes))
        if options.repository:
            run(folder, "git", "clone", "--quiet", options.repository, "code")
        else:
            generate(folder / "code")
        repository(table, folder / "code")
    table.finish()


if __name__ == "__main__":
    main()
