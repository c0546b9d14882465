"""Fit the weights in learning/repository/ranking.py.

    python -m benchmarks.learning.fit_files REPOSITORY...

Use other repositories than those that `benchmarks.learning.files` reports on. The model is a softmax over
each commit's candidate files, fitted by Newton's method.
"""

import argparse

import numpy as np

from benchmarks.learning.replay import cases, scratch_clone
from learning.repository.ranking import WEIGHTS, rank, read_signals

CANDIDATES = 200


def examples(repository, count):
    with scratch_clone(repository) as session:
        for case in cases(session.store.repo.root, count):
            signals = read_signals(session.store, case.subject)
            paths = rank(signals, dict.fromkeys(WEIGHTS, 1), CANDIDATES)
            values = np.sqrt([[signals.get(name, {}).get(path, 0) for name in WEIGHTS] for path in paths])
            yield values, np.array([(path in case.changed) / len(case.changed) for path in paths])


def fit(lists):
    weights = np.zeros(len(WEIGHTS))
    for _ in range(15):
        slope, curvature = -weights, np.eye(len(weights))  # a unit prior keeps rare signals modest
        for values, truth in lists:
            odds = np.exp(values @ weights)
            chances = odds / odds.sum()
            centred = values - chances @ values
            slope = slope + centred.T @ truth
            curvature += truth.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, slope)
        weights = weights + step / max(1, abs(step).max())
    return dict(zip(WEIGHTS, weights.round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=150)
    options = parser.parse_args()
    print(fit([each for path in options.repositories for each in examples(path, options.commits)]))


if __name__ == "__main__":
    main()
