"""Reading the form in which a plan is edited. People count its subtasks from 1."""

import re

from hive.errors import Refusal
from hive.tool import Result


def edited_plan(plan: Result, form: dict[str, str]) -> Result:
    """The plan with the form's fields. What the form does not show stays. It may add one subtask."""
    shown: list[Result] = [*plan["subtasks"], {}]
    is_added = any(text.strip() for name, text in form.items() if name.startswith(f"{len(shown)}."))
    count = len(shown) if is_added else len(shown) - 1
    kept = [number for number in range(1, count + 1) if f"{number}.remove" not in form]
    subtasks = []
    for number in kept:
        fields = {key: form.get(f"{number}.{key}", "") for key in ("title", "description", "run", "verify")}
        after = _numbers(form.get(f"{number}.after", ""), number, count)
        own = shown[number - 1] | fields
        own["files"] = _lines(form.get(f"{number}.files", ""))
        own["dependencies"] = [kept.index(other) for other in after if other in kept]
        subtasks.append({key: value for key, value in own.items() if value or key == "title"})
    return plan | {
        "epic": {"title": form["epic.title"], "description": form.get("epic.description", "")},
        "acceptance": _lines(form.get("acceptance", "")),
        "subtasks": subtasks,
    }


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _numbers(text: str, own: int, count: int) -> list[int]:
    known = {str(number): number for number in range(1, count + 1)}
    words = re.findall(r"[^\s,]+", text)
    if unknown := [word for word in words if word not in known]:
        said = f"Subtask {own} comes after {unknown[0][:40]!r}, which is no subtask."
        raise Refusal("invalid", f"{said} Give numbers from 1 to {count}.")
    return [known[word] for word in words]
