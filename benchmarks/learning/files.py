"""Predicting a commit's files from its subject line, with earlier history only.

    python -m benchmarks.learning.files REPOSITORY...

Recall is the share of a commit's files that are among ten suggestions, averaged over the latest commits that
change one to ten files. Files that a commit creates cannot be suggested; the last column counts them
as missed.
"""

import argparse
import math
from collections import Counter
from statistics import mean

from benchmarks.learning.replay import cases, scratch_clone
from hive.git import git
from learning.tools import suggest_files
from learning.words import keywords


def history(root):
    """The words and files of each commit behind HEAD."""
    log = git(root, "log", "-2000", "--no-merges", "--no-renames", "--name-only", "--format=%x01%s")
    entries = (entry.split("\n") for entry in log.split("\x01")[1:])
    return [(set(keywords(subject)), list(filter(None, paths))) for subject, *paths in entries]


def baselines(past, tracked, subject):
    """The ten most-changed files, and those of commits that share rare words with the subject."""
    changes = Counter(path for _, paths in past for path in paths if path in tracked)
    terms = set(keywords(subject))
    uses = Counter(word for words, _ in past for word in words & terms)
    votes = Counter({path: count * 1e-6 for path, count in changes.items()})
    for words, paths in past:
        weight = sum(math.log(len(past) / uses[word]) for word in words & terms) ** 2
        for path in paths:
            votes[path] += (path in tracked) * weight / len(paths)
    return [[path for path, _ in counts.most_common(10)] for counts in (changes, votes)]


def measure(repository, count):
    rows = []
    with scratch_clone(repository) as session:
        root = session.store.repo.root
        for case in cases(root, count):
            tracked = set(git(root, "ls-files").split("\n"))
            guesses = [
                *baselines(history(root), tracked, case.subject),
                suggest_files(session.store, case.subject),
            ]
            hits = [len(case.changed.intersection(guess)) for guess in guesses]
            rows.append(
                [*(hit / len(case.changed) for hit in hits), hits[-1] / (len(case.changed) + case.added)]
            )
    return [mean(column) for column in zip(*rows, strict=True)]


def show(row, name):
    print("".join(f"{value:<15.3f}" for value in row) + name, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+")
    parser.add_argument("--commits", type=int, default=150)
    options = parser.parse_args()
    print("most changed   history match  suggested      with new files")
    rows = []
    for repository in options.repositories:
        rows.append(measure(repository, options.commits))
        show(rows[-1], repository)
    show([mean(column) for column in zip(*rows, strict=True)], "mean (target for suggested: 0.75)")


if __name__ == "__main__":
    main()
