"""A stand-in for a coding agent that knows only the tutorial. Like a real one, it makes a mistake."""

import json
import os
import sys
from pathlib import Path

TEST = """import unittest

from {module} import {function}


class Conversion(unittest.TestCase):
    def test_{function}(self):
        self.assertEqual(round({function}(1), 2), {expected})
"""
PARTS = {
    "Convert miles to kilometres": ("distance", "kilometres", "miles", 1.61),
    "Convert pounds to kilograms": ("weight", "kilograms", "pounds", 0.45),
}


def plan() -> dict[str, object]:
    subtasks = [
        {
            "title": title,
            "description": f"Add {function}({unit}) in {module}.py, with a test.",
            "files": [f"{module}.py", f"test_{module}.py"],
            "shared": ["CHANGELOG.md"],
        }
        for title, (module, function, unit, _) in PARTS.items()
    ]
    return {"epic": {"title": "Convert distances and weights"}, "subtasks": subtasks}


def work(title: str, prompt: str) -> dict[str, object]:
    module, function, unit, expected = PARTS[title]
    is_first_try = "AssertionError" not in prompt
    factor = {"distance": 1.609344, "weight": 2.20462262 if is_first_try else 0.45359237}[module]
    Path(f"{module}.py").write_text(f"def {function}({unit}):\n    return {unit} * {factor}\n")
    Path(f"test_{module}.py").write_text(TEST.format(module=module, function=function, expected=expected))
    if is_first_try:
        with Path("CHANGELOG.md").open("a") as changes:
            changes.write(f"- {title}.\n")
    return {"status": "done", "summary": f"Added {function}()."}


def review() -> dict[str, object]:
    return {"findings": [], "criteria": [{"index": 0, "verdict": "met", "evidence": "Both have a test."}]}


if __name__ == "__main__":
    prompt, role = sys.stdin.read(), os.environ["SWARM_ROLE"]
    if role == "worker":
        print(json.dumps(work(os.environ["SWARM_TITLE"], prompt)))
    else:
        print(json.dumps(plan() if role == "planner" else review()))
