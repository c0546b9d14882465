"""Strategy choice against keywords alone, on simulated tasks.

    python -m benchmarks.learning.strategies

Each kind of task has one best strategy. In the shifting world that is drawn at random, and halfway through
it changes to another. In the steady world it is always the one that keywords suggest. A task is one run,
which succeeds with the chosen strategy's rate. Regret is the expected success lost against the best.
"""

import argparse
import random
import sys
from statistics import mean

from benchmarks.learning.world import HOUR, simulation
from learning.kinds import kind_of
from learning.tools import STRATEGIES, RunOutcome, choose_strategy, record_run

TASKS = ("Fix the crash in", "Add export to", "Refactor", "Investigate the design of")


def rates_for(dice, best, gap):
    top = dice.uniform(0.75, 0.9)
    return {name: top if name == best else top - dice.uniform(*gap) for name in STRATEGIES}


def run(seed, shifting, tasks, gap, hours):
    """The expected success of the best choice, of keywords, and of learning."""
    dice = random.Random(seed)
    keyword = {text: kind_of(text).strategy for text in TASKS}
    best = {text: dice.choice(list(STRATEGIES)) if shifting else keyword[text] for text in TASKS}
    rates = {text: rates_for(dice, best[text], gap) for text in TASKS}
    expected = []
    with simulation() as session:
        for number in range(tasks):
            if shifting and number == tasks // 2:
                best = {
                    text: dice.choice([name for name in STRATEGIES if name != best[text]]) for text in TASKS
                }
                rates = {text: rates_for(dice, best[text], gap) for text in TASKS}
            session.store.now.now += hours * HOUR
            text = dice.choice(TASKS)
            task, rate = f"{text} module {number}", rates[text]
            chosen = choose_strategy(session.store, task).strategy
            expected.append((max(rate.values()), rate[keyword[text]], rate[chosen]))
            ending = "verified" if dice.random() < rate[chosen] else "failed"
            record_run(session, RunOutcome(f"r-{number}", task, ending, seconds=120, strategy=chosen))
    return [mean(column) for column in zip(*expected, strict=True)]


def compare(seeds, shifting, tasks=400, gap=(0.15, 0.4), hours=12):
    runs = [run(seed, shifting, tasks, gap, hours) for seed in seeds]
    return [mean(column) for column in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--tasks", type=int, default=400)
    parser.add_argument("--hours", type=float, default=12, help="between tasks")
    parser.add_argument(
        "--gap", type=float, nargs=2, default=(0.15, 0.4), help="how far other strategies trail"
    )
    options = vars(parser.parse_args())
    seeds = range(options.pop("seeds"))
    best, keywords, learning = compare(seeds, True, **options)
    print(
        f"Shifting world: success {best:.1%} at best, {keywords:.1%} by keywords, {learning:.1%} by learning"
    )
    regret = (best - learning) / (best - keywords)
    print(f"  regret is {regret:.2f} of the keywords' (target: at most 0.50)")
    _, keywords, learning = compare(seeds, False, **options)
    print(f"Keywords always right: success {keywords:.1%} by keywords, {learning:.1%} by learning")
    print(f"  {100 * (keywords - learning):.1f} points lost (target: at most 5)")
    sys.exit(regret > 0.5 or keywords - learning > 0.05)


if __name__ == "__main__":
    main()
