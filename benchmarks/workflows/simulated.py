"""Simulated agents for one real task: ordering two semantic versions. Run as a file, it is the agent.

A worker is right 40% of the time, and otherwise makes one of eight mistakes. Whether a test catches a mistake
is found by running it.
"""

import json
import os
import random
import re
import sys
from functools import cache
from itertools import permutations
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

SUCCESS = 0.4
OWN_CASES = 6  # that a worker adds
MISREAD = 0.25  # of wrong workers, whose tests assert their mistake. The others' tests never meet it.

RIGHT = """
def key(version):
    core, _, pre = version.partition("+")[0].partition("-")
    parts = [(0, int(part)) if part.isdigit() else (1, part) for part in pre.split(".")]
    return [int(number) for number in core.split(".")], not pre, parts

def is_before(a, b):
    return key(a) < key(b)
"""
MISTAKES = (
    ("int(number) for", "number for"),
    ('.partition("+")[0]', '.replace("+", "-")'),
    ("not pre,", "bool(pre),"),
    ("(0, int(part))", "(0, part)"),
    ("(0, int(part))", "(2, int(part))"),
    ('pre.split(".")]', 'pre.split(".")[:1]]'),
    ("key(a) < key(b)", "key(a) <= key(b)"),
    ("not pre, parts", "not pre, len(parts), parts"),
)
# Versions that the standard orders by one rule each. A case is two of one group.
GROUPS = (
    ("1.9.0", "1.10.0", "2.0.0"),
    ("1.0.0-alpha", "1.0.0", "1.0.0+7"),
    ("1.0.0-beta.2", "1.0.0-beta.11", "1.0.0-beta.x", "1.0.0-rc"),
)
CASES = [pair for group in GROUPS for pair in permutations(group, 2)]
CHECK = """
import glob, json, sys
from versions import is_before
cases = [case for path in glob.glob("tests/*.json") for case in json.load(open(path))]
sys.exit(any(is_before(a, b) != expected for a, b, expected in cases))
"""

Case = tuple[str, str, bool]


class Candidate(NamedTuple):
    code: str
    tests: list[Case]

    def passes(self, cases: list[Case]) -> bool:
        return all(_answers(self.code)[a, b] == expected for a, b, expected in cases)


@cache
def _answers(code: str) -> dict[tuple[str, str], bool]:
    names: dict = {}
    exec(code, names)
    return {pair: names["is_before"](*pair) for pair in CASES}


def _cases(code: str, pairs: list[tuple[str, str]]) -> list[Case]:
    return [(*pair, _answers(code)[pair]) for pair in pairs]


def project_tests(trial: int, size: int) -> list[Case]:
    return _cases(RIGHT, random.Random(f"checks {trial}").sample(CASES, size))


@cache
def candidate(trial: int, id: str) -> Candidate:
    chance = random.Random(f"work {trial} {id}")
    code = RIGHT if chance.random() < SUCCESS else RIGHT.replace(*chance.choice(MISTAKES))
    seen = [pair for pair in CASES if _answers(code)[pair] == _answers(RIGHT)[pair]]
    return Candidate(
        code, _cases(code, chance.sample(CASES if chance.random() < MISREAD else seen, OWN_CASES))
    )


def ranking(trial: int, ids: list[str], accuracy: float) -> list[int]:
    """A judge that puts a right candidate before a wrong one with this probability."""
    lead = NormalDist().inv_cdf(accuracy) * 2**0.5

    def opinion(id: str) -> float:
        return lead * (candidate(trial, id).code == RIGHT) + random.Random(f"judge {trial} {id}").gauss()

    return sorted(range(len(ids)), key=lambda at: -opinion(ids[at]))


if __name__ == "__main__":
    number, prompt, own = int(sys.argv[1]), sys.stdin.read(), os.environ["SWARM_SUBTASK"]
    if os.environ["SWARM_ROLE"] == "worker":
        Path("versions.py").write_text(candidate(number, own).code)
        Path("tests", f"{own}.json").write_text(json.dumps(candidate(number, own).tests))
    else:
        shown = re.findall(r"^\+\+\+ b/tests/(.+)\.json", prompt, re.MULTILINE)
        print(json.dumps({"ranking": ranking(number, shown, float(sys.argv[2]))}))
