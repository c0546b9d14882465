"""The strategies, and the kinds of task for which evidence is kept apart."""

import re
from typing import NamedTuple

STRATEGIES = {
    "file-based": (
        "Split by files or folders, so that each subtask makes the same change to its own part. Change "
        "shared types and interfaces first, in one subtask that the others depend on."
    ),
    "feature-based": (
        "Split into vertical slices that each deliver one behaviour with its tests. Fix the interfaces "
        "between slices first, and give files that several slices need to one subtask."
    ),
    "risk-based": (
        "Pin the current or faulty behaviour with tests, then make the riskiest change alone, as small as it "
        "can be. Put clean-up and similar cases in later subtasks."
    ),
    "research-based": (
        "Split into independent questions that each write their findings to a file of their own, then one "
        "subtask that draws the conclusion. Change no code before that."
    ),
}


class Kind(NamedTuple):
    name: str
    strategy: str  # the guess before there is any evidence
    signs: str


KINDS = (
    Kind("security", "risk-based", r"security|vulnerab\w+|cve|xss|csrf|injection|exploit\w*|harden\w*"),
    Kind(
        "bug",
        "risk-based",
        r"(?:hot|bug)?fix(?:es|ed|ing)?|bugs?|crash\w*|broken|regression|fail(?:s|ing|ure)?|flaky|debug|repair",
    ),
    Kind(
        "research",
        "research-based",
        r"research|investigat\w+|explore|evaluate|compare|analy[sz]e|survey|spike|audit|find out|why",
    ),
    Kind(
        "refactor",
        "file-based",
        r"refactor\w*|migrat(?:e|ing)|rename|convert|upgrade|bump|replace|move|extract|port|reformat|lint"
        r"|clean ?up|deprecate|remove|update all",
    ),
    Kind("performance", "risk-based", r"perf|performance|optimi[sz]e|speed up|faster|slow|latency"),
    Kind("docs", "file-based", r"docs?|document(?:ation)?|readme|docstrings?|changelog"),
    Kind("tests", "file-based", r"tests?|coverage"),
    Kind("feature", "feature-based", r"feat|features?|new"),
)
OTHER = Kind("general", "feature-based", "")

# "Add tests" is about tests and "add a login page" a feature, so these verbs name no kind alone.
_MAKING = r"add|implement|build|create|support|introduce|allow|enable"
_SIGNS = re.compile(r"\b(?:" + "|".join(f"({kind.signs})" for kind in KINDS) + r")\b")
_MAKES = re.compile(rf"\b(?:{_MAKING})\b")
_ASIDE = re.compile(r"\b(?:with|and|including|plus)\b")


def kind_of(task: str) -> Kind:
    """The kind whose keyword comes first in the task's opening, where people say what they want."""
    opening = task[:300].lower()
    sign, makes = _SIGNS.search(opening), _MAKES.search(opening)
    if makes and (not sign or _ASIDE.search(opening, makes.end(), sign.start())):
        return KINDS[-1]  # "Add login with tests"
    if not sign:
        return OTHER
    kind = KINDS[(sign.lastindex or 1) - 1]
    if kind.name == "bug" and re.search(rf"\b(?:{KINDS[0].signs})\b", opening):
        return KINDS[0]
    if makes and makes.start() < sign.start() and len(opening[makes.end() : sign.start()].split()) > 2:
        return KINDS[-1]  # "Add a button to remove items"
    return kind
