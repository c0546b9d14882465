"""Tier choice on real results and costs, with gates that miss failures.

    python -m benchmarks.learning.tiers CHECKOUT

CHECKOUT is a clone of OpenHands/openhands-index-results, which has the results of 34 models on each task.
The top tier is the model that solves most. The other two are drawn at random for each trial: one from the
cheapest third of the models that cost less than it, and one from the middle third.

Tasks arrive in a random order, and the learner sees only the attempts that it pays for. A failure that the
gate catches goes one tier up. One that it misses lands as a success, and only some of those are reported as
a revert, many tasks later.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from benchmarks.learning.world import HOUR, simulation
from learning.tools import AttemptOutcome, RunOutcome, choose_tier, record_attempt, record_fate, record_run

MISS_RATES = (0, 0.2, 0.5)
MIN_COVERAGE = 0.95
MAX_LOSS, MAX_COST = 0.03, 0.5


def read_results(checkout, suite):
    """Model -> task -> (solved, cost), for the models with a result and a cost for nearly every task."""
    results = {}
    for path in sorted(checkout.glob(f"results/*/instance_results/{suite}.json")):
        results[path.parents[1].name] = {
            task: (bool(each["resolved"]), each["cost"])
            for task, each in json.loads(path.read_text()).items()
            if each["cost"] is not None and each["resolved"] is not None
        }
    if not results:
        sys.exit(f"{checkout} has no results/*/instance_results/{suite}.json.")
    most = max(map(len, results.values()))
    return {model: found for model, found in results.items() if len(found) >= MIN_COVERAGE * most}


def ladders(results, count):
    best = max(results, key=lambda model: sum(solved for solved, _ in results[model].values()))
    price = {model: mean(cost for _, cost in results[model].values()) for model in results}
    cheaper = sorted((model for model in results if price[model] < price[best]), key=price.get)
    third, dice = len(cheaper) // 3, random.Random(0)
    return [
        [dice.choice(cheaper[:third]), dice.choice(cheaper[third : 2 * third]), best] for _ in range(count)
    ]


def play(results, ladder, seed, miss, options, session=None):
    """Tasks truly solved and dollars spent, as shares of the best model's. No session: cheap first."""
    dice = random.Random(seed)
    tasks = sorted(set.intersection(*(set(results[model]) for model in ladder)))
    dice.shuffle(tasks)
    solved, spent, reports = 0, 0, defaultdict(list)
    for number, task in enumerate(tasks):
        goal = f"Fix {task}"
        start = ladder.index(choose_tier(session.store, goal, ladder)) if session else 0
        for attempt, model in enumerate(ladder[start:], 1):
            is_right, cost = results[model][task]
            passed = is_right or random.Random(f"{seed} {task} {model}").random() < miss
            spent += cost
            if session:
                ending = "merged" if passed else "gate_failed"
                seen = AttemptOutcome(task, task, attempt, goal, ending, passed, True, 60, model, model, cost)
                record_attempt(session, seen)
            if passed:
                break
        solved += is_right
        if session:
            record_run(session, RunOutcome(task, goal, "verified" if passed else "failed"))
            if passed and dice.random() < (options.false_reverts if is_right else options.reported):
                reports[number + dice.randint(*options.delay)].append(task)
            for run in reports.pop(number, ()):
                record_fate(session, run, "reverted", "It was wrong.")
            session.store.now.now += 2 * HOUR
    best = [results[ladder[-1]][task] for task in tasks]
    return solved / sum(each for each, _ in best), spent / sum(cost for _, cost in best)


def learned(*trial):
    with simulation() as session:
        return play(*trial, session)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--suites", nargs="+", default=["swe-bench", "swe-bench-multimodal"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--reported", type=float, default=0.5, help="the share of misses that come to light")
    parser.add_argument("--delay", type=int, nargs=2, default=(5, 40), help="in tasks, at least and at most")
    parser.add_argument("--false-reverts", type=float, default=0, help="the share of right work reverted")
    options, has_missed = parser.parse_args(), False
    for suite in options.suites:
        results = read_results(options.checkout, suite)
        drawn = ladders(results, options.trials)
        best = results[drawn[0][-1]]
        alone = "{} of {count} for ${:.0f}".format(
            *map(sum, zip(*best.values(), strict=True)), count=len(best)
        )
        print(f"{suite}: {len(results)} models. The best, {drawn[0][-1]}, solves {alone}.")
        print("  gate misses   cheap first: solved  cost   learning: solved  cost  worst trial    within 3%")
        for miss in MISS_RATES:
            trials = [(results, ladder, seed, miss, options) for seed, ladder in enumerate(drawn)]
            fixed, own = [play(*each) for each in trials], [learned(*each) for each in trials]
            (was, paid), (solved, cost) = (map(mean, zip(*rows, strict=True)) for rows in (fixed, own))
            is_met = solved >= 1 - MAX_LOSS and (miss > 0 or cost <= MAX_COST)
            has_missed |= not is_met
            close = sum(each >= 1 - MAX_LOSS for each, _ in own)
            print(
                f"  {miss:11.0%} {was:21.1%} {paid:5.0%} {solved:18.1%} {cost:5.0%} {min(own)[0]:12.1%}"
                f" {close:6} of {len(own)}  {'' if is_met else 'MISSED'}",
                flush=True,
            )
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
