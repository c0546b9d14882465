"""The named policies: three patterns, the presets made from them, and a project's own."""

import re
from dataclasses import fields, replace
from pathlib import Path

from hive.config import read_toml, user_file
from hive.errors import Refusal, did_you_mean, require_range
from hive.repo import Repo
from swarm.runs.state import Pattern

PROJECT_PRESETS = Path(".swarm", "presets")
_NAME = re.compile(r"\w[\w.-]*")

_SWARM = Pattern(
    "swarm",
    "An architect splits the task, workers build in parallel, and reviewers read the result.",
    review_rounds=2,
    verify_rounds=2,
)
_ALL = (
    _SWARM,
    Pattern(
        "team",
        "Named workers pull from a shared list, which can grow during the run, and leave handoffs.",
        open_list=True,
        shares_handoffs=True,
        verify_rounds=3,
    ),
    Pattern(
        "hive",
        "Plan, wait for a person's approval, then run batch by batch.",
        approval=True,
        batches=True,
        shares_handoffs=True,
    ),
    Pattern(
        "ralph",
        "One worker takes the whole task, and repeats until the gates pass.",
        workers=1,
        attempts=10,
        plans=False,
        all_gates=True,
        gate_rounds=10,
    ),
    Pattern(
        "ultrawork",
        "The widest parallelism: many small subtasks, checked by the gates alone.",
        workers=16,
        planner="Up to 16 workers are free. Split into as many independent subtasks as the work allows.",
    ),
    replace(
        _SWARM,
        name="autopilot",
        summary="From a rough idea to a reviewed branch on which every gate is green.",
        all_gates=True,
        shares_handoffs=True,
        verify_rounds=3,
        planner="The task is a rough idea and nobody will answer questions. Decide what users would expect, "
        "write those decisions in the epic's description, and state them as testable acceptance criteria.",
    ),
    Pattern(
        "tdd",
        "Each change brings a test that is seen to fail without it.",
        test_first=True,
        verify_rounds=2,
        planner="Every subtask brings its own tests: list their files with the code's.",
        worker="First write a test, run it and see it fail. Then write the code that makes it pass. The "
        "runner runs your tests without your code, and rejects the change unless they fail.",
    ),
    Pattern(
        "pipeline",
        "Stages in order, each passing the gates in order, and all gates green at the end.",
        batches=True,
        all_gates=True,
        shares_handoffs=True,
        planner="Plan it as stages, each of which depends on the one before.",
    ),
)
PATTERNS = {pattern.name: pattern for pattern in _ALL}


def preset_files(repo: Repo) -> dict[str, Path]:
    """By name. A project's preset replaces the user's, and neither replaces a built-in one."""
    folders = (user_file().parent / "presets", repo.root / PROJECT_PRESETS)
    files = (
        path for folder in folders for path in sorted(folder.glob("*")) if path.suffix.lower() == ".toml"
    )
    named = {path.stem.lower(): path for path in files}
    # A name becomes a command, which completion hands to the person's shell as it is.
    return {name: path for name, path in named.items() if name not in PATTERNS and _NAME.fullmatch(name)}


def find_pattern(repo: Repo, name: str) -> Pattern:
    name = name.strip().lower()
    if name in PATTERNS:
        return replace(PATTERNS[name])
    files = preset_files(repo)
    if name not in files:
        known = [*PATTERNS, *files]
        said = f"There is no pattern {name[:80]!r}.{did_you_mean(name, known)} Use one of {', '.join(known)}."
        raise Refusal("invalid", said)
    return _read_preset(name, files[name])


def _read_preset(name: str, path: Path) -> Pattern:
    from pydantic import TypeAdapter, ValidationError

    from hive.validation import faults

    data = {key.lower(): value for key, value in read_toml(path).items()}
    base = PATTERNS.get(str(data.pop("extends", "swarm")).lower())
    if base is None:
        raise Refusal("invalid", f"`extends` in {path} names no built-in pattern. Use {', '.join(PATTERNS)}.")
    try:
        pattern = TypeAdapter(Pattern).validate_python(vars(base) | data | {"name": name}, extra="forbid")
    except ValidationError as error:
        said = " ".join(faults(error, [field.name for field in fields(Pattern)]))
        raise Refusal("invalid", f"{said} Fix it in {path}.") from None
    for key in ("review_rounds", "verify_rounds", "gate_rounds"):
        require_range(f"{key} in {path}", getattr(pattern, key), 0, 100)
    return pattern
