"""Tier choice on the real results and costs of four models on SWE-bench Verified.

    python -m benchmarks.learning.tiers PATH/data/info_for_leaderboard.json

The file is in the repository SWE-bench/swe-bench.github.io. Tasks arrive in a random order, and the learner
sees only the attempts that it pays for. A failed task goes one tier up, while attempts remain. A gate
that misses a failure lets the wrong work land, and tells the learner that it was a success.
"""

import argparse
import json
import random
from itertools import permutations
from pathlib import Path
from statistics import mean

from benchmarks.learning.world import HOUR, simulation
from learning.tools import AttemptOutcome, choose_tier, record_attempt


def play(results, seed, miss, attempts, choose, observe=None):
    """The tasks truly solved and the dollars spent."""
    tasks = sorted(next(iter(results.values())))
    random.Random(seed).shuffle(tasks)
    solved = spent = 0
    for task in tasks:
        tried = []
        while len(tried) < attempts:
            model = choose(task, tried)
            tried.append(model)
            result = results[model][task]
            passed = result["resolved"] or random.Random(f"{seed} {task} {model}").random() < miss
            spent += result["cost"]
            if observe:
                observe(task, model, len(tried), passed, result["cost"])
            if passed:
                solved += result["resolved"]
                break
    return solved, spent


def fixed(results, seed, miss, order):
    return play(results, seed, miss, len(order), lambda _, tried: order[len(tried)])


def learned(results, seed, miss, attempts, ladder):
    with simulation() as session:

        def choose(task, tried):
            if tried:  # as the runner does
                return ladder[min(ladder.index(tried[-1]) + 1, len(ladder) - 1)]
            return choose_tier(session.store, f"Fix {task}", ladder)

        def observe(task, model, number, passed, cost):
            session.store.now.now += HOUR
            ending = "merged" if passed else "gate_failed"
            seen = AttemptOutcome(
                "run", task, number, f"Fix {task}", ending, passed, True, 60, model, model, cost
            )
            record_attempt(session, seen)

        return play(results, seed, miss, attempts, choose, observe)


def average(runs):
    return tuple(mean(column) for column in zip(*runs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--orders", type=int, default=24, help="how many orders of the tasks to average")
    options = parser.parse_args()
    results, seeds = json.loads(options.file.read_text()), range(options.orders)
    alone = {model: fixed(results, 0, 0, [model]) for model in results}
    best = max(alone, key=alone.get)
    by_price = sorted(alone, key=lambda model: alone[model][1])
    ladders = [list(ladder) for ladder in permutations(by_price)]
    random.Random(0).shuffle(ladders)
    pairs = {pair: fixed(results, 0, 0, pair) for pair in permutations(results, 2)}
    close = [pair for pair in pairs if pairs[pair][0] >= 0.98 * alone[best][0]]
    hindsight = min(close, key=lambda pair: pairs[pair][1])

    policies = {
        f"best single model ({best})": lambda seed, miss: alone[best],
        f"best pair in hindsight ({', '.join(hindsight)})": lambda *run: fixed(results, *run, hindsight),
        "learning, 2 attempts, tiers by price": lambda *run: learned(results, *run, 2, by_price),
        "  the same, with 3 attempts": lambda *run: learned(results, *run, 3, by_price),
        "no learning, 2 attempts, tiers in any order": lambda seed, miss: fixed(
            results, seed, miss, ladders[seed % len(ladders)][:2]
        ),
        "learning, 2 attempts, tiers in any order": lambda seed, miss: learned(
            results, seed, miss, 2, ladders[seed % len(ladders)]
        ),
    }
    for title, miss in (("A perfect gate", 0), ("A gate that misses 20% of failures", 0.2)):
        print(f"{title}\n  solved   cost  saved")
        for name, policy in policies.items():
            solved, spent = average(policy(seed, miss) for seed in seeds)
            print(f"  {solved:6.1f}  ${spent:4.0f}  {1 - spent / alone[best][1]:5.0%}  {name}", flush=True)


if __name__ == "__main__":
    main()
