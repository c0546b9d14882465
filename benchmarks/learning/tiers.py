"""Tier choice on real results and costs, with gates that miss failures.

    python -m benchmarks.learning.tiers CHECKOUT

CHECKOUT is a clone of OpenHands/openhands-index-results, which has the results of 34 models on each task.
The top tier is the model that solves most. The other two are picked in two ways:

- informed: each pair of the models that no cheaper one beats on another suite;
- blind: at random, one from the cheapest third of the models that cost less than it, and one from the middle.

Tasks arrive in a random order, and the learner sees only the attempts that it pays for. A failure that the
gate catches goes one tier up. One that it misses lands as a success, and only some of those are reported as
a revert, many tasks later.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from itertools import combinations, cycle, islice, takewhile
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


def by_price(results):
    return sorted(results, key=lambda model: mean(cost for _, cost in results[model].values()))


def solved_by(results, model):
    return sum(solved for solved, _ in results[model].values())


def ladders(results, known, count):
    """For each way of picking tiers, one ladder for each trial."""
    best = max(results, key=lambda model: solved_by(results, model))
    cheaper = list(takewhile(best.__ne__, by_price(results)))
    third, dice = len(cheaper) // 3, random.Random(0)
    blind = [(dice.choice(cheaper[:third]), dice.choice(cheaper[third : 2 * third])) for _ in range(count)]
    frontier = []
    for model in (model for model in by_price(known) if model in results and model != best):
        if not frontier or solved_by(known, model) > solved_by(known, frontier[-1]):
            frontier.append(model)
    informed = islice(cycle(combinations(frontier, 2)), count)
    return {"informed": [[*pair, best] for pair in informed], "blind": [[*pair, best] for pair in blind]}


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
    parser.add_argument("--trials", type=int, default=18)
    parser.add_argument("--reported", type=float, default=0.5, help="the share of misses that come to light")
    parser.add_argument("--delay", type=int, nargs=2, default=(5, 40), help="in tasks, at least and at most")
    parser.add_argument("--false-reverts", type=float, default=0, help="the share of right work reverted")
    parser.add_argument("--known", default="swt-bench", help="the suite that informs the choice of tiers")
    options, met = parser.parse_args(), []
    for suite in options.suites:
        results = read_results(options.checkout, suite)
        drawn = ladders(results, read_results(options.checkout, options.known), options.trials)
        best = drawn["blind"][0][-1]
        solved, cost = map(sum, zip(*results[best].values(), strict=True))
        print(
            f"{suite}, {len(results)} models: {best} solves {solved} of {len(results[best])} for ${cost:.0f}."
        )
        print(
            "  tiers     misses   cheap first: solved  cost   learning: solved  cost  worst trial  within 3%"
        )
        met += [show(results, way, drawn[way], miss, options) for way in drawn for miss in MISS_RATES]
    sys.exit(not all(met))


def show(results, way, drawn, miss, options):
    """Returns whether the row meets its targets."""
    trials = [(results, ladder, seed, miss, options) for seed, ladder in enumerate(drawn)]
    fixed, own = [play(*each) for each in trials], [learned(*each) for each in trials]
    (was, paid), (solved, cost) = (map(mean, zip(*rows, strict=True)) for rows in (fixed, own))
    is_met = solved >= 1 - MAX_LOSS and (miss > 0 or cost <= MAX_COST)
    close = sum(each >= 1 - MAX_LOSS for each, _ in own)
    print(
        f"  {way:9} {miss:6.0%} {was:21.1%} {paid:5.0%} {solved:18.1%} {cost:5.0%} {min(own)[0]:12.1%}"
        f" {close:4} of {len(own)}  {'' if is_met else 'MISSED'}",
        flush=True,
    )
    return is_met


if __name__ == "__main__":
    main()
